"""How much a picture's brightness jumps between frames once the footage's own motion is taken out."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ..base.flow import inside, look_up, pixel_centres

FLICKER_SIDE_PX = 320  # the longest side that frames are measured at
_UNEXPLAINED_LEVELS = (
    12  # where the footage itself changes by more, the flow failed or something was uncovered
)
_LEAST_FOLLOWED = 0.65  # of the picture; less is a cut. Real clips in quick motion keep 0.77 or more


class Flicker(NamedTuple):
    """Mean change from frame to frame, in 8-bit levels. Read the take's against the footage's."""

    footage: float
    take: float


def flicker(pairs: Iterable[tuple[Array, Array]]) -> Flicker | None:
    """Takes consecutive (footage, take) frames as uint8 RGB. None where no two frames can be matched."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    tracker.setFinestScale(1)
    greys = ([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pair] for pair in pairs)
    changes = []
    for earlier, later in pairwise(greys):
        # The flow comes from the footage: falling particles would lead the take's astray.
        flow = tracker.calc(later[0], earlier[0], None)
        origins = flow + pixel_centres(flow.shape[:2])
        footage, take = (
            new - look_up(old.astype(np.float32), origins) for old, new in zip(earlier, later, strict=True)
        )
        followed = inside(origins) & (np.abs(footage) < _UNEXPLAINED_LEVELS)
        if followed.mean() > _LEAST_FOLLOWED:
            # Particles are meant to change, and are too thin to move a median.
            changes.append([np.abs(cv2.medianBlur(change, 5))[followed].mean() for change in (footage, take)])
    return Flicker(*np.mean(changes, axis=0).tolist()) if changes else None
