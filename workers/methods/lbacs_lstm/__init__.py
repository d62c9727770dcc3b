"""The paper on level sets, adaptive contours and an LSTM."""
