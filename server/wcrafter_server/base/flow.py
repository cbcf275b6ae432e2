"""Optical flow, and looking pictures up along it. Places are (height, width, 2) maps of pixel coordinates."""

from functools import lru_cache

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

_LEAST_SIDE_PX = 48  # the flow needs a few patches each way


@lru_cache(maxsize=4)
def pixel_centres(shape: tuple[int, int]) -> Array:
    return np.dstack(np.meshgrid(*(np.arange(length, dtype=np.float32) + 0.5 for length in shape[::-1])))


def look_up(image: Array, places: Array, outside: float | None = None) -> Array:
    """Bilinear, in an image whose channels come last. With no `outside`, its edges extend outwards."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    at = places - np.float32(0.5)
    return cv2.remap(image, at, None, cv2.INTER_LINEAR, borderMode=border, borderValue=outside or 0)


def inside(places: Array) -> Array:
    """Which places fall within a picture of the map's own size."""
    return cv2.inRange(places, (0, 0), (places.shape[1], places.shape[0])) > 0


def matches(source: Array, target: Array, fine: bool = False) -> Array:
    """Where each pixel of one RGB picture is in another."""
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0 if fine else 1)
    finder.setPatchStride(4)
    finder.setGradientDescentIterations(12)
    finder.setVariationalRefinementIterations(2)
    first, second = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (source, target))
    return finder.calc(first, second, None) + pixel_centres(first.shape)


def flow_size(size: tuple[float, float], most_pixels: int) -> tuple[int, int]:
    """The same shape in at most about so many pixels, and large enough to find flow in."""
    scale = min(1.0, (most_pixels / (size[0] * size[1])) ** 0.5)
    return max(_LEAST_SIDE_PX, round(size[0] * scale)), max(_LEAST_SIDE_PX, round(size[1] * scale))


def colour_distance(first: Array, second: Array) -> Array:
    """The root mean square over three channels."""
    difference = cv2.absdiff(first, second).astype(np.float32, copy=False)
    return np.sqrt(cv2.transform(difference * difference, np.full((1, 3), 1 / 3, np.float32)))
