"""The four stages that turn a photograph into an assessment, and their training."""
