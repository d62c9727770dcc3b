"""Running the product: the supervisor, its children, and the data directory that they share."""
