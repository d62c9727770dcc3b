"""Learn the dust on a camera from its photographs, and divide it out of them."""
