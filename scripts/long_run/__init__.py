"""The training loop of the built-in presets. It is resumable, and runs on any backend."""
