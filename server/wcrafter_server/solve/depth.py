"""Every frame's geometry: layers found on keyframes, carried between them by optical flow, then composed."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from wcrafter_addon.core.arrays import Array, smoothstep
from wcrafter_addon.core.shot import Geometry

from .imaging import blur, colour_distance, disc, inside, matches, sample
from .lens import relative_pose
from .sky import sky_mask
from .views import Layers, View

SMALLEST_MOVER = 4e-4  # of the picture


def carried_layers(
    keys: Sequence[int], view_at: Callable[[int], View], layers_of: Callable[[View], Layers]
) -> Iterator[tuple[View, Layers]]:
    """For each frame in order. Three keyframes are held at a time."""
    steady = _steadied((view, layers_of(view)) for view in map(view_at, keys))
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


def _steadied(keyframes: Iterator[tuple[View, Layers]]) -> Iterator[tuple[View, Layers]]:
    """Each keyframe averaged with the steadied one before it and the one after."""
    before, present = None, next(keyframes, None)
    while present:
        after = next(keyframes, None)
        view, layers = present
        whole = np.ones_like(layers.nearness)
        parts = [(layers, Layers(layers.confidence + 0.15, whole, whole, whole, whole))]
        parts += [
            _carried(*other, view, layers.nearness, weight)
            for other, weight in ((before, 1.3), (after, 0.9))
            if other
        ]
        before, present = (view, _mean(parts)), after
        yield before


def _carried(source: View, layers: Layers, view: View, guess: Array, weight: float) -> tuple[Layers, Layers]:
    """The layers as `view` sees them, and their weights. What stands still goes by its depth, what moves by flow."""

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
        Layers(nearness, confidence, ground, sample(layers.moving, flowed), sky),
        Layers(still * (confidence + 0.15), still, still, trust(flowed), still),
    )


def _mean(parts: list[tuple[Layers, Layers]]) -> Layers:
    def mean(name: str) -> Array:
        pairs = [(vars(layers)[name], vars(weights)[name]) for layers, weights in parts]
        return sum(layer * weight for layer, weight in pairs) / sum(weight for _, weight in pairs)

    return Layers(*map(mean, vars(parts[0][0])))


def compose(view: View, layers: Layers, floor: Array, farthest: float) -> Geometry:
    """`floor` is the ground's inverse depth, which nothing may lie under."""
    sky = sky_mask(view.picture, cv2.erode(layers.sky, disc(1)) > 0.55, view.above_horizon)
    solid = ~sky + np.float32(1e-6)
    *sums, weight = view.smoother.smooth(
        [(layers.nearness - floor) * solid, layers.ground * solid, layers.moving * solid, solid],
        4,
    )
    rise, ground, moving = (one / weight for one in sums)
    ground = smoothstep(0.4, 0.65, ground) * (floor > 0)
    nearness = np.maximum(floor + np.maximum(rise, 0) * (1 - ground), 1 / farthest)
    moving = _silhouettes(moving > 0.4) & ~sky
    confidence = np.where(moving, 0, np.maximum(layers.confidence, 0.8 * ground))
    return Geometry(np.where(sky, np.inf, 1 / stood_up(nearness, moving, floor, view)), confidence, moving)


def _silhouettes(mask: Array) -> Array:
    """Without specks, and with their holes filled."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, disc(2))
    outlines = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    large = [outline for outline in outlines if cv2.contourArea(outline) > SMALLEST_MOVER * mask.size]
    return cv2.drawContours(np.zeros_like(closed), large, -1, 1, cv2.FILLED) > 0


def stood_up(nearness: Array, moving: Array, floor: Array, view: View) -> Array:
    """Moving things get the depth of the ground at their feet, and a rounded front."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(moving.astype(np.uint8))
    inset_px = blur(cv2.distanceTransform(moving.astype(np.uint8), cv2.DIST_L2, 3), 5)
    nearness = nearness.copy()
    for label in range(1, count):
        left, top, width, height, _ = boxes[label]
        box = np.s_[top : top + height, left : left + width]
        body, inset = labels[box] == label, inset_px[box]
        # Neighbours in one silhouette keep their own feet; an arm or an ear takes the nearest foot's.
        feet = maximum_filter1d((floor[box] * body).max(axis=0), height + 1, mode="nearest")
        feet = uniform_filter1d(feet, height // 2 + 1, mode="nearest")
        if not feet.min() > 0:
            feet = np.maximum(feet, np.median(nearness[box][body]))
        bulge_px = np.sqrt(np.maximum(inset * (2 * inset[body].max() - inset), 0))
        standing = feet * (1 + bulge_px / float(view.camera.intrinsics[0, 0]))
        nearness[box][body] = np.maximum(standing, floor[box])[body]
    return nearness
