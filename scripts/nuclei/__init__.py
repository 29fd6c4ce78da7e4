"""The data, augmentation and losses behind the nuclei presets."""
