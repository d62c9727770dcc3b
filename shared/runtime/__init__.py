"""What every process runs on: settings, the store, the broker, logs and signs of life."""
