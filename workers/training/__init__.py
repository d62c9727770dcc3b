"""Build a model folder from labelled photographs. Needs the `train` extra; workers never import it."""
