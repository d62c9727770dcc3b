"""Find the field of view, and even out its geometry and illumination."""
