"""What feet and wheels do to snow: the prints and tyre tracks of the shot's own subjects."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, product

import cv2
import numpy as np
from scipy.interpolate import BSpline

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot import Shot

from ...base.images import blur, mix
from .footing import Footing, footings, step_frames
from .noise import dice
from .scene import Scene

_REMEMBERED_STEPS = 24  # by then the fall has filled a mark; it begins to at half that
_PRINT_M = {"person": (0.13, 0.06, 0.6), "animal": (0.045, 0.04, 0.17)}  # half its length and width; a pace
_STRADDLE_M = 0.05
_PRESSING = 0.33  # the share of a pace in which a print is made
_HALF_GAUGE_M = 0.56
_TREAD = (
    (0.12, 0.55),
    (0.075, 0.95),
    (0.045, 0.6),
    (0.014, 0.95),
)  # bands: half their width in metres, and depth
_SIZING_STEPS, _WHOLE_IN_VIEW = 8, 75  # a vehicle that the frame cuts looks small, hence a percentile
_CURVE_PIECES, _KNOTS = 4, np.arange(-3, 5)  # to a step; and those of a cubic that spans one
_LEAD_IN_M, _LEAD_IN_PIECES, _LEAD_OUT_M = 12, 8, 2
_ROLLING_M = 0.25  # a step; a vehicle that seems to move less is parked
_LONGEST_STEP_M = 1.2  # what goes further between steps is riding or leaping
_NEAREST_M, _FURTHEST_PX, _SUBPIXEL_BITS = 0.2, 1e4, 4
_SOFTNESS = 0.0014  # of the picture
_ANGLES = 2 * np.pi * np.arange(10) / 10
_RING, _RAGGED = np.cos(_ANGLES) + 1j * np.sin(_ANGLES), (0.7, 1.1)

Mark = tuple[Array, float]  # an outline in the world, and its depth from 0 to 1


def marks(scene: Scene) -> Array:
    """At the fine size, from 0 to 1: where subjects have pressed the snow down so far."""
    canvas, camera = np.zeros(scene.fine[::-1], np.uint8), scene.frame.camera.resized(scene.fine)
    if not (made := list(_made_so_far(scene))):
        return canvas.astype(np.float32)
    seen = camera.to_camera(np.concatenate([outline for outline, _ in made]))
    starts = np.cumsum([0, *(len(outline) for outline, _ in made[:-1])])
    is_ahead = np.minimum.reduceat(seen[:, 2], starts) > _NEAREST_M
    seen[:, 2] = np.maximum(seen[:, 2], _NEAREST_M)
    pixels = (camera.to_pixels(seen) - 0.5).clip(-_FURTHEST_PX, _FURTHEST_PX) * 2**_SUBPIXEL_BITS
    for corners, (_, depth) in compress(
        zip(np.split(pixels.astype(np.int32), starts[1:]), made, strict=True), is_ahead
    ):
        cv2.fillPoly(canvas, [corners], 255 * depth, cv2.LINE_AA, _SUBPIXEL_BITS)
    return blur(canvas * np.float32(scene.weather.tracks / 255), _SOFTNESS)


def _made_so_far(scene: Scene) -> Iterator[Mark]:
    """Oldest first."""
    shot = scene.frame.passes.shot
    now, finished = (scene.frame.number - shot.frames[0]) / step_frames(shot), _finished_steps(shot.identity)
    for turn in range(max(int(now) - _REMEMBERED_STEPS, 0), int(now)):
        if turn not in finished:
            finished[turn] = list(_made_in_step(shot, turn, 1))
        freshness = float(np.clip(2 - 2 * (now - turn) / _REMEMBERED_STEPS, 0, 1))
        yield from ((outline, depth * freshness) for outline, depth in finished[turn])
    yield from _made_in_step(shot, int(now), now % 1)


@lru_cache(maxsize=2)
def _finished_steps(shot_identity: str) -> dict[int, list[Mark]]:
    return {}


def _made_in_step(shot: Shot, turn: int, progress: float) -> Iterator[Mark]:
    def seen(offset: int) -> dict[int, Footing]:
        number = shot.frames[0] + (turn + offset) * step_frames(shot)
        return footings(shot, number) if number >= shot.frames[0] else {}

    for key in sorted(seen(0).keys() & seen(1).keys()):
        start, end = seen(0)[key], seen(1)[key]
        if start.kind == "vehicle":
            around = [seen(offset).get(key) for offset in range(-_SIZING_STEPS, _SIZING_STEPS + 1)]
            metre = float(np.percentile([each.metre for each in around if each], _WHOLE_IN_VIEW))
            yield from _tyre_tracks(seen(-1).get(key), start, end, seen(2).get(key), progress, metre)
        else:
            yield from _footprints(start, end, progress, key, turn)


def _sideways(along: Array) -> Array:
    """Level, to the left of these (..., 3) directions, and of unit length."""
    across = np.cross((0, 0, 1), along)
    return across / (np.linalg.norm(across, axis=-1, keepdims=True) + 1e-12)


def _travel_m(start: Footing, end: Footing) -> float:
    return float(np.linalg.norm((end.place - start.place)[:2])) / max(start.metre, end.metre)


def _footprints(start: Footing, end: Footing, progress: float, key: int, turn: int) -> Iterator[Mark]:
    """Left and right in turn, a pace apart."""
    if (travel_m := _travel_m(start, end)) >= _LONGEST_STEP_M:
        return
    (length_m, width_m, pace_m), chance = _PRINT_M[start.kind], dice(key, turn)
    across, count = _sideways(end.place - start.place) * start.metre, max(round(travel_m / pace_m), 1)
    for pace in range(min(int(progress * count) + 1, count)):
        ring = _RING * chance.uniform(*_RAGGED, len(_RING)) * min((progress * count - pace) / _PRESSING, 1)
        aside = ring.imag * width_m + _STRADDLE_M * (-1) ** (turn * count + pace)
        outline = np.outer(ring.real * length_m, np.cross(across, (0, 0, 1))) + np.outer(aside, across)
        yield mix(start.place, end.place, pace / count) + outline, 1


def _tyre_tracks(
    earlier: Footing | None,
    start: Footing,
    end: Footing,
    later: Footing | None,
    progress: float,
    metre: float,
) -> Iterator[Mark]:
    """A stretch of a B-spline, which passes near the footings without the kinks of their errors."""
    beside = [_travel_m(one, other) for one, other in ((earlier, start), (end, later)) if one and other]
    if (
        min(_travel_m(start, end), max(beside, default=0)) < _ROLLING_M
    ):  # a lone jump is an error of its outline
        return
    before = earlier.place if earlier else 2 * start.place - end.place
    after = later.place if later else 2 * end.place - start.place
    curve = BSpline(_KNOTS, [before, start.place, end.place, after], 3)
    times = np.linspace(0, progress, _CURVE_PIECES + 1)
    places, across = curve(times), _sideways(curve(times, 1)) * metre
    if earlier is None:  # it came from somewhere, by a way that is less and less sure
        back = np.cross(across[0], (0, 0, 1)) * (-_LEAD_IN_M / _LEAD_IN_PIECES)
        for piece in reversed(range(_LEAD_IN_PIECES)):
            ends = places[0] + np.outer((piece, piece + 1), back)
            yield from _treads(ends, across[:1], 1 - (piece / _LEAD_IN_PIECES) ** 2)
    if later is None:  # and it goes on out of sight
        places = np.vstack([places, places[-1] + _LEAD_OUT_M * progress * np.cross(across[-1], (0, 0, 1))])
        across = np.vstack([across, across[-1]])
    yield from _treads(places, across, 1)


def _treads(places: Array, across: Array, freshness: float) -> Iterator[Mark]:
    for side, (half_m, depth) in product((-_HALF_GAUGE_M, _HALF_GAUGE_M), _TREAD):
        left, right = (places + across * (side + aside_m) for aside_m in (-half_m, half_m))
        yield np.vstack([left, right[::-1]]), depth * freshness
