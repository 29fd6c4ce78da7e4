"""The picture that `kzoo demo` outlines."""

from importlib.resources import files
from pathlib import Path

PRESET = "unet_nuclei"
DESCRIPTION = (
    "Counting the blue nuclei in a section of colon that comes with scikit-image. "
    "Those under the brown stain are missed."
)


def sample_picture() -> Path:
    """Where scikit-image keeps the picture."""
    return Path(str(files("skimage") / "data" / "ihc.png"))
