"""Every frame's geometry: layers found on keyframes, and carried between them by their depth."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, reduce
from itertools import islice

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot import Geometry
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.layout import FARTHEST, floor_nearness
from wcrafter_addon.core.shot.planes import Plane

from ...base.flow import colour_distance, flow_size, inside, look_up
from ...base.images import resize
from ..clip import Clip
from ..lens import relative_pose
from ..sky import sky_in
from .ground import points_near
from .stereo import measure
from .tracks import Tracks
from .travelling import Sparse
from .views import DepthLayers, View

MOST_WORKERS = 4
STEREO_PIXELS = 480 * 270
_GROUND_CONFIDENCE = 0.8


def measured_frames(
    clip: Clip,
    tracks: Tracks,
    cameras: Sequence[Camera],
    sparse: Sparse,
    local: Sequence[Plane],
    grounds: Sequence[Plane],
    height: float,
) -> Iterator[tuple[Geometry, Array]]:
    """Depth is measured over the `local` ground of each frame and laid on `grounds`. Both may be empty."""
    size = flow_size(clip.size, STEREO_PIXELS)
    small = [camera.resized(size) for camera in cameras]

    @lru_cache(maxsize=16)
    def view_at(index: int) -> View:
        return View(index, cv2.resize(clip.picture(index), size, interpolation=cv2.INTER_AREA), small[index])

    def layers_of(view: View) -> DepthLayers:
        ground, classes = local[view.index] if local else None, clip.classes and clip.classes(view.index)
        points = points_near(sparse, view.index)
        return measure(view, view_at, small, ground, points, classes, sky_in(clip, view.index))

    keys = tracks.spaced(max(clip.size) / 8, max(2, round(clip.fps / 3)), kept=0.35)
    for view, layers in carried_layers(keys, view_at, layers_of):
        floor = floor_nearness(cameras[view.index], grounds[view.index] if grounds else None)
        nearness, confidence, ground = (resize(each, clip.size) for each in vars(layers).values())
        ground = smoothstep(0.35, 0.65, ground) * (floor > 0)
        depth = 1 / np.maximum(nearness + (floor - nearness) * ground, 1 / (FARTHEST * height))
        # Only far land, which is seen beyond the ground's edge, may lie lower than the ground.
        depth = np.where(nearness > 0.5 * floor, np.minimum(depth, 1 / np.maximum(floor, 1e-20)), depth)
        if not clip.classes:
            depth[sky_in(clip, view.index) & (floor == 0)] = np.inf
        confidence = np.maximum(confidence, _GROUND_CONFIDENCE * ground)
        yield Geometry(depth, confidence, np.zeros(depth.shape, bool)), clip.picture(view.index)


def carried_layers(
    keys: Sequence[int], view_at: Callable[[int], View], layers_of: Callable[[View], DepthLayers]
) -> Iterator[tuple[View, DepthLayers]]:
    """For each frame in order. A few keyframes are held at a time."""
    steady = _steadied(_worked_ahead(map(view_at, keys), layers_of))
    before = next(steady)
    yield before
    for after in steady:
        first, last = before[0].index, after[0].index
        for view in map(view_at, range(first + 1, last)):
            share = (view.index - first) / (last - first)
            guess = cv2.addWeighted(before[1].nearness, 1 - share, after[1].nearness, share, 0)
            yield (
                view,
                _mean([_carried(*before, view, guess, 1 - share), _carried(*after, view, guess, share)]),
            )
        yield after
        before = after


def _worked_ahead(
    views: Iterator[View], layers_of: Callable[[View], DepthLayers]
) -> Iterator[tuple[View, DepthLayers]]:
    """Keyframes do not depend on one another, so the next few are worked on other cores."""
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        started = ((view, pool.submit(layers_of, view)) for view in views)
        pending = deque(islice(started, workers))
        while pending:
            view, work = pending.popleft()
            pending.extend(islice(started, 1))
            yield view, work.result()


def _steadied(keyframes: Iterator[tuple[View, DepthLayers]]) -> Iterator[tuple[View, DepthLayers]]:
    """Each keyframe averaged with the steadied one before it and the one after."""
    before, present = None, next(keyframes, None)
    while present:
        after = next(keyframes, None)
        view, layers = present
        whole = np.ones_like(layers.nearness)
        parts = [(layers, DepthLayers(layers.confidence + 0.15, whole, whole))]
        parts += [
            _carried(*other, view, layers.nearness, weight)
            for other, weight in ((before, 1.3), (after, 0.9))
            if other
        ]
        before, present = (view, _mean(parts)), after
        yield before


def _carried(
    source: View, layers: DepthLayers, view: View, guess: Array, weight: float
) -> tuple[DepthLayers, DepthLayers]:
    """The layers as `view` sees them, and their weights."""

    def trust(pixels: Array) -> Array:
        misfit = cv2.blur(colour_distance(view.picture, look_up(source.picture, pixels)), (3, 3)) / 12
        return weight * (inside(pixels) / (1 + (misfit * misfit) ** 2) + np.float32(1e-4))

    rotation, shift = relative_pose(view.camera, source.camera)
    forward, nearness = view.rays @ rotation[2].astype(np.float32), guess
    for _ in range(2):
        pixels = view.seen_from(source.camera, nearness)
        there = look_up(layers.nearness, pixels)
        nearness = np.where(
            inside(pixels), there * forward / np.maximum(1 - float(shift[2]) * there, 0.3), guess
        )
    confidence, ground = (look_up(layer, pixels) for layer in (layers.confidence, layers.ground))
    still = trust(pixels)
    return DepthLayers(nearness, confidence, ground), DepthLayers(still * (confidence + 0.15), still, still)


def _mean(parts: list[tuple[DepthLayers, DepthLayers]]) -> DepthLayers:
    def mean(name: str) -> Array:
        total = reduce(np.add, (vars(layers)[name] * vars(weights)[name] for layers, weights in parts))
        return total / reduce(np.add, (vars(weights)[name] for _, weights in parts))

    return DepthLayers(*map(mean, vars(parts[0][0])))
