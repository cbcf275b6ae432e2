"""What feet and wheels do to snow: prints, tyre tracks, and the ruts of a road in use."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mix, resize, slopes
from .footing import Footing, footings, step_frames
from .noise import noise
from .scene import Scene
from .surfaces import Surfaces

_REMEMBERED_STEPS = 24  # by then the fall has filled a mark
_PRINT_M = {"person": (0.12, 0.06), "animal": (0.06, 0.05)}  # half its length and width
_HALF_GAUGE_M, _HALF_TYRE_M = 0.56, 0.1
_LEAD_IN_M = 5
_ROLLING_M = 0.25  # a step; a vehicle that seems to move less is parked
_LONGEST_STEP_M = 1.2  # what goes further between steps is riding or leaping
_NEAREST_M = 0.2
_SUBPIXEL_BITS = 4
_RING = np.exp(2j * np.pi * np.arange(10) / 10)
_RAGGED = (0.55, 1.1)
_ROAD_HEIGHT, _ROAD_SLOPE = (0.45, 0.25), 0.03  # a road keeps this near z = 0, in camera heights
_LANE_M = 3.3
# Streaks along the road: their width and length in metres, and their weight.
_STREAKS = ((1.1, 30, 0.3), (0.3, 14, 0.36), (0.1, 1.6, 0.3), (0.04, 0.5, 0.22))
_VERGE = 0.012  # of the picture: traffic keeps this far from the road's edge, where it throws up a bank


def marks(scene: Scene) -> Array:
    """At the fine size, from 0 to 1: where subjects have pressed the snow down so far."""
    canvas, camera = np.zeros(scene.fine[::-1], np.uint8), scene.frame.camera.resized(scene.fine)
    for outline, freshness in _outlines(scene):
        seen = camera.to_camera(outline)
        if seen[:, 2].min() > _NEAREST_M:
            corners = (camera.to_pixels(seen) - 0.5).clip(-1e4, 1e4) * 2**_SUBPIXEL_BITS
            cv2.fillPoly(canvas, [corners.astype(np.int32)], 255 * freshness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return blur(canvas * np.float32(scene.weather.tracks / 255), 0.001)


def _outlines(scene: Scene) -> Iterator[tuple[Array, float]]:
    """Oldest first, in the world, each with its freshness."""
    shot = scene.frame.passes.shot
    step = step_frames(shot)
    now = (scene.frame.number - shot.frames[0]) / step

    def seen(turn: int) -> dict[int, Footing]:
        return footings(shot, shot.frames[0] + turn * step) if turn >= 0 else {}

    for turn in range(max(int(now) - _REMEMBERED_STEPS, 0), int(now) + 1):
        freshness = float(np.clip(2 - 2 * (now - turn) / _REMEMBERED_STEPS, 0, 1))
        earlier, before, after, later = (seen(turn + offset) for offset in range(-1, 3))
        for key in sorted(before.keys() & after.keys()):
            start, end, progress = before[key], after[key], min(now - turn, 1)
            if start.kind == "vehicle":
                outlines = _tyre_tracks(earlier.get(key), start, end, later.get(key, end), progress)
            else:
                outlines = _footprint(start, end, progress)
            yield from ((outline, freshness) for outline in outlines)


def _axes(start: Footing, end: Footing) -> tuple[Array, Array]:
    """A metre along the way, and one across it."""
    x, y, _ = end.place - start.place + (0, 1e-9, 0)
    return tuple(np.array([[x, y, 0], [-y, x, 0]]) * (max(start.metre, end.metre) / np.hypot(x, y)))


def _travel_m(start: Footing, end: Footing) -> float:
    return float(np.linalg.norm((end.place - start.place)[:2])) / max(start.metre, end.metre)


def _footprint(start: Footing, end: Footing, progress: float) -> Iterator[Array]:
    if _travel_m(start, end) < _LONGEST_STEP_M:
        along, across = (
            np.array(_axes(start, end)) * np.array(_PRINT_M[start.kind])[:, None] * min(3 * progress, 1)
        )
        dice = np.random.default_rng(int(start.distance_m * 1e4))
        ring = _RING * dice.uniform(*_RAGGED, len(_RING))
        yield start.place + np.outer(ring.real, along) + np.outer(ring.imag, across)


def _tyre_tracks(
    earlier: Footing | None, start: Footing, end: Footing, later: Footing, progress: float
) -> Iterator[Array]:
    """Each end is square to the way through it, so that the stretches join."""
    if _travel_m(start, end) < _ROLLING_M:
        return
    (along, across), (_, next_across) = _axes(earlier or start, end), _axes(start, later)
    sections = [
        (start.place, across),
        (mix(start.place, end.place, progress), mix(across, next_across, progress)),
    ]
    if earlier is None:  # it came from somewhere
        sections.insert(0, (start.place - _LEAD_IN_M * along, across))
    for (first, first_across), (last, last_across) in pairwise(sections):
        for side in (-_HALF_GAUGE_M, _HALF_GAUGE_M):
            edges = side + _HALF_TYRE_M * np.array([-1, 1])
            yield np.concatenate(
                [first + np.outer(edges, first_across), last + np.outer(edges[::-1], last_across)]
            )


def road_in_use(scene: Scene, surfaces: Surfaces) -> Array:
    """At the fine size, from 0 to 1."""
    height_m = np.abs(scene.eye[2] + scene.rays[2] / scene.nearness) - _ROAD_SLOPE / scene.nearness
    level = smoothstep(*_ROAD_HEIGHT, height_m / max(float(scene.eye[2, 0, 0]), _NEAREST_M))
    paved = surfaces.of("paved") * resize(level, scene.fine)
    return (
        paved
        * smoothstep(0.55, 0.95, blur(paved, _VERGE, _VERGE / 4))
        * (scene.layout.traffic * scene.weather.tracks)
    )


def ruts(scene: Scene) -> Array:
    """At the fine size: how hard wheels have worn each spot, about 0 on average and from -2 to 2."""
    (x, y), (road_x, road_y) = scene.fine_position, scene.layout.road.tolist()
    start = scene.frame.passes.shot.cameras[0].position
    across = (x - float(start[0])) * road_y - (y - float(start[1])) * road_x
    along = x * road_x + y * road_y
    down, right = slopes(resize(across, scene.coarse))
    step_m = np.hypot(down, right) * (scene.coarse[0] / scene.fine[0])

    def resolved(width_m: float) -> Array:
        return resize(smoothstep(0.9, 0.25, step_m / width_m), scene.fine)

    streaks = [
        noise(across, along * (width / length), width, scene.seed, octave + 7) * (resolved(width) * weight)
        for octave, (width, length, weight) in enumerate(_STREAKS)
    ]
    # Wheels keep to two paths in each lane, and the camera's vehicle is taken to start in the middle of one.
    paths = -np.cos((across + 0.25 * streaks[0]) * (4 * np.pi / _LANE_M)) * resolved(_LANE_M / 4)
    return sum(streaks, 0.8 * paths)
