"""Turn measurements into gradability, a grade and a severity."""
