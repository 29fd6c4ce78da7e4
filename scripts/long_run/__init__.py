"""The training loop of the built-in presets: hours on one core, and resumable."""
