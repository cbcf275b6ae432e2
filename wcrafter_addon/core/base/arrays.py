"""Array types, and the few image operations that core needs without OpenCV."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # width, height


def resize_nearest(image: Array, size: Size) -> Array:
    """Invents no value between two pixels, which suits depth and masks."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    columns = ((np.arange(size[0]) + 0.5) * (width / size[0])).astype(np.intp)
    rows = ((np.arange(size[1]) + 0.5) * (height / size[1])).astype(np.intp)
    return image.take(columns, axis=1).take(rows, axis=0)


def resize_linear(image: Array, size: Size) -> Array:
    """Bilinear resize of a one-channel float32 image."""
    for axis, length in ((1, size[0]), (0, size[1])):
        old = image.shape[axis]
        if old != length:
            at = np.clip((np.arange(length) + 0.5) * (old / length) - 0.5, 0, old - 1)
            low = at.astype(np.intp)
            weight = np.expand_dims((at - low).astype(np.float32), 1 - axis)
            first = image.take(low, axis=axis)
            image = first + (image.take(np.minimum(low + 1, old - 1), axis=axis) - first) * weight
    return image


def fit_within(size: Size, longest: int) -> Size:
    """The same shape with no side over `longest`; never larger than it was."""
    scale = min(1.0, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def smoothstep(low: float, high: float, value: Array) -> Array:
    """With few temporaries. `low` may be above `high`, for one that falls."""
    t = np.asarray((value - float(low)) / float(high - low))  # numpy's own scalars would widen float32
    np.clip(t, 0, 1, out=t)
    eased = t * -2
    eased += 3
    t *= t
    t *= eased
    return t


def transformed(matrix: Array, vectors: Array) -> Array:
    """`matrix @ vectors` for (3, n) vectors, without BLAS, whose rounding varies with n and the CPU."""
    columns = matrix.astype(np.float32).T[:, :, None]
    return columns[0] * vectors[0] + columns[1] * vectors[1] + columns[2] * vectors[2]


def expand_runs(lengths: Array) -> tuple[Array, Array]:
    """For runs of these lengths laid end to end: each element's run, and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def batches(costs: Array, budget: int) -> list[slice]:
    """Cut items into consecutive slices that cost about `budget` each, to bound memory and stay in cache."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // budget)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(costs)])]
