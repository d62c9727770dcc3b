"""The sending end: what `retinaq screen` and `retinaq push` do over HTTP."""
