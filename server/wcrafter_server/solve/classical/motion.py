"""Which pixels of a keyframe move, seen from a camera that travels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.camera import Camera

from ..imaging import blur, disc
from ..lens import triangulate
from .matching import Match, Texture
from .movers import among_like_colours
from .tracks import Tracks
from .views import View

DEEP_SHADE = 45  # of 255: under it, anything matches anything
LONG_GAPS = (-40, -15, 15, 40)  # frames


@dataclass(frozen=True)
class Motion:
    """Beliefs from 0 to 1."""

    off_floor: Array  # the ground does not explain the pixel
    firm: Array  # its depth is measured, and it stands still
    moving: Array
    floor_coloured: Array
    floor_tested: Array  # a long baseline saw where the ground would be


def find_motion(
    view: View, rounds: list[list[Match]], texture: Texture, floor: Array, confidence: Array, sunken: Array
) -> Motion:
    """`rounds` have growing baselines, each with the frames on either side."""
    # What is hidden from one side is seen from the other, so each round's better side counts.
    misfits = [np.min([match.floor_misfit for match in found], axis=0) for found in rounds]
    strays = [np.min([match.stray for match in found], axis=0) for found in rounds[:2]]
    off_floor = smoothstep(0.5, 1.1, _mean_of_finite(misfits[-2:], _mean_of_finite(misfits[:1], 0.5)))
    if len(rounds[0]) == 1:  # at a shot's ends there is no other side, so the rounds must agree
        off_floor = np.minimum(off_floor, smoothstep(0.2, 0.7, np.min(misfits, axis=0)))

    # Tracks are surer than flow, so they speak for the pixels around them.
    tracked = _mean_of_finite([match.tracked_stray for found in rounds[-2:] for match in found], -1.0)
    tracked = np.where(sunken, 2, cv2.dilate(tracked, disc(3)))
    by_flow = smoothstep(0.8, 2.0, _mean_of_finite(strays, 0.0))
    stray = np.where(tracked < 0, by_flow, smoothstep(0.9, 1.6, tracked))
    firm = confidence * (1 - stray) * (1 - cv2.dilate(sunken, disc(5)))

    # The ground that a thing uncovers looks changed too, but it has the ground's colours.
    unlike_floor, low = np.maximum(off_floor, (floor == 0) | (sunken > 0)), (floor > 0).astype(np.float32)
    floor_coloured = among_like_colours(view.picture, 1 - unlike_floor, low, cell_px=320) * low
    moves = stray * unlike_floor * smoothstep(0.93, 0.8, floor_coloured)
    moves = np.maximum(moves, cv2.dilate(sunken, disc(2)) * off_floor)

    # A bare patch that matches the ground may be the inside of a thing, so it has little say.
    say = moves + firm * texture.amount + 0.12 * (1 - unlike_floor) + 0.03
    say[tracked >= 0] *= 4
    alike, near = among_like_colours(view.picture, moves, say), view.smoother.spread(moves, say, 14)
    moving = smoothstep(0.12, 0.6, np.sqrt(np.maximum(alike * (alike + near) / 2, 0)))
    moving = view.smoother.smooth([moving * (1 - 0.7 * firm * texture.amount)], 5)[0]
    tested = np.isfinite(misfits[-2:]).all(axis=0) & (blur(view.picture[..., 1], 5) > DEEP_SHADE)
    return Motion(off_floor, firm, moving, floor_coloured, tested)


def sunken_tracks(view: View, cameras: Sequence[Camera], tracks: Tracks, floor: Array) -> Array:
    """Around tracks that a long baseline puts far under the ground: traffic too distant for flow."""
    sunken = np.zeros(floor.shape, np.uint8)
    for other in {min(max(view.index + gap, 0), len(cameras) - 1) for gap in LONG_GAPS}:
        here, there = tracks.pairs(view.index, other)
        at = here[:, ::-1].astype(int)
        nearness, reach_px, _ = triangulate(view.camera, cameras[other], here, there)
        level = floor[tuple(at.T)]
        sunken[tuple(at[(level > 0) & ((0.4 * level - nearness) * reach_px > 1.5)].T)] = 1
    return cv2.dilate(sunken, disc(3))


def _mean_of_finite(maps: list[Array], otherwise: Array | float) -> Array:
    finite = np.isfinite(maps)
    count = finite.sum(axis=0, dtype=np.float32)
    return np.where(
        count > 0, np.where(finite, np.minimum(maps, 4), 0).sum(axis=0) / np.maximum(count, 1), otherwise
    )
