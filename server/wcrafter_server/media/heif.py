"""HEIC and AVIF photos, with their tiles joined and their crop, turn and alpha applied."""

from pathlib import Path

import numpy as np
import PIL.Image
import pillow_heif

from wcrafter_addon.core.base.arrays import Array

from .containers import container_crop, open_video
from .footage import refuse_too_large
from .pixels import as_integers
from .profiles import Chunks, chunks_of
from .video_frames import Orientation


def read_heif(path: Path, encoded: bytes) -> tuple[Array, Chunks]:
    """Upright RGB or RGBA."""
    if not _is_whole(encoded):  # libheif would leave the missing tiles blank
        raise EOFError
    brands = encoded[8 : int.from_bytes(encoded[:4])]
    return _read_avif(path) if b"avif" in brands or b"avis" in brands else _read_heic(path, encoded)


def _is_whole(encoded: bytes) -> bool:
    """As far as its last box of pixels: phones append data of their own."""
    at = 0
    while length := int.from_bytes(encoded[at : at + 4]):
        name = encoded[at + 4 : at + 8]
        at += max(8, int.from_bytes(encoded[at + 8 : at + 16]) if length == 1 else length)
        if name == b"mdat" and at > len(encoded):
            return False
    return True


def _read_heic(path: Path, encoded: bytes) -> tuple[Array, Chunks]:
    photo = pillow_heif.open_heif(encoded, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    refuse_too_large(path, photo.size)
    samples = np.atleast_3d(np.asarray(photo))
    if samples.shape[2] < 3:
        samples = samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]
    if photo.info["bit_depth"] > 8 or photo.premultiplied_alpha:
        values = samples / np.float32(2 ** photo.info["bit_depth"] - 1)
        if photo.premultiplied_alpha:
            values[..., :3] /= np.where(values[..., 3:] > 0, values[..., 3:], 1)
        samples = as_integers(values, samples.dtype.name)
    tags = photo.info.get("nclx_profile", {})
    codes = tags.get("color_primaries", 1), tags.get("transfer_characteristics", 1)
    return np.array(samples, order="C"), chunks_of(photo.info.get("icc_profile"), *codes)


def _read_avif(path: Path) -> tuple[Array, Chunks]:
    """Pillow joins tiles and alpha, which FFmpeg leaves apart. Only FFmpeg tells the crop and the tags."""
    with open_video(path) as (container, stream):
        context, crop = stream.codec_context, container_crop(container, stream)
        codes, stored_size = (context.color_primaries, context.color_trc), (stream.width, stream.height)
    with PIL.Image.open(path, formats=["AVIF"]) as photo:
        refuse_too_large(path, photo.size)
        samples = np.array(photo.convert("RGBA" if photo.has_transparency_data else "RGB"))
        orientation = Orientation.of_exif(photo.getexif(), crop if photo.size == stored_size else None)
        return orientation.upright(samples), chunks_of(photo.info.get("icc_profile"), *codes)
