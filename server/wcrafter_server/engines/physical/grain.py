"""The footage's grain, put back wherever the weather has replaced or veiled it."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import ease, mix, resize, size_of

_SIGMA_PX = 1.2  # what is finer than this may be grain
_TILE_PX = 8
# The percentiles of the tiles that hold grain and no texture: of the sky's, or without one of all.
_CALM_IN_SKY, _CALM_ELSEWHERE = 45, 6
_ENOUGH_SKY = (0.01, 0.05)  # of the picture
_ROUGHEST_TILE = 1.7  # over their deviation: a rougher tile is texture, and is turned down to theirs
_COARSEST = 0.015  # no deviation is taken to be more
_DEVIATIONS = 4.0  # what stands out further fades, and at twice this it is an edge
_BLACK = 0.01


def lost_grain(plate: Array, take: Array, lost: Array, sky: Array) -> Array:
    """What to add to `take`, which lacks the share `lost` of its grain. Both luminances are overwritten.

    It is the plate's own grain, frame for frame, so it has its size, its strength and its codec's rhythm.
    It is measured in square roots, where it is about as strong at every level.
    """
    tones = _roots(plate)
    finest = cv2.GaussianBlur(tones, (7, 7), _SIGMA_PX)
    np.subtract(tones, finest, out=finest)
    by_tile, deviation = _deviations(finest, tones, sky)
    limit = _DEVIATIONS * deviation
    grain = np.clip(finest, -limit, limit, out=tones)
    cv2.addWeighted(grain, 4, np.clip(finest, -2 * limit, 2 * limit, out=finest), -2, 0, dst=grain)
    calmness = np.minimum(_ROUGHEST_TILE * deviation / (by_tile + 1e-9), 1)
    grain *= resize(calmness**2, size_of(grain))
    grain *= _roots(take)
    grain *= lost
    return grain


def _roots(light: Array) -> Array:
    return np.sqrt(np.maximum(light, 0, out=light), out=light)


def _deviations(finest: Array, tones: Array, sky: Array) -> tuple[Array, float]:
    """Each tile's, and the grain's."""
    width, height = (max(1, side // _TILE_PX) for side in size_of(finest))
    whole = np.s_[: height * _TILE_PX : 2, : width * _TILE_PX]
    by_tile = np.sqrt(resize(np.square(finest[whole]), (width, height)))
    level = cv2.resize(tones, (width, height))
    live = (level > _BLACK) & (np.abs(level - 1) > _BLACK)  # black bars and clipped whites have none
    in_sky = live & (cv2.resize(sky, (width, height)) > 0.99)
    elsewhere, of_sky = (
        float(np.percentile(by_tile[chosen], share)) if chosen.any() else 0.0
        for chosen, share in ((live, _CALM_ELSEWHERE), (in_sky, _CALM_IN_SKY))
    )
    return by_tile, min(float(mix(elsewhere, of_sky, ease(*_ENOUGH_SKY, in_sky.mean()))), _COARSEST)
