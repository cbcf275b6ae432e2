"""A travelling solve against evidence that it did not fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import Level

from .travelling import Sparse, Travel

_MOST_HELD_BACK_ERROR = 1.6  # times the error of the tracks that were fitted
_SLIGHT_PX = 0.3
_MOST_HEIGHT_RATIO = 1.35
_FEWEST_GROUND_POINTS = 12
_NEAR_HEIGHTS = 10  # camera heights: farther ground says little of the ground under the camera
_STRETCHES = 5


@dataclass(frozen=True)
class Checks:
    findings: dict[str, Any]
    warnings: list[str]


def checked(travel: Travel, sparse: Sparse, level: Level) -> Checks:
    findings = {"held_back_error_px": round(travel.held_back_px, 2)}
    doubts = []
    if travel.held_back_px > max(_SLIGHT_PX, _MOST_HELD_BACK_ERROR * travel.error_px):
        doubts.append(f"tracks that it was not fitted to miss it by {travel.held_back_px:.1f} px")
    heights = _heights_over_ground(travel.cameras, sparse, level)
    if len(heights) > 1:
        findings["height_ratio"] = ratio = round(float(heights.max() / heights.min()), 2)
        if ratio > _MOST_HEIGHT_RATIO:
            doubts.append(
                f"it has the camera {ratio:.1f} times as high over the ground at one place as at another"
            )
    return Checks(findings, [Message.coded("path_unsure", doubt=" and ".join(doubts))] if doubts else [])


def _heights_over_ground(cameras: list[Camera], sparse: Sparse, level: Level) -> Array:
    """One for each stretch of the path. A solve whose scale drifts sinks or lifts its camera."""
    heights = []
    for frames in np.array_split(np.arange(len(cameras)), _STRETCHES) if level.ground else ():
        if sparse.on_ground is None or not len(frames):
            continue
        camera = cameras[frames[len(frames) // 2]]
        # Up as the camera has it, since a road climbs and a solve may bend.
        up = camera.rotation.T @ np.mean([each.rotation @ level.up for each in cameras], axis=0)
        drops = (
            camera.position
            - sparse.points[sparse.on_ground & (np.abs(sparse.frames - frames.mean()) <= len(frames))]
        )
        below = drops @ up / np.linalg.norm(up)
        near = below * _NEAR_HEIGHTS > np.linalg.norm(drops, axis=1)
        if near.sum() >= _FEWEST_GROUND_POINTS:
            heights.append(np.median(below[near]))
    return np.array(heights)
