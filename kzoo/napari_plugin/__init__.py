"""A napari panel to outline an image, correct it and train on it. It uses only kzoo's public names and its command."""
