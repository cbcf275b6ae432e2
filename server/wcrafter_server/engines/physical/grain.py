"""The footage's grain, put back wherever the weather has replaced or veiled it."""

import zlib

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size

from ...base.images import ease, mix, resize, size_of
from .noise import dice

_SIGMA_PX, _KERNEL_PX = 2.2, 9  # what is finer than this may be grain
_FOUND = 0.94  # the share of it that is: a codec leaves grain coarser than that, too
_TILE_PX = 8
# The percentiles of the tiles that hold grain and no texture: of the sky's, or without one of all.
_CALM_IN_SKY, _CALM_ELSEWHERE = 50, 6
_CALMEST_SKY, _UNEVENNESS = 12, 3.0  # a percentile, and how much rougher grain alone makes the median
_ENOUGH_SKY = (0.01, 0.05)  # of the picture
_ROUGHEST_TILE = 1.8  # over their deviation: a rougher tile is texture, and is turned down to theirs
_COARSEST = 0.015  # no deviation is taken to be more
_DEVIATIONS = 4.0  # what stands out further fades, and at twice this it is an edge
_BLACK, _ALL_SKY = 0.01, 0.99
_PATCH_PX, _CLUMPING_PX = 317, 0.6


def lost_grain(plate: Array, take: Array, lost: Array, sky: Array) -> Array:
    """What to add to `take`, which lacks the share `lost` of its grain. Both luminances are overwritten.

    It is the plate's own grain, frame for frame, so it has its size, its strength and its codec's rhythm.
    It is measured in square roots, where it is about as strong at every level.
    """
    tones = _roots(plate)
    finest = cv2.GaussianBlur(tones, (_KERNEL_PX, _KERNEL_PX), _SIGMA_PX)
    np.subtract(tones, finest, out=finest)
    by_tile, deviation, clipped = _deviations(finest, tones, sky)
    limit = _DEVIATIONS * deviation
    grain = np.clip(finest, -limit, limit, out=tones)
    cv2.addWeighted(grain, 2, np.clip(finest, -2 * limit, 2 * limit, out=finest), -1, 0, dst=grain)
    calmness = np.minimum(_ROUGHEST_TILE * deviation / (by_tile + 1e-9), 1)
    grain *= resize(calmness**2, size_of(grain))
    if clipped.any():
        grain += _made_up(size_of(grain), by_tile) * resize(clipped * np.float32(deviation), size_of(grain))
    grain *= _roots(take)
    grain *= 2 / _FOUND  # from a change of the root to one of the light
    grain *= lost
    return grain


def _made_up(size: Size, by_tile: Array) -> Array:
    """In deviations, for a clipped sky, which has no grain to give. It changes whenever the picture does."""
    white = dice(zlib.crc32(by_tile.tobytes())).standard_normal((_PATCH_PX, _PATCH_PX), np.float32)
    patch = cv2.GaussianBlur(white, (0, 0), _CLUMPING_PX)
    return np.tile(patch / patch.std(), [-(-side // _PATCH_PX) for side in size[::-1]])[: size[1], : size[0]]


def _roots(light: Array) -> Array:
    return np.sqrt(np.maximum(light, 0, out=light), out=light)


def _deviations(finest: Array, tones: Array, sky: Array) -> tuple[Array, float, Array]:
    """Each tile's, the grain's, and which tiles are clipped."""
    width, height = (max(1, side // _TILE_PX) for side in size_of(finest))
    whole = np.s_[: height * _TILE_PX : 2, : width * _TILE_PX]
    by_tile = np.sqrt(resize(np.square(finest[whole]), (width, height)))
    level = cv2.resize(tones, (width, height))
    clipped = np.abs(level - 1) < _BLACK
    live = (level > _BLACK) & ~clipped  # black bars have none either
    in_sky = live & (cv2.resize(sky, (width, height)) > _ALL_SKY)
    elsewhere, of_sky, calmest = (
        float(np.percentile(by_tile[chosen], share)) if chosen.any() else 0.0
        for chosen, share in ((live, _CALM_ELSEWHERE), (in_sky, _CALM_IN_SKY), (in_sky, _CALMEST_SKY))
    )
    of_sky = min(of_sky, _UNEVENNESS * calmest)  # most of a sky may be cloud, whose texture is no grain
    return by_tile, min(float(mix(elsewhere, of_sky, ease(*_ENOUGH_SKY, in_sky.mean()))), _COARSEST), clipped
