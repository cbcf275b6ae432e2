"""Where subjects touch the ground, at a few fixed frames a second."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.shot.subjects import USUAL_BREADTH_M, appearances

_STEP_S = 0.3  # about half a walker's stride


@dataclass(frozen=True)
class Footing:
    kind: str
    place: Array  # in the world
    distance_m: float
    metre: float  # in the shot's units, as the subject's own size has it: a solve's scale may be assumed


def step_frames(shot: Shot) -> int:
    return max(1, round(_STEP_S * shot.fps))


def footings(shot: Shot, number: int) -> dict[int, Footing]:
    """By subject. Past the shot's end, the last frame's."""
    known, number = _found_so_far(shot.identity), min(number, shot.frames[-1])
    if number not in known:
        known[number] = _find(shot, number)
    return known[number]


def _find(shot: Shot, number: int) -> dict[int, Footing]:
    classes = shot.classes(number)
    if classes is None or not classes.subjects:
        return {}
    lens, depth, found = shot.camera(number).resized((1, 1)), shot.geometry(number).depth, {}
    height, width = depth.shape
    for key, one in appearances(classes).items():
        # The ground's own depth, just below the outline, so that a mark lies where the snow is drawn.
        row, column = min(int(one.foot[1] * height) + 1, height - 1), int(one.foot[0] * width)
        distance_m = float(depth[row, column])
        stands = one.is_upright if one.kind == "person" else one.on_ground
        if stands and np.isfinite(distance_m):
            place = lens.rays(one.foot) @ lens.rotation * distance_m + lens.position
            breadth = one.breadth / lens.intrinsics[0, 0] * distance_m
            found[key] = Footing(one.kind, place, distance_m, float(breadth) / USUAL_BREADTH_M[one.kind])
    return found


@lru_cache(maxsize=4)
def _found_so_far(shot_identity: str) -> dict[int, dict[int, Footing]]:
    return {}
