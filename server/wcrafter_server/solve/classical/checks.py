"""A travelling solve against evidence that it did not fit."""

from dataclasses import dataclass
from typing import Any

from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.shot.levelling import NOWHERE, Level

from .ground import heights_over_ground
from .travelling import Sparse, Travel

_MOST_HELD_BACK_ERROR = 1.6  # times the error of the tracks that were fitted
_SLIGHT_PX = 0.3
_MOST_HEIGHT_RATIO = 1.35


@dataclass(frozen=True)
class Checks:
    findings: dict[str, Any]
    warnings: list[str]


def checked(travel: Travel, sparse: Sparse, level: Level) -> Checks:
    findings = {"held_back_error_px": round(travel.held_back_px, 2)}
    doubts = []
    if travel.held_back_px > max(_SLIGHT_PX, _MOST_HELD_BACK_ERROR * travel.error_px):
        doubts.append(f"tracks that it was not fitted to miss it by {travel.held_back_px:.1f} px")
    heights = heights_over_ground(travel.cameras, sparse, level.ground)[1] if level.ground else NOWHERE
    if len(heights) > 1:
        findings["height_ratio"] = ratio = round(float(heights.max() / heights.min()), 2)
        if ratio > _MOST_HEIGHT_RATIO:
            doubts.append(
                f"it has the camera {ratio:.1f} times as high over the ground at one place as at another"
            )
    return Checks(findings, [Message.coded("path_unsure", doubt=" and ".join(doubts))] if doubts else [])
