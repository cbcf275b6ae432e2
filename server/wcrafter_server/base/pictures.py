"""Pictures whose channels come last, as models and files have them. Lengths are in pixels.

images.py is for planes, which are faster to shade.
"""

import math

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size


def picture_size(picture: Array) -> Size:
    return picture.shape[1], picture.shape[0]


def resized(picture: Array, size: Size) -> Array:
    shrinks = size[0] * size[1] < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LANCZOS4)


def softened(picture: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(picture, (2 * math.ceil(2.5 * sigma_px) + 1,) * 2, sigma_px)


def to_bytes(picture: Array) -> Array:
    return np.rint(picture.clip(0, 1) * 255).astype(np.uint8)


def to_floats(picture: Array) -> Array:
    return picture.astype(np.float32) / 255


def at_places(image: Array, places: Array) -> Array:
    """The nearest pixels to (..., 2) places, which are in shares of the picture."""
    at = (places.clip(0, 0.9999) * picture_size(image)).astype(int)
    return image[at[..., 1], at[..., 0]]
