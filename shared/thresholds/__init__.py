"""Each camera's own thresholds, learned from stored scores and clinicians' decisions. No network runs here."""
