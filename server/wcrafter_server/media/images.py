"""Single image files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import whole

from .colour import LINEAR, Colour, named_colour, video_colour
from .exr import exr_colour_space, read_exr, write_exr
from .footage import MAX_MEGAPIXELS, refuse_too_large
from .pixels import as_float, as_integers, split_alpha
from .profiles import Chunks, colour_chunks, with_chunks
from .video_frames import picture_of

_TO_RGB = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGBA}
_JPEG = (".jpg", ".jpeg")
_TIFF = (".tif", ".tiff")
_FFMPEG_CODECS = {".dpx": "dpx", ".tga": "targa"}  # which OpenCV does not read
# The sample types that each kind of file is written in, shallowest first.
WRITTEN_TYPES = {
    ".png": ("uint8", "uint16"),
    ".exr": ("float16", "float32"),
    **dict.fromkeys(_TIFF, ("uint8", "uint16", "float32")),
    **dict.fromkeys((*_JPEG, ".bmp", ".webp"), ("uint8",)),
}


@dataclass(frozen=True)
class Image:
    samples: Array  # upright RGB or RGBA, in the file's own type
    attributes: dict[str, Any] = field(default_factory=dict)  # of an EXR's header
    chunks: Chunks = field(default_factory=dict)  # a PNG's colour tags

    def colour(self, path: Path) -> Colour:
        if self.samples.dtype.kind != "f":
            return video_colour(int.from_bytes(self.chunks.get(b"cICP", b"")[1:2]))
        return named_colour(exr_colour_space(self.attributes, path))


def load_image(path: Path) -> Image:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise WCrafterError(f"There is no image at {path}.")
    try:
        if suffix == ".exr":
            return Image(*read_exr(path))
        if suffix in _FFMPEG_CODECS:
            return _by_ffmpeg(_FFMPEG_CODECS[suffix], path.read_bytes())
        # Only the colour mode follows a JPEG's orientation tag.
        mode = cv2.IMREAD_COLOR if suffix in _JPEG else cv2.IMREAD_UNCHANGED
        encoded = path.read_bytes()
        stored = cv2.imdecode(np.frombuffer(encoded, np.uint8), mode)
        if suffix in _TIFF and stored is not None and stored.dtype == "uint8" and stored.shape[2:] == (4,):
            return _by_ffmpeg("tiff", encoded)  # OpenCV has multiplied the colours by alpha
    except PermissionError:
        raise WCrafterError(f"{path} cannot be read: permission denied.") from None
    except (OSError, RuntimeError, ValueError, IndexError, cv2.error, av.FFmpegError):
        stored = None
    if stored is None or stored.dtype not in ("uint8", "uint16", "float32"):
        raise WCrafterError(f"{path} is cut off, damaged or not an image.")
    refuse_too_large(path, (stored.shape[1], stored.shape[0]))
    return Image(cv2.cvtColor(stored, _TO_RGB[np.atleast_3d(stored).shape[2]]), chunks=colour_chunks(encoded))


def _by_ffmpeg(codec: str, encoded: bytes) -> Image:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count, decoder.options = 1, {"max_pixels": str(MAX_MEGAPIXELS * 10**6)}
    return Image(picture_of(decoder.decode(av.Packet(encoded))[0]))


def save_image(path: Path, image: Image) -> None:
    suffix = path.suffix.lower()
    if suffix == ".exr":
        write_exr(path, {"": image.samples}, image.attributes)
        return
    order = cv2.COLOR_RGBA2BGRA if image.samples.shape[2] == 4 else cv2.COLOR_RGB2BGR
    options = [cv2.IMWRITE_JPEG_QUALITY, 95] if suffix in _JPEG else []
    encoded = cv2.imencode(suffix, cv2.cvtColor(image.samples, order), options)[1].tobytes()
    with whole(path) as draft:
        draft.write_bytes(with_chunks(encoded, image.chunks) if suffix == ".png" else encoded)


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
