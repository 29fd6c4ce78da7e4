"""The data and the recipes of the presets that outline regions."""
