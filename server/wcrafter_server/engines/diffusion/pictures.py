"""The sizes at which the models work, and pictures on their way to and from them."""

import math

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError

_MULTIPLE = 16


def model_size(aspect: float, trained: Size) -> Size:
    """The size in multiples of 16 that is nearest in shape and area, and no larger in area.

    Pictures are stretched to it and back, never cropped, so they stay aligned with the depth.
    """
    area = trained[0] * trained[1]
    sides = range(_MULTIPLE, area // _MULTIPLE + 1, _MULTIPLE)
    sizes = [(width, area // width // _MULTIPLE * _MULTIPLE) for width in sides]
    return min(
        sizes,
        key=lambda size: abs(math.log(size[0] / size[1] / aspect)) + math.log(area / (size[0] * size[1])),
    )


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def resized(image: Array, size: Size) -> Array:
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LANCZOS4)


def blur(image: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(image, (2 * math.ceil(2.5 * sigma_px) + 1,) * 2, sigma_px)


def to_bytes(image: Array) -> Array:
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8)


def to_floats(image: Array) -> Array:
    return image.astype(np.float32) / 255


def checked(image: Array) -> Array:
    if not np.isfinite(image.sum()):
        raise WCrafterError(
            "The model gave a picture that is not numbers. Check its weights: wcrafter doctor."
        )
    return image
