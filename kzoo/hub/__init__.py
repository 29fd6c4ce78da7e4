"""The preset format, and presets on disk and on the Hugging Face Hub."""
