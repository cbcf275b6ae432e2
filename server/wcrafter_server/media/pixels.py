"""Between stored samples and float32."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array


def as_float(samples: Array) -> Array:
    if samples.dtype.kind == "f":
        return np.ascontiguousarray(samples, np.float32)
    values = samples.astype(np.float32, order="C")
    values /= np.iinfo(samples.dtype).max
    return values


def as_integers(values: Array, sample_type: str) -> Array:
    """Rounds and clips 0..1 to uint8 or uint16."""
    depth = cv2.CV_8U if sample_type == "uint8" else cv2.CV_16U
    clipped = np.clip(values, 0, 1, dtype=np.float32)
    return cv2.addWeighted(clipped, np.iinfo(sample_type).max, clipped, 0, 0, dtype=depth)


def split_alpha(picture: Array) -> tuple[Array, Array | None]:
    return (picture[..., :3], picture[..., 3]) if picture.shape[2] == 4 else (picture, None)


def join_alpha(pixels: Array, alpha: Array | None) -> Array:
    return pixels if alpha is None else np.dstack([pixels, alpha])
