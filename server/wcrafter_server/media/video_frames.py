"""Between FFmpeg's frames and RGB arrays."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size

from .fields import FirstField

FULL_RANGE = 2
# Luma's red and blue weights, by matrix code (ITU-T H.273). FFmpeg and Blender read the rest as Rec.601.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_REC601 = (0.299, 0.114)
_EXIF_ORIENTATION = 0x0112


@dataclass(frozen=True)
class ColourTags:
    """Codes of ITU-T H.273, named as in PyAV. The defaults describe sRGB pictures as Rec.709 video."""

    colorspace: int = 1
    color_primaries: int = 1
    color_trc: int = 1
    color_range: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "ColourTags":
        return cls(frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range)

    def put_on(self, target: object) -> None:
        for name, code in asdict(self).items():
            setattr(target, name, code)


def bits_of(format_: av.VideoFormat) -> int:
    return format_.components[0].bits


def has_alpha(format_: av.VideoFormat) -> bool:
    return len(format_.components) in (2, 4)


def _rgb_to_codes(tags: ColourTags, bits: int) -> Array:
    """The affine map, as a 4x4 matrix, from RGB in 0..1 to stored Y, Cb and Cr."""
    red, blue = _LUMA_WEIGHTS.get(tags.colorspace, _REC601)
    luma = np.array([red, 1 - red - blue, blue])
    step = 2 ** (bits - 8)
    full = tags.color_range == FULL_RANGE
    black, luma_span, chroma_span = (
        (0, 2**bits - 1, 2**bits - 1) if full else (16 * step, 219 * step, 224 * step)
    )
    matrix = np.eye(4)
    matrix[0] = *(luma * luma_span), black
    matrix[1] = *((np.array([0, 0, 1]) - luma) / (2 - 2 * blue) * chroma_span), 128 * step
    matrix[2] = *((np.array([1, 0, 0]) - luma) / (2 - 2 * red) * chroma_span), 128 * step
    return matrix


def _planes(frame: av.VideoFrame) -> list[Array]:
    sample = np.uint8 if bits_of(frame.format) == 8 else np.uint16
    return [np.frombuffer(p, sample).reshape(p.height, -1)[:, : p.width] for p in frame.planes]  # type: ignore[call-overload]


def _other_field_order(plane: Array) -> Array:
    """Swaps the middle two of every four rows. In interlaced 4:2:0, rows 0 and 2 share their chroma."""
    return plane.reshape(-1, 2, 2, plane.shape[1]).swapaxes(1, 2).reshape(plane.shape)


def _full_planes(frame: av.VideoFrame) -> list[Array]:
    """Chroma is repeated, as Blender does it, so averaging it for the encoder restores it exactly."""
    planes = []
    for plane in _planes(frame):
        rows, columns = round(frame.height / plane.shape[0]), round(frame.width / plane.shape[1])
        spread = cv2.resize(plane, None, fx=columns, fy=rows, interpolation=cv2.INTER_NEAREST)
        if frame.interlaced_frame and rows == 2 and len(plane) % 2 == 0:
            spread = _other_field_order(spread)
        planes.append(spread[: frame.height, : frame.width])
    return planes


def picture_of(frame: av.VideoFrame) -> Array:
    """RGB or RGBA as stored, not yet turned upright."""
    bits, alpha = bits_of(frame.format), has_alpha(frame.format)
    planar_yuv = frame.format.name.startswith("yuv") and not frame.format.is_big_endian
    if bits <= 8:
        if planar_yuv:
            # FFmpeg's short cut for subsampled chroma is a level too dark, which adds up over takes.
            full = av.VideoFrame(frame.width, frame.height, "yuva444p" if alpha else "yuv444p")
            full.colorspace, full.color_range = frame.colorspace, frame.color_range
            for plane, values in zip(_planes(full), _full_planes(frame), strict=True):
                plane[:] = values
            frame = full
        return frame.to_ndarray(format="rgba" if alpha else "rgb24", threads=1)
    if not planar_yuv:
        return frame.to_ndarray(format="rgba64le" if alpha else "rgb48le", threads=1)
    # FFmpeg would clip what lies above nominal white, where log and HDR cameras keep highlights.
    planes = _full_planes(frame)
    to_rgb = np.linalg.inv(_rgb_to_codes(ColourTags.of(frame), bits))[:3] * 65535
    picture = cv2.transform(cv2.merge(planes[:3]).astype(np.float32), to_rgb)
    if alpha:
        picture = np.dstack([picture, planes[3] * np.float32(65535 / (2**bits - 1))])
    np.rint(picture, out=picture)  # onto 16-bit steps, so that a PNG holds these values exactly
    picture /= 65535
    return picture


def frame_of(
    pixels: Array, alpha: Array | None, pixel_format: str, tags: ColourTags, interlaced: bool = False
) -> av.VideoFrame:
    """A planar YUV frame. Values beyond 0..1 use the room that limited range leaves for them."""
    frame = av.VideoFrame(pixels.shape[1], pixels.shape[0], pixel_format)
    tags.put_on(frame)
    bits = bits_of(frame.format)
    top = 2**bits - 1
    codes = list(cv2.split(cv2.transform(pixels, _rgb_to_codes(tags, bits)[:3])))
    if has_alpha(frame.format):
        codes.append(np.full_like(codes[0], top) if alpha is None else alpha * top)
    for plane, values in zip(_planes(frame), codes, strict=True):
        if interlaced and len(plane) < len(values):
            values = _other_field_order(values)
        values = cv2.resize(values, plane.shape[::-1], interpolation=cv2.INTER_AREA)
        plane[:] = np.rint(np.clip(values, 0, top, out=values), out=values)
    return frame


class Crop(NamedTuple):
    """In stored pixels."""

    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Orientation:
    """How a stored picture becomes the one that is shown: cropped, then transposed, then flipped."""

    transpose: bool = False
    flip_columns: bool = False
    flip_rows: bool = False
    crop: Crop | None = None

    @classmethod
    def of(cls, frame: av.VideoFrame, crop: Crop | None) -> "Orientation":
        tag = frame.side_data.get("DISPLAYMATRIX")
        if tag is None:
            return cls(crop=crop)
        a, b, _, c, d = np.frombuffer(bytes(tag), np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
        return cls(True, c < 0, b < 0, crop) if abs(b) > abs(a) else cls(False, a < 0, d < 0, crop)

    @classmethod
    def of_exif(cls, exif: Mapping[int, Any], crop: Crop | None = None) -> "Orientation":
        code = exif.get(_EXIF_ORIENTATION)
        return cls(code in (5, 6, 7, 8), code in (2, 3, 6, 7), code in (3, 4, 7, 8), crop)

    def size_of(self, frame: av.VideoFrame) -> Size:
        left, right, top, bottom = self.crop or (0, 0, 0, 0)
        width, height = frame.width - left - right, frame.height - top - bottom
        return (height, width) if self.transpose else (width, height)

    def first_field(self, stored: FirstField | None, stored_height: int) -> FirstField | None:
        """Fields that are turned into columns are fields no longer."""
        if self.transpose or not stored:
            return None
        _, _, top, bottom = self.crop or (0, 0, 0, 0)
        top_row = stored_height - 1 - bottom if self.flip_rows else top
        return "top" if (stored == "top") == (top_row % 2 == 0) else "bottom"

    def upright(self, picture: Array) -> Array:
        if self.crop:
            left, right, top, bottom = self.crop
            picture = np.ascontiguousarray(picture[top : -bottom or None, left : -right or None])
        if self.transpose:
            picture = cv2.transpose(picture)
        if self.flip_columns:
            picture = cv2.flip(picture, 1)
        return cv2.flip(picture, 0) if self.flip_rows else picture
