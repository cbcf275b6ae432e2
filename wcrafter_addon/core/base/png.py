"""A PNG writer for the passes, since Blender bundles no image library that a script can call."""

import struct
import zlib
from pathlib import Path

import numpy as np

from .arrays import Array
from .outputs import whole

_GREY, _RGBA = 0, 6
_UP_FILTER = 2


def write_png(path: Path, image: Array, overwrite: bool = True) -> None:
    """`image` is uint8 or uint16, and grey (height, width) or RGBA (height, width, 4)."""
    height, width = image.shape[:2]
    rows = image.astype(image.dtype.newbyteorder(">"), copy=False).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    compressor = zlib.compressobj(level=1, strategy=zlib.Z_RLE)
    kind = _GREY if image.ndim == 2 else _RGBA
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8 * image.itemsize, kind, 0, 0, 0),
        b"IDAT" + compressor.compress(filtered.data) + compressor.flush(),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    with whole(path, overwrite) as draft:
        draft.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
