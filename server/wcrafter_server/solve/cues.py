"""What a few of the pictures say of gravity, as directions in the solver's axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, resize_nearest
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES, Classes
from wcrafter_addon.core.shot.levelling import Cues, Lines, unit
from wcrafter_addon.core.shot.subjects import USUAL_BREADTH_M, USUAL_HEIGHT_M, Appearance, appearances

from ..base.images import size_of
from ..base.pictures import at_places
from .clip import Clip
from .horizon import Evidence, Marks, likeliest_level
from .sky import sky_in

PICTURES = 8
SHORTEST_SHARE = 0.03  # of the picture's mean side
MOST_PER_PICTURE = 300
_SAMPLED_SIDE_PX = 56
_SKYLINE_RADIANS = np.radians(2)  # how far over the horizon the lowest sky usually is
_PERSON_AS_EDGE = 0.4  # people lean, so one counts as an edge of this share of their height
_LEAST_LEVEL_SLANT = 0.25  # steeper edges are nearly all upright ones
_SHORE_PX = 4  # water this far under the sky is the sea's horizon
# How far down a subject the horizon usually crosses it, as a share of its height, and that kind's say.
_EYE_LEVELS = {"person": (0.12, 1.0), "vehicle": (0.035, 0.6)}
_EYE_LEVEL_SPREAD = (0.022, 0.085)  # of the picture's height, plus of the subject's
_PARTLY_SEEN = 0.45  # the say that is left to one that is not seen standing whole
_TOP_EDGE = 0.01  # of the picture's height
_SHARPEST, _ENOUGH_SLANT = 0.005, 0.33  # a recognised horizon's least error, of the height; of the width
_LIKELY, _HIDDEN_SAY = 0.6, 0.01  # the chance of either side in a column that has both; behind a subject

Mark = tuple[Array, float, float]  # a direction, its spread and its weight


@dataclass(frozen=True, eq=False)
class _Picture:
    pixels: Array
    camera: Camera
    sky: Array
    classes: Classes | None

    @cached_property
    def subjects(self) -> list[Appearance]:
        return list(appearances(self.classes).values()) if self.classes else []

    def directions(self, pixels: Array) -> Array:
        return unit(self.camera.rays(pixels) @ self.camera.rotation)

    def share(self, pixels: Array, *names: str) -> Array:
        assert self.classes
        return at_places(self.classes.surface(*names), pixels / self.camera.size)

    def is_subject(self, pixels: Array) -> Array:
        if not self.classes:
            return np.zeros(len(pixels), bool)
        return at_places(self.classes.subject_alpha, pixels / self.camera.size) > 0.5

    def is_solid(self, pixels: Array) -> Array:
        """Neither sky nor a subject."""
        return ~(at_places(self.sky, pixels / self.camera.size) | self.is_subject(pixels))


def gravity_cues(clip: Clip, cameras: Sequence[Camera]) -> Cues:
    pictures = [
        _Picture(
            clip.picture(at),
            cameras[at].resized(clip.size),
            sky_in(clip, at),
            clip.classes and clip.classes(at),
        )
        for at in np.unique(np.linspace(0, clip.count - 1, PICTURES).astype(int)).tolist()
    ]
    uprights, levels = zip(*map(_edges, pictures), strict=True)
    lines = _lines(pictures, uprights)
    directions, above, shown, below = map(np.concatenate, zip(*map(_samples, pictures), strict=True))
    sea = np.concatenate([one.directions(_sea_horizon(one)) for one in pictures])
    evidence = Evidence(
        lines,
        _lines(pictures, levels),
        directions,
        above,
        shown,
        below,
        _marks([_slant(one) for one in pictures]),
        _marks([_eye_levels(one) for one in pictures]),
        sea,
        len(sea) / len(pictures) / clip.size[0],
    )

    def is_ground(points: Array) -> Array:
        votes = np.zeros(len(points))
        for one in pictures:
            pixels, depths = one.camera.project(points)
            seen = (depths > 0) & ((pixels >= 0) & (pixels < clip.size)).all(axis=1)
            # A picture in which a point is near outweighs one in which something may hide it.
            votes[seen] += (
                (one.share(pixels[seen], *GROUND) - 0.5) * one.is_solid(pixels[seen]) / depths[seen] ** 2
            )
        return votes > 0

    seen = likeliest_level(evidence, [one.camera for one in pictures], bool(clip.classes))
    return Cues(lines, evidence.directions[evidence.below < 0], seen, is_ground if clip.classes else None)


def _edges(one: _Picture) -> tuple[Array, Array]:
    """Ends (n, 2, 2) of the straight edges that may be upright, and of those that may be level."""
    size = np.array(one.camera.size)
    found = cv2.createLineSegmentDetector().detect(cv2.cvtColor(one.pixels, cv2.COLOR_RGB2GRAY))[0]
    ends = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2) + 0.5
    length = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    # A frame's own border is straight and upright, whatever the camera does.
    inner = (np.abs(ends.mean(axis=1) - size / 2) < size / 2 - 4).all(axis=1)
    rows = np.flatnonzero(inner & (length > SHORTEST_SHARE * np.sqrt(size.prod())))
    ends = ends[rows[np.argsort(-length[rows])[:MOST_PER_PICTURE]]]
    if not one.classes:
        return ends, ends[:0]
    middles = ends.mean(axis=1)
    own = at_places(one.classes.subject_alpha, middles / size) < 0.1
    upright = own & (one.share(middles, *GROUND, "water", "rock", *SUBJECT_CLASSES) < 0.6)
    people = [
        np.array([each.foot, each.foot + (each.top - each.foot) * _PERSON_AS_EDGE]) * size
        for each in one.subjects
        if each.kind == "person" and each.is_upright
    ]
    level = own & one.is_solid(middles) & (one.share(middles, "paved", "structure") > 0.25)
    across, down = np.abs(ends[:, 1] - ends[:, 0]).T
    level &= across > _LEAST_LEVEL_SLANT * down
    return np.concatenate([ends[upright], np.reshape(people, (-1, 2, 2))]), ends[level]


def _lines(pictures: list[_Picture], all_ends: Sequence[Array]) -> Lines:
    rays = np.concatenate([one.directions(ends) for one, ends in zip(pictures, all_ends, strict=True)])
    lengths = np.linalg.norm(np.diff(np.concatenate(all_ends), axis=1)[:, 0], axis=1)
    return Lines(unit(np.cross(rays[:, 0], rays[:, 1])), unit(rays.sum(axis=1)), lengths, len(pictures))


def _marks(by_picture: list[list[Mark]]) -> Marks:
    rows = np.reshape([np.hstack(mark) for marks in by_picture for mark in marks], (-1, 5))
    return Marks(rows[:, :3], rows[:, 3], rows[:, 4] / len(by_picture))


def _eye_levels(one: _Picture) -> list[Mark]:
    marks, (width, height) = [], one.camera.size
    for each in one.subjects:
        if each.kind in _EYE_LEVELS and each.top[1] > _TOP_EDGE:
            (drop, say), tall = _EYE_LEVELS[each.kind], (each.foot[1] - each.top[1]) * height
            if not each.whole:
                tall = max(
                    tall, each.breadth * width * USUAL_HEIGHT_M[each.kind][0] / USUAL_BREADTH_M[each.kind]
                )
            direction = one.directions(each.top * one.camera.size + (0, drop * tall))
            spread = np.dot(_EYE_LEVEL_SPREAD, (height, tall)) / one.camera.intrinsics[1, 1]
            marks.append((direction, spread, say * (1 if each.is_upright else _PARTLY_SEEN)))
    return marks


def _slant(one: _Picture) -> list[Mark]:
    """A line through where each column passes the recognised horizon. The straighter that is, the surer."""
    if not one.classes:
        return []
    above, (width, height) = one.classes.hint("above_horizon"), one.camera.size
    doubt, hidden = above * (1 - above), resize_nearest(one.classes.subject_alpha, size_of(above))
    crossed = (above.max(axis=0) > _LIKELY) & (above.min(axis=0) < 1 - _LIKELY)
    if crossed.sum() < 3:
        return []
    shown = 1 - (doubt * hidden).sum(axis=0) / (doubt.sum(axis=0) + 1e-6)
    columns = ((np.arange(len(shown)) + 0.5) / len(shown) * width)[crossed]
    rows, spreads = above.mean(axis=0)[crossed] * height, (doubt.mean(axis=0)[crossed] + _SHARPEST) * height
    weights = says = (shown[crossed] ** 2 + _HIDDEN_SAY) / spreads
    for _ in range(6):
        line = np.polyfit(columns, rows, 1, w=np.sqrt(weights))
        misses = np.abs(np.polyval(line, columns) - rows)
        weights = says / (1 + (misses / spreads) ** 2)
    lever = np.sqrt(np.cov(columns, aweights=weights, ddof=0))
    left, right = one.directions(np.column_stack([(0, width), np.polyval(line, (0, width))]))
    spread = (_SHARPEST * height + np.average(misses, weights=says)) / lever
    return [(unit(right - left), spread, min(1, crossed.mean() / _ENOUGH_SLANT))]


def _samples(one: _Picture) -> tuple[Array, Array, Array, Array]:
    """A grid of directions, with what `Evidence` holds of each."""
    small = fit_within(one.camera.size, _SAMPLED_SIDE_PX)
    # Jittered, so that the horizon is placed more finely than the grid.
    grid = np.dstack(np.meshgrid(*map(np.arange, small))).reshape(-1, 2)
    places = (grid + np.random.default_rng(0).random(grid.shape)) / small
    pixels, sky = places * one.camera.size, at_places(one.sky, places)
    if not one.classes:
        above = np.full(len(places), 0.5)
        if sky.any():
            margin = _SKYLINE_RADIANS * one.camera.intrinsics[1, 1]
            above = 1.0 * (pixels[:, 1] < np.flatnonzero(one.sky.any(axis=1))[-1] + margin)
        return one.directions(pixels), above, np.ones(len(places), bool), -1.0 * sky
    flat = (one.share(pixels, "paved", "water") > 0.8) + 0.1 * (one.share(pixels, "soil") > 0.8)
    return (
        one.directions(pixels),
        at_places(one.classes.hint("above_horizon"), places),
        ~one.is_subject(pixels),
        flat * one.is_solid(pixels) - sky,
    )


def _sea_horizon(one: _Picture) -> Array:
    """In each column where water meets the sky, the place."""
    if not one.classes:
        return np.empty((0, 2))
    water = (resize_nearest(one.classes.surface("water"), one.camera.size) > 0.8) & ~one.sky
    rows, columns = np.nonzero((one.sky[:-1] & ~one.sky[1:])[: 1 - _SHORE_PX] & water[_SHORE_PX:])
    pixels = np.column_stack([columns + 0.5, rows + 1.0])
    return pixels[one.is_solid(pixels + (0, 1))]  # noqa: RUF005
