"""Taking photographs in: batches, manifests, corrections and the camp's pages."""
