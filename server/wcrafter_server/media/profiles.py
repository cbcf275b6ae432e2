"""The colour tags of image files, which OpenCV drops. They travel as PNG chunks, by name."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from .colour import SRGB, Colour
from .gamuts import HDR_SPACES, SRGB_TRANSFER, colour_of_primaries, profiled_colour, tagged_colour

Chunks = dict[bytes, bytes]

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CARRIED = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP")
_PNG_HEADER_END = 33
_LARGEST_PROFILE = 1 << 24


def png_chunks(file: bytes) -> Iterator[tuple[bytes, bytes]]:
    """All but the pixels, from a file that has decoded without fault."""
    at = len(PNG_SIGNATURE)
    while name := file[at + 4 : at + 8]:
        length = int.from_bytes(file[at : at + 4])
        if name != b"IDAT":
            yield name, file[at + 8 : at + 8 + length]
        at += length + 12


def colour_chunks(chunks: Chunks) -> Chunks:
    is_grey = not chunks[b"IHDR"][9] & 2  # and its profile does not fit the RGB take
    return {
        name: data for name, data in chunks.items() if name in _CARRIED and (name, is_grey) != (b"iCCP", True)
    }


def chunks_of(profile: bytes | None, primaries: int = 1, transfer: int = 1) -> Chunks:
    """For codes of ITU-T H.273 that say more than sRGB, or else for an ICC profile."""
    if tagged_colour(primaries, transfer) is not SRGB:
        return {b"cICP": bytes([primaries, transfer if transfer in HDR_SPACES else SRGB_TRANSFER, 0, 1])}
    return {b"iCCP": b"ICC\0\0" + zlib.compress(profile)} if profile and profile[16:20] == b"RGB " else {}


def profile_in(chunks: Chunks) -> bytes:
    with suppress(KeyError, zlib.error):
        return zlib.decompressobj().decompress(chunks[b"iCCP"].partition(b"\0")[2][1:], _LARGEST_PROFILE)
    return b""


def colour_in(chunks: Chunks) -> Colour:
    """In PNG's order of precedence."""
    if len(chunks.get(b"cICP", b"")) >= 2:
        return tagged_colour(*chunks[b"cICP"][:2])
    if b"iCCP" in chunks:
        return profiled_colour(profile_in(chunks))
    if b"cHRM" in chunks and b"sRGB" not in chunks:
        with suppress(ValueError, struct.error):
            points = [value / 100_000 for value in struct.unpack(">8I", chunks[b"cHRM"])]
            return colour_of_primaries("PNG primaries", (*points[2:], *points[:2]))
    return SRGB


def with_chunks(png: bytes, chunks: Chunks) -> bytes:
    added = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    return png[:_PNG_HEADER_END] + added + png[_PNG_HEADER_END:]
