"""Every frame's geometry: layers found on keyframes, carried between them by optical flow, then composed."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from itertools import islice

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot import Geometry

from ..imaging import blur, colour_distance, disc, inside, matches, sample
from ..lens import relative_pose
from ..sky import sky_mask
from .movers import shaded_ground, silhouettes, stood_up
from .views import DepthLayers, View

MOST_WORKERS = 4
MEMORY = 0.9  # how much of the belief that a thing moves outlasts a keyframe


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
        parts = [(layers, DepthLayers(layers.confidence + 0.15, whole, whole, whole, whole))]
        parts += [
            _carried(*other, view, layers.nearness, weight)
            for other, weight in ((before, 1.3), (after, 0.9))
            if other
        ]
        steady = _mean(parts)
        if before:  # a dog that pauses is still a dog
            lasting = (
                MEMORY
                * parts[1][0].moving
                * np.minimum(parts[1][1].moving, 1)
                * (1 - layers.ground * layers.confidence)
            )
            steady = replace(steady, moving=np.maximum(steady.moving, lasting))
        before, present = (view, steady), after
        yield before


def _carried(
    source: View, layers: DepthLayers, view: View, guess: Array, weight: float
) -> tuple[DepthLayers, DepthLayers]:
    """The layers as `view` sees them, and their weights. Still things go by depth, movers by flow."""

    def trust(pixels: Array) -> Array:
        misfit = blur(colour_distance(view.picture, sample(source.picture, pixels)), 3) / 12
        return weight * (inside(pixels) / (1 + (misfit * misfit) ** 2) + np.float32(1e-4))

    rotation, shift = relative_pose(view.camera, source.camera)
    forward, nearness = view.rays @ rotation[2].astype(np.float32), guess
    for _ in range(2):
        pixels = view.seen_from(source.camera, nearness)
        there = sample(layers.nearness, pixels)
        nearness = np.where(
            inside(pixels), there * forward / np.maximum(1 - float(shift[2]) * there, 0.3), guess
        )
    confidence, ground, sky = (
        sample(layer, pixels) for layer in (layers.confidence, layers.ground, layers.sky)
    )
    still = trust(pixels)
    flowed = matches(view.picture, source.picture) if layers.moving.any() else pixels
    return (
        DepthLayers(nearness, confidence, ground, sample(layers.moving, flowed), sky),
        DepthLayers(still * (confidence + 0.15), still, still, trust(flowed), still),
    )


def _mean(parts: list[tuple[DepthLayers, DepthLayers]]) -> DepthLayers:
    def mean(name: str) -> Array:
        total = reduce(np.add, (vars(layers)[name] * vars(weights)[name] for layers, weights in parts))
        return total / reduce(np.add, (vars(weights)[name] for _, weights in parts))

    return DepthLayers(*map(mean, vars(parts[0][0])))


def compose(view: View, layers: DepthLayers, floor: Array, farthest: float) -> Geometry:
    """`floor` is the ground's inverse depth, which nothing may lie under."""
    sky = sky_mask(view.picture, cv2.erode(layers.sky, disc(1)) > 0.55, view.above_horizon)
    solid: Array = np.where(sky, 1e-6, 1).astype(np.float32)
    *sums, weight = view.smoother.smooth(
        [layers.nearness * solid, layers.ground * solid, layers.moving * solid, solid],
        4,
    )
    things, ground, belief = (one / weight for one in sums)
    ground = smoothstep(0.4, 0.65, ground) * np.sign(floor)
    # Beside a mover, what is neither ground nor measured is more of it.
    unexplained = (
        (1 - ground) * smoothstep(0.5, 0.2, layers.confidence) * (floor > 0) * layers.confidence.any()
    )
    beside = cv2.dilate(belief, np.ones((21, 21), np.uint8))
    shaded = cv2.erode(shaded_ground(view.picture, ground), disc(1)) * np.sign(floor)
    ground = np.maximum(ground, shaded * smoothstep(0.1, 0.3, beside))
    moving = silhouettes(np.maximum(belief, 0.5 * unexplained * beside) * (1 - shaded)) & ~sky
    nearness = np.maximum(floor + np.maximum(things - floor, 0) * (1 - ground), 1 / farthest)
    speck = cv2.morphologyEx(ground, cv2.MORPH_BLACKHAT, np.ones((11, 11), np.uint8)) > 0.05
    confidence = np.where(moving | speck, 0, np.maximum(layers.confidence, 0.8 * ground**8))
    return Geometry(np.where(sky, np.inf, 1 / stood_up(nearness, moving, floor, view)), confidence, moving)
