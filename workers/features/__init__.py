"""Turn pictures and masks into measurements."""
