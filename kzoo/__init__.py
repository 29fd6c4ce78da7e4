"""Outlines things in biomedical images, on TensorFlow, JAX or PyTorch.

Example:
    >>> result = kzoo.from_preset("cv_attention_unet_lgg").segment("slice.tif")
    >>> result.save("tumour.geojson")
"""

import lazy_loader

__version__ = "0.2.0"

# The public names are in `__init__.pyi`. Each is imported on first use, so that start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
