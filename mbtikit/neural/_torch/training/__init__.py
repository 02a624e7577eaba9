"""The training loop, its cache and its checkpoints."""
