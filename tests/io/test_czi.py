import struct

import numpy as np
import pytest

from kzoo import ImageSpec, InputError
from kzoo.io import read_scan
from kzoo.io.instruments.formats import open_image
from tests.io.czi_samples.write import COLOURS, SAMPLES


def segment(name, content):
    content += bytes(-len(content) % 32)
    return struct.pack("<16sqq", name, len(content), len(content)) + content


def write_pyramid(path, image, side=64, origin=(-1000, 333)):
    """Grey tiles at three levels, laid out as libCZI documents. Zeiss's own writer makes no pyramids."""
    body, entries = b"", []
    for shrink in (1, 2, 4):
        for top in range(0, image.shape[0], side * shrink):
            for left in range(0, image.shape[1], side * shrink):
                area = image[top : top + side * shrink, left : left + side * shrink]
                stored = area[::shrink, ::shrink]
                axes = [(b"X", origin[0] + left, area.shape[1], stored.shape[1])]
                axes += [(b"Y", origin[1] + top, area.shape[0], stored.shape[0]), (b"C", 0, 1, 1)]
                axes += [(b"M", len(entries), 1, 1)] if shrink == 1 else []
                entry = struct.pack("<2siqiiB5xi", b"DV", 0, 544 + len(body), 0, 0, 2 * (shrink > 1), len(axes))
                entry += b"".join(struct.pack("<4siifi", name, at, size, 0, kept) for name, at, size, kept in axes)
                header = (struct.pack("<iiq", 0, 0, stored.size) + entry).ljust(256, b"\0")
                body += segment(b"ZISRAWSUBBLOCK", header + stored.tobytes())
                entries.append(entry)
    header = struct.pack("<ii44xq", 1, 0, 544 + len(body)).ljust(512, b"\0")
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + directory)


def test_a_colour_mosaic_is_stitched_in_red_green_and_blue_and_is_white_between_its_tiles():
    expected = COLOURS.copy()
    expected[:, 20:30] = 255
    scan = read_scan(SAMPLES / "mosaic.czi", ImageSpec(single_channel="nuclei"))
    assert np.array_equal(scan.pixels[0], expected) and scan.spacing is None
    with open_image(SAMPLES / "mosaic.czi", None) as image:
        assert np.array_equal(image.levels[0].read(slice(2, 9), slice(22, 27))[0], expected[2:9, 22:27])


@pytest.mark.parametrize("shape", [(384, 512), (301, 427), (283, 279), (259, 259)])
def test_any_window_of_a_pyramid_shows_its_part_of_the_image(shape, tmp_path, rng):
    picture = rng.integers(1, 256, shape, np.uint8)
    write_pyramid(tmp_path / "a.czi", picture)
    with open_image(tmp_path / "a.czi", None) as image:
        for shrink, level in zip((1, 2, 4), image.levels, strict=True):
            assert level[:2] == (shape[0] // shrink, shape[1] // shrink)
            for _ in range(100):
                window = tuple(slice(*sorted(rng.choice(side + 1, 2, replace=False).tolist())) for side in level[:2])
                np.testing.assert_array_equal(level.read(*window)[0, ..., 0], picture[::shrink, ::shrink][window])


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_refused(kept, tmp_path):
    content = (SAMPLES / "mosaic.czi").read_bytes()
    (tmp_path / "a.czi").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=r"a\.czi"):
        read_scan(tmp_path / "a.czi")
