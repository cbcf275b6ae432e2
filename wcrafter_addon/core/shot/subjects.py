"""Where each subject stands: at its feet or, where those are not seen, as far off as its size says."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..base.arrays import Array, resize_nearest
from .camera import Camera
from .classes import GROUND, Classes
from .geometry import Geometry
from .planes import Plane

# An outline's area over its longer extent. Unlike a height, it holds when half the subject is out of frame.
USUAL_BREADTH_M = {"person": 0.31, "vehicle": 1.3, "animal": 0.3}
# The usual height, and the spread of its logarithm. Vehicles include lorries and bicycles.
USUAL_HEIGHT_M = {"person": (1.68, 0.12), "vehicle": (1.55, 0.22)}
_CAR_WIDTH_M, _CAR_WIDTH_SPREAD = 1.7, 0.25
_STEEP = 0.6  # the sine of the dip from which a subject shows its top more than its side
_UPRIGHT_PERSON = 2.0  # height over width
_HORIZON_ERROR = 0.02  # radians
_LEAST_DIP = 0.01  # radians: feet nearer the horizon give no distance
_LONGEST_LEAP_S, _STEADYING_S = 0.8, 0.12
_EDGE_PX = 3
_BELOW_FEET = 0.015  # of the picture's height: where the ground is looked for


@dataclass(frozen=True, eq=False)
class Subject:
    """A person, animal or vehicle at one frame of a shot."""

    id: int
    kind: str
    matte: Array
    distance_m: float  # as depth is, along the camera's axis
    foot: Array | None  # where in the world it touches the ground, if that is seen


@dataclass(frozen=True, eq=False)
class Appearance:
    """A subject in one frame. Lengths and places are in shares of the picture's width and height."""

    kind: str
    foot: Array  # the middle of its lowest part
    top: Array
    breadth: float  # of the picture's width
    tallness: float  # height over width
    on_ground: bool  # its feet are in the picture, with ground or water under them
    whole: bool  # no edge of the picture cuts it

    @property
    def is_upright(self) -> bool:
        """Seen whole, on the ground and, for a person, standing."""
        return self.whole and self.on_ground and (self.kind != "person" or self.tallness > _UPRIGHT_PERSON)


Appearances = dict[int, Appearance]  # by subject


def appearances(classes: Classes) -> Appearances:
    width, height = classes.size
    solid = np.flatnonzero(classes.stored["subject_alpha"] > 127)
    slots, flat, found = classes.stored["subject_slots"].ravel()[solid], classes.surface(*GROUND, "water"), {}
    for slot, (number, kind) in enumerate(classes.subjects, 1):
        rows, columns = np.divmod(solid[slots == slot], width)
        if not len(rows):
            continue
        tall, wide = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
        low, high = rows >= rows[-1] - tall // 20, rows <= rows[0] + tall // 20
        foot = np.array([(columns[low].mean() + 0.5) / width, (rows[-1] + 1) / height])
        under = int(min(foot[1] + _BELOW_FEET, 0.999) * len(flat)), int(foot[0] * flat.shape[1])
        has_feet = bool(rows[-1] < height - _EDGE_PX)
        found[number] = Appearance(
            kind,
            foot,
            top=np.array([(columns[high].mean() + 0.5) / width, rows[0] / height]),
            breadth=len(rows) / max(tall, wide) / width,
            tallness=tall / wide,
            on_ground=has_feet and bool(flat[under] > 0.3),
            whole=has_feet and min(rows[0], columns.min(), width - 1 - columns.max()) >= _EDGE_PX,
        )
    return found


def subjects_in(classes: Classes, geometry: Geometry, camera: Camera) -> list[Subject]:
    subjects, depth, lens = [], resize_nearest(geometry.depth, classes.size), camera.resized((1, 1))
    for number, one in appearances(classes).items():
        matte = classes.subject_matte(number)
        distance_m = float(np.percentile(depth[matte > 0.5], 40, method="nearest"))
        foot = lens.rays(one.foot) @ lens.rotation * distance_m + lens.position
        subjects.append(Subject(number, one.kind, matte, distance_m, foot if one.on_ground else None))
    return subjects


def subject_nearness(
    frames: Sequence[Appearances],
    cameras: Sequence[Camera],
    ground_nearness: Callable[[int, Array], float],
    metres_per_unit: float,
    fps: float,
) -> list[dict[int, float]]:
    """For each frame, each subject's inverse z-depth. `ground_nearness` takes a frame's index and a foot."""
    placed: list[dict[int, float]] = [{} for _ in frames]
    for number, seen in _by_subject(frames).items():
        sizes = np.array(
            [one.breadth / cameras[index].resized((1, 1)).intrinsics[0, 0] for index, one in seen]
        )
        floors = np.array([ground_nearness(index, one.foot) for index, one in seen])
        stands = np.array([one.on_ground for _, one in seen]) & (floors > 0)
        whole = stands & [one.whole for _, one in seen]
        usual = metres_per_unit / USUAL_BREADTH_M[seen[0][1].kind]
        # Where it was seen standing, it shows its own size. Feet at the horizon must not make a giant of it.
        own = np.median(floors[whole] / sizes[whole]) if whole.any() else usual
        by_size = sizes * np.clip(own, usual / 3, None)
        nearness = np.where(stands, np.maximum(floors, sizes * usual / 3), np.maximum(by_size, floors))
        for (index, _), value in zip(seen, np.exp(_steadied(np.log(nearness), fps)), strict=True):
            placed[index][number] = float(value)
    return placed


def camera_heights_m(
    frames: Sequence[Appearances], cameras: Sequence[Camera], grounds: Sequence[Plane]
) -> list[tuple[float, float]]:
    """What each standing person and vehicle says of the first camera's height, with the spread of its log."""
    said = []
    for seen in _by_subject(frames).values():
        kind, first_height = seen[0][1].kind, float(grounds[0].height(cameras[0].position))
        views = [
            (one, cameras[index].resized((1, 1)), grounds[index]) for index, one in seen if one.is_upright
        ]
        heights = [measure for view in views if (measure := _height_and_dip(*view))]
        if heights and kind in USUAL_HEIGHT_M:
            (height, dip), (usual_m, spread) = np.median(heights, axis=0), USUAL_HEIGHT_M[kind]
            said.append((usual_m / height * first_height, float(np.hypot(spread, _HORIZON_ERROR / dip))))
        elif kind == "vehicle" and (
            breadths := [breadth for view in views if (breadth := _breadth_from_above(*view))]
        ):
            said.append((_CAR_WIDTH_M / np.median(breadths) * first_height, _CAR_WIDTH_SPREAD))
    return said


def _height_and_dip(one: Appearance, camera: Camera, ground: Plane) -> tuple[float, float] | None:
    """Its height in the solver's units, and how far below the horizon its feet are."""
    rays = camera.rays(np.array([one.foot, one.top])) @ camera.rotation
    rises = rays @ ground.normal
    foot, top = rises / np.sqrt(np.maximum((rays**2).sum(axis=1) - rises**2, 1e-9))
    # From steeply above, an outline's top is its far side and not its head.
    if not -_STEEP < foot / np.hypot(1, foot) < -_LEAST_DIP or top <= foot:
        return None
    return float(ground.height(camera.position) * (1 - top / foot)), float(-foot)


def _breadth_from_above(one: Appearance, camera: Camera, ground: Plane) -> float | None:
    ray = camera.rays((one.foot + one.top) / 2) @ camera.rotation
    if ray @ ground.normal > -_STEEP * np.linalg.norm(ray):
        return None
    return float(
        one.breadth / camera.intrinsics[0, 0] * ground.height(camera.position) / -(ray @ ground.normal)
    )


def _by_subject(frames: Iterable[Appearances]) -> dict[int, list[tuple[int, Appearance]]]:
    seen = defaultdict(list)
    for index, frame in enumerate(frames):
        for number, one in frame.items():
            seen[number].append((index, one))
    return seen


def _steadied(log_nearness: Array, fps: float) -> Array:
    """Feet that leave the ground seem farther off, so brief dips are bridged before smoothing."""

    def windows(values: Array, reach: int) -> Array:
        return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)

    leap, reach = max(1, round(_LONGEST_LEAP_S * fps / 2)), max(1, round(2 * _STEADYING_S * fps))
    padded = np.pad(np.median(windows(log_nearness, 1), axis=1), leap, mode="edge")
    bridged = windows(windows(padded, leap).max(axis=1), leap).min(axis=1)[leap:-leap]
    weights = np.hanning(2 * reach + 3)[1:-1]
    return windows(bridged, reach) @ weights / weights.sum()
