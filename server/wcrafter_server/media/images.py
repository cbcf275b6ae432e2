"""Single image files."""

import io
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import PIL.Image

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import whole

from .colour import LINEAR, Colour, named_colour
from .dpx import dpx_header, dpx_slate, encode_dpx
from .exr import exr_colour_space, exr_slate, read_exr, slate_attributes, write_exr
from .footage import MAX_MEGAPIXELS, refuse_too_large
from .heif import read_heif
from .pixels import as_float, as_integers, split_alpha
from .profiles import (
    PNG_SIGNATURE,
    Chunks,
    chunks_of,
    colour_chunks,
    colour_in,
    png_chunks,
    profile_in,
    with_chunks,
)
from .timecodes import Slate
from .video_frames import Orientation, picture_of

_TO_RGB = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGBA}
_JPEG = (".jpg", ".jpeg")
_TIFF = (".tif", ".tiff")
_JPEG_QUALITY = 95
_UNREADABLE = (OSError, RuntimeError, ValueError, IndexError, EOFError, SyntaxError, struct.error)
# The sample types that each kind of file is written in, shallowest first.
WRITTEN_TYPES = {
    ".png": ("uint8", "uint16"),
    ".dpx": ("uint8", "uint16"),
    ".exr": ("float16", "float32"),
    **dict.fromkeys(_TIFF, ("uint8", "uint16", "float32")),
    **dict.fromkeys((*_JPEG, ".bmp", ".webp"), ("uint8",)),
}


@dataclass(frozen=True)
class Image:
    samples: Array  # upright RGB or RGBA, in the file's own type
    attributes: dict[str, Any] = field(default_factory=dict)  # of an EXR's header
    chunks: Chunks = field(default_factory=dict)  # colour tags
    slate: Slate = field(default_factory=Slate)  # with the timecode as it is stored
    dpx_header: bytes = b""

    def colour(self, path: Path) -> Colour:
        if self.samples.dtype.kind != "f":
            return colour_in(self.chunks)
        return named_colour(exr_colour_space(self.attributes, path))


def load_image(path: Path) -> Image:
    if not path.is_file():
        raise WCrafterError(f"There is no image at {path}.")
    try:
        return _decoded(path, path.suffix.lower())
    except PermissionError:
        raise WCrafterError(f"{path} cannot be read: permission denied.") from None
    except (*_UNREADABLE, cv2.error, av.FFmpegError):
        raise WCrafterError(f"{path} is cut off, damaged or not an image.") from None


def _decoded(path: Path, suffix: str) -> Image:
    if suffix == ".exr":
        samples, attributes = read_exr(path)
        return Image(samples, attributes, slate=exr_slate(attributes))
    encoded = path.read_bytes()
    if suffix == ".dpx":
        header = dpx_header(encoded)
        return Image(_by_ffmpeg("dpx", encoded), slate=dpx_slate(header), dpx_header=header)
    if suffix == ".tga":
        return Image(_by_ffmpeg("targa", encoded))
    if encoded[4:8] == b"ftyp":  # phones hand over HEIC under a JPEG's name, too
        samples, chunks = read_heif(path, encoded)
        return Image(samples, chunks=chunks)
    stored = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED)
    if stored is None or stored.dtype not in ("uint8", "uint16", "float32"):
        raise ValueError("OpenCV cannot read it")
    refuse_too_large(path, (stored.shape[1], stored.shape[0]))
    orientation, chunks = _tags(encoded)
    is_tiff = encoded[:2] in (b"II", b"MM")
    if is_tiff and stored.dtype == "uint8" and stored.shape[2:] == (4,):
        # OpenCV has multiplied the colours by alpha.
        return Image(orientation.upright(_by_ffmpeg("tiff", encoded)), chunks=chunks)
    samples = cv2.cvtColor(stored, _TO_RGB[np.atleast_3d(stored).shape[2]])
    return Image(samples if is_tiff else orientation.upright(samples), chunks=chunks)  # OpenCV turns TIFF


def _tags(encoded: bytes) -> tuple[Orientation, Chunks]:
    """Those that cannot be read are passed over, as a viewer does."""
    chunks: Chunks = {}
    with suppress(*_UNREADABLE):
        if encoded.startswith(PNG_SIGNATURE):  # Pillow would decode it all to look for a tag at its end
            found, exif = dict(png_chunks(encoded)), PIL.Image.Exif()
            chunks = colour_chunks(found)
            exif.load(found.get(b"eXIf", b""))
        else:
            image = PIL.Image.open(io.BytesIO(encoded))
            chunks = chunks_of(image.info.get("icc_profile"))
            exif = image.getexif()
        return Orientation.of_exif(exif), chunks
    return Orientation(), chunks


def _by_ffmpeg(codec: str, encoded: bytes) -> Array:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count, decoder.options = 1, {"max_pixels": str(MAX_MEGAPIXELS * 10**6)}
    return picture_of(decoder.decode(av.Packet(encoded))[0])


def image_keeps_colour(suffix: str, chunks: Chunks) -> bool:
    return suffix == ".png" or (suffix in _JPEG and b"iCCP" in chunks and b"cICP" not in chunks)


def save_image(path: Path, image: Image) -> None:
    suffix = path.suffix.lower()
    if suffix == ".exr":
        write_exr(path, {"": image.samples}, slate_attributes(image.slate) | image.attributes)
        return
    encoded = _encoded(suffix, image)
    with whole(path) as draft:
        draft.write_bytes(encoded)


def _encoded(suffix: str, image: Image) -> bytes:
    if suffix == ".dpx":
        return encode_dpx(image.samples, image.slate, image.dpx_header)
    if suffix in _JPEG:
        file, picture = io.BytesIO(), PIL.Image.fromarray(split_alpha(image.samples)[0])
        profile = profile_in(image.chunks) if image_keeps_colour(suffix, image.chunks) else None
        picture.save(file, "JPEG", quality=_JPEG_QUALITY, icc_profile=profile)
        return file.getvalue()
    order = cv2.COLOR_RGBA2BGRA if image.samples.shape[2] == 4 else cv2.COLOR_RGB2BGR
    encoded = bytes(cv2.imencode(suffix, cv2.cvtColor(image.samples, order))[1])
    return with_chunks(encoded, image.chunks) if suffix == ".png" else encoded


def read_image(path: Path) -> Array:
    """float32 sRGB in 0..1, whatever the file holds."""
    image = load_image(path)
    return image.colour(path).to_display(as_float(split_alpha(image.samples)[0]))


def write_image(path: Path, rgb: Array) -> None:
    """Takes sRGB as uint8 or as floats in 0..1; an EXR gets it in linear light."""
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_TYPES:
        raise WCrafterError(f"{path} needs an image's ending: {', '.join(WRITTEN_TYPES)}.")
    values = as_float(np.dstack([rgb] * 3) if rgb.ndim == 2 else rgb)
    samples = LINEAR.from_display(values) if suffix == ".exr" else as_integers(values, "uint8")
    save_image(path, Image(samples))
