"""The picture that `kzoo demo` outlines."""

from importlib.resources import files
from pathlib import Path

PRESET = "unet_cbam_mlp_drosophila"
DESCRIPTION = "Outlining a cell in saline: a real quantitative phase image (CC0) that comes with scikit-image."


def sample_picture() -> Path:
    """Where scikit-image keeps the picture."""
    return Path(str(files("skimage") / "data" / "cell.png"))
