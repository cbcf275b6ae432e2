"""Image operations on float32 planes: (height, width), or (channels, height, width) for colour.

Planes make every per-channel product a contiguous one, several times faster than interleaved pixels.
Radii are fractions of the picture's longer side, so that the look does not depend on the resolution.
"""

from collections.abc import Callable, Iterable
from functools import partial

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within, smoothstep

REC709 = np.array([0.2126, 0.7152, 0.0722], np.float32)


def colour(*channels: float) -> Array:
    return np.array(channels, np.float32)[:, None, None]


def to_planes(pixels: Array) -> Array:
    return np.array(np.moveaxis(pixels, -1, 0), np.float32, order="C")


def to_pixels(planes: Iterable[Array]) -> Array:
    return cv2.merge(list(planes))


def size_of(image: Array) -> Size:
    return image.shape[-1], image.shape[-2]


def dot(first: Array, second: Array) -> Array:
    return np.einsum("c...,c...->...", first, second)


def luminance(picture: Array) -> Array:
    return dot(REC709, picture)


def mix(first: Array | float, second: Array | float, share: Array | float) -> Array:
    return np.asarray(first + (second - first) * share)


def ease(low: float, high: float, value: float) -> float:
    return float(smoothstep(low, high, np.array([value], np.float64))[0])


def each_plane(operation: Callable[..., Array], image: Array, size: Size | None = None) -> Array:
    image = image.astype(np.float32, copy=False)
    if image.ndim == 2:
        return operation(image)
    result = np.empty((len(image), *(size or size_of(image))[::-1]), np.float32)
    for plane, target in zip(image, result, strict=True):
        operation(plane, dst=target)
    return result


def resize(image: Array, size: Size) -> Array:
    if size_of(image) == size:
        return image
    method = cv2.INTER_AREA if size[0] < image.shape[-1] else cv2.INTER_LINEAR
    return each_plane(partial(cv2.resize, dsize=size, interpolation=method), image, size)


def blend(plane: Array, other: Array, share: Array) -> None:
    """In place, mixes in a plane of any size."""
    change = cv2.resize(other.astype(np.float32, copy=False), size_of(plane))
    change -= plane
    cv2.accumulateProduct(change, share, plane)


def blur(image: Array, radius: float, vertical: float | None = None) -> Array:
    """Gaussian. Wide ones are computed on a smaller copy."""
    width, height = size_of(image)
    sigma_x, sigma_y = (max(width, height) * each for each in (radius, vertical or radius))
    small = max(1, round(width / max(1, sigma_x // 3))), max(1, round(height / max(1, sigma_y // 3)))
    gaussian = partial(
        cv2.GaussianBlur,
        ksize=(0, 0),
        sigmaX=sigma_x * small[0] / width,
        sigmaY=sigma_y * small[1] / height,
        borderType=cv2.BORDER_REFLECT,
    )
    return resize(each_plane(gaussian, resize(image, small)), (width, height))


def mean_around(image: Array, weight: Array, radius: float, vertical: float | None = None) -> Array:
    """A weighted blur. Where nothing near has weight, it is a plain one."""
    weight = np.maximum(weight, 1e-3)
    return blur(image * weight, radius, vertical) / blur(weight, radius, vertical)


def window_of(image: Array, radius: float) -> Size:
    side = 2 * max(1, round(radius * max(size_of(image)))) + 1
    return side, side


def grow(image: Array, radius: float) -> Array:
    return each_plane(partial(cv2.dilate, kernel=np.ones(window_of(image, radius), np.uint8)), image)


def shrink(image: Array, radius: float) -> Array:
    return each_plane(partial(cv2.erode, kernel=np.ones(window_of(image, radius), np.uint8)), image)


def median(image: Array, radius: float) -> Array:
    """Drops what is thinner than `radius` and keeps the edges of what is not. Computed on a smaller copy."""
    small = resize(image, fit_within(size_of(image), round(2 / radius)))
    return resize(each_plane(partial(cv2.medianBlur, ksize=5), small), size_of(image))


def slopes(image: Array) -> tuple[Array, Array]:
    """The change from one pixel to the next, downwards and to the right."""
    sobel = partial(cv2.Sobel, ddepth=-1, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
    return each_plane(partial(sobel, dx=0, dy=1), image), each_plane(partial(sobel, dx=1, dy=0), image)


def pixel_grid(size: Size) -> list[Array]:
    """Each pixel's column and row."""
    return list(np.meshgrid(*(np.arange(length, dtype=np.float32) for length in size)))


def sample(image: Array, x: Array, y: Array) -> Array:
    """Bilinear look-up, with pixel centres at whole numbers. The edges extend outwards."""
    remap = partial(
        cv2.remap, map1=x, map2=y, interpolation=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return each_plane(remap, image, size_of(x))


def shifted(image: Array, right_px: float, down_px: float) -> Array:
    """Of one plane: what lies that far from each pixel. The edges extend outwards."""
    for axis, distance_px in enumerate((down_px, right_px)):
        if distance_px:
            whole, part = divmod(float(distance_px), 1)
            places = np.arange(image.shape[axis] + 1) + int(whole)
            moved = image.take(places, axis, mode="clip")
            before, after = (moved[:, :-1], moved[:, 1:]) if axis else (moved[:-1], moved[1:])
            image = cv2.addWeighted(before, 1 - part, after, part, 0)
    return image


def fill(image: Array, known: Array) -> Array:
    """Keep the image where `known` is 1, and continue it smoothly from there into the rest."""

    def filled(weighted: Array, weight: Array) -> Array:
        width, height = size_of(weight)
        if max(width, height) == 1:
            return weighted / np.maximum(weight, 1e-12)
        half = (width + 1) // 2, (height + 1) // 2
        down = partial(cv2.pyrDown, dstsize=half, borderType=cv2.BORDER_REPLICATE)
        smaller = down(weight)
        boost = 1 / np.maximum(smaller, 0.35)
        wider = filled(each_plane(down, weighted, half) * boost, smaller * boost)
        return weighted + resize(wider, (width, height)) * (1 - weight)

    return filled(image * known, known)


def cross(first: Array, second: Array) -> Array:
    return np.stack([first[i] * second[j] - first[j] * second[i] for i, j in ((1, 2), (2, 0), (0, 1))])


class Spots:
    """A few pixels of a picture, such as those along an outline, to work on without the rest."""

    _ROW = 1024  # OpenCV looks up no more than 32,767 in a row

    def __init__(self, chosen: Array) -> None:
        self._size, self._index = size_of(chosen), np.flatnonzero(chosen)
        rows = len(self._index) // self._ROW + 1
        padded = np.pad(self._index, (0, rows * self._ROW - len(self._index))).reshape(rows, -1)
        self._y, self._x = (each.astype(np.float32) + 0.5 for each in np.divmod(padded, self._size[0]))

    def of(self, image: Array) -> Array:
        """Their values, as (count,) or (channels, count), in an image of any size."""
        width, height = size_of(image)
        if (width, height) == self._size:
            return image.reshape(*image.shape[:-2], -1).take(self._index, axis=-1)
        found = sample(
            image, self._x * (width / self._size[0]) - 0.5, self._y * (height / self._size[1]) - 0.5
        )
        return found.reshape(*image.shape[:-2], -1)[..., : len(self._index)]

    def put(self, image: Array, values: Array) -> None:
        """Into a contiguous image of the picture's size."""
        image.reshape(*image.shape[:-2], -1)[..., self._index] = values
