"""The model folder, running a network, and the shipped weights."""
