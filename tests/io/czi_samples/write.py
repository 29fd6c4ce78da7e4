"""Writes the CZI files beside it with Zeiss's pylibCZIrw, which has no build for Python 3.14. Run it on 3.13."""

from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parent


def scrambled(shape, end):
    """Unlike random numbers, these are the same in every release of NumPy."""
    return (np.arange(np.prod(shape)) ** 2 * 7 % end).reshape(shape)


PIXELS = np.uint16(scrambled((2, 3, 2, 12, 17), 3989))  # t, z, c, y, x
COLOURS = np.uint8(scrambled((20, 50, 3), 251))

if __name__ == "__main__":
    from pylibCZIrw import czi

    with czi.create_czi(str(SAMPLES / "scenes.czi"), exist_ok=True) as file:
        for scene in range(2):
            for t, z, c in np.ndindex(PIXELS.shape[:3]):
                file.write(PIXELS[t, z, c, ..., None] + scene, (100 * scene, -5), {"T": t, "Z": z, "C": c}, scene=scene)
        file.write_metadata(channel_names={0: "GFP", 1: "DAPI"}, scale_x=2e-7, scale_y=3e-7, scale_z=1e-6)
    with czi.create_czi(str(SAMPLES / "mosaic.czi"), exist_ok=True, compression_options="zstd1:") as file:
        for left in (0, 30):  # with a gap between the tiles
            file.write(np.ascontiguousarray(COLOURS[:, left : left + 20, ::-1]), (left, 0))
