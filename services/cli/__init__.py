"""The `retinaq` command. Each module imports what it needs when its command runs, so that start-up stays quick."""
