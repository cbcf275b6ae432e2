"""A scene from depth maps and cameras that a network or another tool made."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..base.arrays import Array, resize_nearest
from ..base.errors import WCrafterError
from . import Geometry
from .camera import Camera

SAMPLED_FRAMES = 24
MOTION_GAP_SECONDS = 0.3
MOTION_STEP = 0.08  # how much nearer than another frame's surface a moving pixel is


@dataclass(frozen=True, eq=False)
class DepthMap:
    depth: Array  # z-depth; anything but a positive finite number is sky
    conf: Array | None = None  # Depth Anything 3's: 1 and up
    picture: Array | None = None


DepthMaps = Callable[[], Iterable[DepthMap]]  # read twice: once to level, once to write


def surface_sample(maps: DepthMaps, cameras: Sequence[Camera]) -> Array:
    """Confident points from across the shot, for levelling."""
    random, points = np.random.default_rng(0), []
    for index, (one, camera) in enumerate(zip(maps(), cameras, strict=True)):
        if index % (len(cameras) // SAMPLED_FRAMES + 1) == 0:
            depth, confidence = _cleaned(one)
            sure = np.isfinite(depth) & (confidence >= 0.5)
            points.append(random.permutation(camera.unproject(np.where(sure, depth, 1))[sure])[:3000])
    if not sum(map(len, points)):
        raise WCrafterError("The depth maps hold no surface: every value is zero, negative or not finite.")
    return np.concatenate(points).astype(np.float64)


def geometries(
    maps: DepthMaps, cameras: Sequence[Camera], fps: float
) -> Iterator[tuple[Geometry, Array | None]]:
    """With moving things marked: those that stand where frames before and after see through."""
    gap = max(1, round(MOTION_GAP_SECONDS * fps))
    window: deque[tuple[Camera, Array, Array, Array | None] | None] = deque([None] * gap, maxlen=2 * gap + 1)
    cleaned = ((camera, *_cleaned(one), one.picture) for one, camera in zip(maps(), cameras, strict=True))
    for entry in chain(cleaned, [None] * gap):
        window.append(entry)
        if len(window) > 2 * gap and (present := window[gap]):
            camera, depth, confidence, picture = present
            half = resize_nearest(depth, ((depth.shape[1] + 1) // 2, (depth.shape[0] + 1) // 2))
            points = camera.unproject(np.where(np.isinf(half), 1, half))
            moving = np.zeros(half.shape, bool)
            for other in filter(None, (window[0], window[gap // 2], window[-1 - gap // 2], window[-1])):
                moving |= _seen_through(points, other[0], other[1])
            moving = resize_nearest(_opened(moving & np.isfinite(half)), (depth.shape[1], depth.shape[0]))
            yield Geometry(depth, confidence, moving & np.isfinite(depth)), picture


def _cleaned(one: DepthMap) -> tuple[Array, Array]:
    """Depth with inf for sky, and confidence from 0 to 1."""
    depth = np.where(np.isfinite(one.depth) & (one.depth > 0), one.depth, np.inf).astype(np.float32)
    if one.conf is None:
        return depth, np.ones_like(depth)
    # The network's confidence has no fixed top, so it is judged against the frame's own median.
    excess = np.maximum(np.nan_to_num(one.conf) - (one.conf.min() >= 1), 0) + 1e-6
    return depth, (excess / (excess + 0.25 * np.median(excess))).astype(np.float32)


def _seen_through(points: Array, camera: Camera, depth: Array) -> Array:
    size = np.array(depth.shape[::-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels, distance = camera.resized((size[0], size[1])).project(points)
        visible = (distance > 0) & ((pixels >= 0) & (pixels < size)).all(axis=-1)
    columns, rows = np.where(visible[..., None], pixels, 0).astype(int).transpose(2, 0, 1)
    return visible & (_neighbourhood(depth, np.minimum)[rows, columns] > distance * (1 + MOTION_STEP))


def _neighbourhood(image: Array, combine: np.ufunc) -> Array:
    padded = np.pad(image, 1, mode="edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _opened(mask: Array) -> Array:
    return _neighbourhood(_neighbourhood(mask, np.minimum), np.maximum)
