"""The cameras of a programme: naming and merging them, their dust, and their thresholds."""
