"""A pydicom decoding plugin that hands every kind of JPEG to imagecodecs."""

import struct
from functools import cache

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_JPEG_2000_START = b"\xff\x4f\xff\x51"  # the markers before the size
_JPEG_SIZE_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB, 0xF7)  # one for each process, and JPEG-LS
_JPEG_END = b"\xff\xd9"
READABLE_SYNTAXES = (*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_JPEG, *_JPEG_LS, *_JPEG_2000)


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """kzoo keeps its own JPEG decoders, so that pixels do not depend on which of pydicom's plugins are installed."""
    if not is_available(syntax):
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    """Whether the plugin decodes this transfer syntax. pydicom calls it by this name."""
    return syntax in (*_JPEG, *_JPEG_LS, *_JPEG_2000)


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytearray:
    """One frame's samples, interleaved. pydicom then corrects their sign in place, and turns YBR into RGB."""
    # The codecs take memory by the stream's own size, but only the header's has been checked.
    rows, columns = _jpeg_2000_size(encoded) if runner.transfer_syntax in _JPEG_2000 else _jpeg_size(encoded)
    if (rows, columns) != (runner.rows, runner.columns):
        raise ValueError(f"the header says {runner.columns}x{runner.rows}, but a frame is {columns}x{rows}")
    if runner.transfer_syntax in _JPEG_2000:
        pixels = imagecodecs.jpeg2k_decode(encoded)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # the codec has undone these
            runner.set_option("photometric_interpretation", "RGB")
    elif runner.transfer_syntax in _JPEG_LS:
        pixels = imagecodecs.jpegls_decode(encoded)
    else:
        if _JPEG_END not in encoded:  # libjpeg would make up the rest
            raise ValueError("a frame is cut short")
        # With one colour space in and out, libjpeg converts nothing. Left alone, it would guess.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg_decode(encoded, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return bytearray(pixels.astype(runner.pixel_dtype, order="C", copy=False).data)


def _jpeg_size(encoded: bytes) -> tuple[int, int]:
    """The rows and columns that a JPEG or JPEG-LS stream states."""
    offset = 2  # past the start marker
    while (offset := encoded.find(b"\xff", offset)) >= 0 and offset + 9 <= len(encoded):
        marker, length, _, rows, columns = struct.unpack_from(">xBHBHH", encoded, offset)
        if marker in _JPEG_SIZE_MARKERS:
            return rows, columns
        offset += 1 if marker == 0xFF else 2 + length  # 0xFF is a filler
    raise ValueError("a frame is not JPEG")


def _jpeg_2000_size(encoded: bytes) -> tuple[int, int]:
    """The rows and columns that a JPEG 2000 stream states."""
    if (start := encoded.find(_JPEG_2000_START)) < 0:
        raise ValueError("a frame is not JPEG 2000")
    right, bottom, left, top = struct.unpack_from(">4I", encoded, start + 8)
    return bottom - top, right - left
