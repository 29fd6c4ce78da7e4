"""Turns a folder of images and masks into training data."""

import lazy_loader

# The public names are in `__init__.pyi`. They are lazy, so that evaluation pairs files without the rest.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
