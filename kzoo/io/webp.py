"""What a WebP file says about itself before it is decoded."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_FRAME_HEADER = 16  # bytes before the chunks inside an animation's frame


class WebpHeader(NamedTuple):
    """A WebP file's width and height, number of animation frames, EXIF block and kind of compression."""

    size: tuple[int, int]
    frames: int
    exif: bytes
    lossy: bool


def read_webp_header(content: bytes) -> WebpHeader:
    """Reads the chunks of a WebP file."""
    found = list(_chunks(memoryview(content)[12:]))
    chunks, frames = dict(found), [body for name, body in found if name == b"ANMF"]
    if frames:
        chunks |= _chunks(frames[0][_FRAME_HEADER:])
    if canvas := chunks.get(b"VP8X"):
        size = int.from_bytes(canvas[4:7], "little") + 1, int.from_bytes(canvas[7:10], "little") + 1
    elif lossless := chunks.get(b"VP8L"):
        sides = int.from_bytes(lossless[1:5], "little")  # 14 bits for each
        size = (sides & 0x3FFF) + 1, (sides >> 14 & 0x3FFF) + 1
    elif lossy := chunks.get(b"VP8 "):
        width, height = struct.unpack_from("<HH", lossy, 6)
        size = width & 0x3FFF, height & 0x3FFF
    else:
        raise ValueError("the WebP file holds no picture")
    return WebpHeader(size, len(frames), bytes(chunks.get(b"EXIF", b"")), b"VP8 " in chunks)


def _chunks(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and body of each RIFF chunk."""
    while len(content) >= 8:
        name, length = struct.unpack_from("<4sI", content)
        yield name, content[8 : 8 + length]
        content = content[8 + length + length % 2 :]
