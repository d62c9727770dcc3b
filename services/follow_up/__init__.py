"""Reaching patients: slips, letters and call lists."""
