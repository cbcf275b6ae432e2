"""DPX files. FFmpeg codes the pixels, and leaves out the part of the header that an edit reads."""

import struct
from fractions import Fraction

import av
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from .pixels import as_float, as_integers
from .timecodes import Slate, Timecode, exact_rate

# Places in the header (SMPTE 268M).
_PIXELS_AT, _FILE_SIZE, _INDUSTRY_SIZE, _TRANSFER, _BITS, _ELEMENT_AT = 4, 16, 28, 801, 803, 808
_FILM_HEADER, _FILM_RATE, _TIMECODE, _TV_RATE, _HEADER_END = 1664, 1724, 1920, 1940, 2048
_FORMATS = {8: ("rgb24", "rgba"), 10: ("gbrp10be", "rgba64be"), 12: ("gbrp12be", "rgba64be")}
_DEEPEST = ("rgb48be", "rgba64be")
_USUAL_BITS = 10


def dpx_header(file: bytes) -> bytes:
    return file[: min(_HEADER_END, struct.unpack_from(f"{_order(file)}I", file, _PIXELS_AT)[0])]


def dpx_slate(header: bytes) -> Slate:
    if len(header) < _HEADER_END:
        return Slate()
    bits, *rates = (
        struct.unpack_from(_order(header) + kind, header, at)[0]
        for kind, at in (("I", _TIMECODE), ("f", _FILM_RATE), ("f", _TV_RATE))
    )
    rate = next((exact_rate(each) for each in rates if 1 <= each <= 1000), None)  # unset is 0 or NaN
    return Slate(Timecode.unpacked(bits), rate)


def encode_dpx(samples: Array, slate: Slate, plate_header: bytes) -> bytes:
    """At the depth of the plate if that is a DPX, whose tags of its encoding are kept too."""
    bits = plate_header[_BITS] if plate_header else _USUAL_BITS if samples.dtype == "uint8" else 16
    pixel_format = _FORMATS.get(bits, _DEEPEST)[samples.shape[2] == 4]
    if pixel_format.startswith("gbrp"):
        values = np.rint(as_float(samples) * (2**bits - 1)).astype(np.uint16)
    else:
        values = as_integers(as_float(samples), "uint8" if bits == 8 else "uint16")
    encoder = av.CodecContext.create("dpx", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = samples.shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = pixel_format, Fraction(1), 1
    encoder.flags |= av.codec.context.Flags.bitexact
    file = bytearray(encoder.encode(av.VideoFrame.from_ndarray(values, pixel_format))[0])
    file[_FILM_HEADER:_FILM_HEADER] = _industry_header()
    fields = {_PIXELS_AT: _HEADER_END, _ELEMENT_AT: _HEADER_END, _FILE_SIZE: len(file)}
    fields[_INDUSTRY_SIZE] = _HEADER_END - _FILM_HEADER
    if slate.timecode:
        fields[_TIMECODE] = slate.timecode.packed
    for at, value in fields.items():
        struct.pack_into(f"{_order(file)}I", file, at, value)
    for at in (_FILM_RATE, _TV_RATE) if slate.rate else ():
        struct.pack_into(f"{_order(file)}f", file, at, slate.rate)
    if plate_header:
        file[_TRANSFER:_BITS] = plate_header[_TRANSFER:_BITS]
    return bytes(file)


def _industry_header() -> bytes:
    """With nothing set: text is empty, and numbers are all ones."""
    runs = ((0, 48), (255, 20), (0, 188), (255, 52), (0, 76))
    return b"".join(bytes([value]) * length for value, length in runs)


def _order(file: bytes | bytearray) -> str:
    return ">" if file.startswith(b"SDPX") else "<"
