"""How far off the haze takes each surface to be. Haze would show every error of an inferred depth."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import GROUND

from ...base.images import blur, dot, fill, grow, mean_around, median, mix, shrink
from .recesses import WIDEST_MOUTH, row_of
from .scene import Scene

_TRUSTED = 0.4
_STEP_BLUR, _UNSURE, _CREST, _SLIT = 0.006, 0.012, 0.045, 0.035  # of the picture
_PATCH, _OFF_THE_LEVEL = 0.06, 0.3  # of the picture; and how far such patches are believed even so
_CREST_STEP, _SIDES = (2.0, 3.0), (0.25, 0.6)  # in log distance; and of the way from near to far
_AT_ALL_LIKE = (0, 0.4)  # a spot that mixes the two goes with the far side, or it would stay as a dark band
_BY_PLACE = 0.7  # how much it counts which side the depth had put a spot on
_MIXED, _ON_THE_LINE = 0.002, 0.3  # of the picture; and of the way from near to far
_BEHIND = (0.06, 0.003)  # of the picture, across and down
_TELLING = (0.04, 0.1)  # of the difference of their tones
_BEYOND_THE_BACK = 0.65  # the share of the log distance past the back of the scene that is believed


def hazed_distance_m(scene: Scene, distance_m: Array) -> Array:
    """At the coarse size."""
    believed_m = _believed_m(scene, distance_m) if scene.trust.min() < _TRUSTED else distance_m
    if (recesses := scene.recesses) is None:
        return believed_m
    # No daylight reaches the air in a recess, so its haze ends at the mouth. The view beyond is hazed.
    mouth_m = cv2.morphologyEx(believed_m, cv2.MORPH_OPEN, row_of(believed_m, WIDEST_MOUTH))
    hazed_m = believed_m * (mouth_m / believed_m) ** recesses.around
    return mix(hazed_m, np.maximum(distance_m, hazed_m), recesses.beyond)


def _believed_m(scene: Scene, distance_m: Array) -> Array:
    inferred = np.log(distance_m)
    if scene.coarse_subjects.any():  # carried behind them as nearness, the ground would bulge up there
        clear = np.maximum(grow(scene.coarse_subjects, _UNSURE) == 0, 1e-6, dtype=np.float32)
        level_with = mean_around(fill(inferred, clear), clear, *_BEHIND)  # so a crest runs on behind them
        inferred = mix(level_with, inferred, clear)
    # Touching things fade together: a small patch at a distance of its own is an error.
    level = scene.share(*GROUND, "water")
    inferred = mix(median(inferred, _PATCH), inferred, level)
    inferred = _stepped_at_crests(scene, blur(_without_slits(scene, inferred), _STEP_BLUR))
    inferred -= (1 - _BEYOND_THE_BACK) * np.maximum(inferred - float(np.log(scene.layout.far_m)), 0)
    believed = smoothstep(0, _TRUSTED, scene.trust) * mix(
        _OFF_THE_LEVEL, 1.0, np.maximum(level, smoothstep(_TRUSTED, 2 * _TRUSTED, scene.trust))
    )
    return mix(np.exp(inferred), distance_m, believed)


def _without_slits(scene: Scene, log_distance: Array) -> Array:
    """Ground that runs on past the foot of a wall would lie before it as a band of mist."""
    upright = np.ones((round(_SLIT * max(scene.coarse)) | 1, 1), np.uint8)
    with_sky = np.where(scene.coarse_sky > 0.5, np.inf, log_distance)
    return np.minimum(cv2.morphologyEx(with_sky, cv2.MORPH_OPEN, upright), log_distance)


def _stepped_at_crests(scene: Scene, log_distance: Array) -> Array:
    """Where something near hides far land, each spot goes with the side whose colour it has."""
    near, far = shrink(log_distance, _CREST), grow(log_distance, _CREST)
    crest = smoothstep(*_CREST_STEP, far - near)
    if not crest.any():
        return log_distance
    tones, seen = scene.coarse_tones, 1 - scene.coarse_sky - scene.coarse_subjects
    is_far = smoothstep(*_SIDES, (log_distance - near) / (far - near + 1e-6))
    sides = [shrink(side * seen, _UNSURE) * crest for side in (1 - is_far, is_far)]
    before, beyond = (mean_around(tones, side, _CREST) for side in sides)
    change = beyond - before
    contrast = dot(change, change)
    likeness = dot(tones - before, change) / (contrast + 1e-6)
    likeness = mean_around(likeness, shrink(seen, _MIXED), _MIXED) * seen
    likeness += _BY_PLACE * (blur(is_far, _UNSURE) - _ON_THE_LINE)
    crest *= smoothstep(*_TELLING, np.sqrt(contrast))
    crest *= 1 - mean_around(
        scene.share(*GROUND, "water"), sides[1], _CREST
    )  # level land recedes, and has no crest
    # Haze is fitted to the picture softly, so it overlaps a crest, unless that would lop trees.
    is_beyond = smoothstep(*_AT_ALL_LIKE, likeness)
    trees = mean_around(scene.share("foliage"), sides[0], _CREST)
    is_beyond = mix(grow(is_beyond, _STEP_BLUR), is_beyond, trees)
    return mix(log_distance, mix(near, far, is_beyond), blur(crest, _STEP_BLUR))
