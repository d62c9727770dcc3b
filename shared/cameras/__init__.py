"""Which camera took each photograph, its versioned profile, and when its dust is learned."""
