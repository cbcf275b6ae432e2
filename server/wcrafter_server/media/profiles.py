"""The colour tags of PNG and JPEG files, which OpenCV drops. They travel as PNG chunks, by name."""

import struct
import zlib

Chunks = dict[bytes, bytes]

_CARRIED = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_HEADER_END = 33
_JPEG_PROFILE = b"ICC_PROFILE\0"


def colour_chunks(file: bytes) -> Chunks:
    """From a file that has decoded without fault."""
    if file.startswith(_PNG_SIGNATURE):
        return _of_png(file)
    return _of_jpeg(file) if file.startswith(b"\xff\xd8") else {}


def _of_png(file: bytes) -> Chunks:
    chunks, at = {}, len(_PNG_SIGNATURE)
    while (name := file[at + 4 : at + 8]) not in (b"IDAT", b""):
        length = int.from_bytes(file[at : at + 4])
        if name in _CARRIED:
            chunks[name] = file[at + 8 : at + 8 + length]
        at += length + 12
    if not file[25] & 2:  # a grey profile does not fit the RGB take
        chunks.pop(b"iCCP", None)
    return chunks


def _of_jpeg(file: bytes) -> Chunks:
    profile, at = b"", 2
    while at < len(file) and file[at : at + 2] != b"\xff\xda":  # the start of the pixels
        end = at + 2 + int.from_bytes(file[at + 2 : at + 4])
        if file.startswith(_JPEG_PROFILE, at + 4):
            profile += file[at + 6 + len(_JPEG_PROFILE) : end]
        at = end
    return {b"iCCP": b"ICC\0\0" + zlib.compress(profile)} if profile[16:20] == b"RGB " else {}


def with_chunks(png: bytes, chunks: Chunks) -> bytes:
    added = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    return png[:_PNG_HEADER_END] + added + png[_PNG_HEADER_END:]
