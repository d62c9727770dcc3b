"""Steps, and ways of fitting parameters, that several published methods share."""
