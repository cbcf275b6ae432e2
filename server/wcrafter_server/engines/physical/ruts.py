"""A road in use: the tyre tracks of all the traffic that went before the shot began."""

from functools import lru_cache

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mix, resize, slopes
from .noise import dice
from .scene import Scene
from .surfaces import Surfaces

_ROAD_HEIGHT, _ROAD_SLOPE = (0.45, 0.25), 0.03  # a road keeps this near z = 0, in camera heights
_VERGE, _CLEAR_OF_IT = (0.02, 0.004), (0.6, 0.97)  # of the picture, across and down; of the paving there
_LANE_M, _LANES, _STRETCH_M = 3.3, 4, 300  # the pattern repeats beyond these
_TEXELS = (1024, 256)  # across and along
_PASSES = 52
_HALF_GAUGE_M, _HALF_TYRE_M, _TYRE_EDGE_M = (0.7, 0.85), (0.08, 0.13), 0.025
_OFF_CENTRE_M, _WANDER_M, _WAVES = 0.13, 0.15, (1, 2, 5)  # the last are in each stretch
_CHANGING_LANE, _SWERVE_M = 0.16, 1.5  # the share of the passes that do, and how far to either side
_WEAR, _FRESHNESS = 0.62, 1.5  # by the latest pass, and the power by which older ones have filled
_SHOULDER_M, _SHOULDER_HEIGHT = 0.06, 0.35  # of the snow that a tyre pushes aside
_DOUBT = (0.004, 0.022)  # metres of blur for each metre away, and aside
_FRAYED_M = 0.06
_GROOVE_M, _GROOVE_DEPTH = 0.045, 0.2
_BLURS_M = (0.05, 0.2, 0.8)  # the pattern is kept at these blurs too, for where a pixel spans more


def road_in_use(scene: Scene, surfaces: Surfaces) -> Array:
    """At the fine size, from 0 to 1."""
    height_m = np.abs(scene.eye[2] + scene.rays[2] / scene.nearness) - _ROAD_SLOPE / scene.nearness
    paved: Array = resize(surfaces.of("paved"), scene.coarse) * smoothstep(
        *_ROAD_HEIGHT, height_m / scene.eye_height_m
    )
    paved *= smoothstep(*_CLEAR_OF_IT, blur(paved, *_VERGE)) * (scene.layout.traffic * scene.weather.tracks)
    return resize(paved, scene.fine)


def ruts(scene: Scene, lumps: Array) -> Array:
    """At the fine size: how worn each spot is, from 0 where no wheel has been to 1. `lumps` fray them."""
    if not (has_lanes := scene.layout.road.has_lanes):
        return np.zeros_like(lumps)
    across, along = scene.road_position
    step_m = np.hypot(*slopes(resize(across, scene.coarse))) * (scene.coarse[0] / scene.fine[0])
    # Far from the lens, and far aside from its lane, the way that traffic went is less sure.
    step_m += _DOUBT[0] / scene.nearness + _DOUBT[1] * np.abs(resize(across, scene.coarse))
    x, y = (across + _FRAYED_M * lumps) * (_TEXELS[0] / _LANES / _LANE_M), along * (_TEXELS[1] / _STRETCH_M)
    for place, period in zip((x, y), _TEXELS, strict=True):
        place -= period * np.floor(place / period)
    levels = cv2.remap(_pattern(scene.seed), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    worn, *blurred = cv2.split(levels)
    for level, blur_m in zip(blurred, _BLURS_M, strict=True):
        worn = mix(worn, level, resize(smoothstep(blur_m / 2, 2 * blur_m, step_m), scene.fine))
    return worn * has_lanes


@lru_cache(maxsize=2)
def _pattern(seed: int) -> Array:
    """(along, across, blurs). The camera's vehicle starts in the middle of the lane at column 0."""
    chance, width_m = dice(seed), _LANES * _LANE_M
    across = np.arange(_TEXELS[0], dtype=np.float32) * (width_m / _TEXELS[0])
    along = np.arange(_TEXELS[1])[:, None] * (2 * np.pi / _TEXELS[1])
    worn = np.zeros(_TEXELS[::-1], np.float32)
    for turn in range(_PASSES):
        sways = chance.normal(0, _WANDER_M / np.array(_WAVES))
        sways[1] += _SWERVE_M * (chance.random() < _CHANGING_LANE)
        waves = np.sin(along * np.array(_WAVES) + chance.uniform(0, 2 * np.pi, len(_WAVES)))
        middle = turn % _LANES * _LANE_M + chance.normal(0, _OFF_CENTRE_M) + waves @ sways
        aside = across - middle[:, None].astype(np.float32)
        aside = np.abs(aside - width_m * np.rint(aside / width_m)) - float(chance.uniform(*_HALF_GAUGE_M))
        outside = np.abs(aside) - float(chance.uniform(*_HALF_TYRE_M))
        wear = _WEAR * mix(_SHOULDER_HEIGHT, 1.0, ((turn + 1) / _PASSES) ** _FRESHNESS).item()
        tread = 1 - _GROOVE_DEPTH * np.square(np.cos(aside * (np.pi / _GROOVE_M)))
        worn *= 1 - _SHOULDER_HEIGHT * smoothstep(_SHOULDER_M, 0, np.abs(outside - _SHOULDER_M / 2))
        worn += (1 - worn) * wear * tread * smoothstep(0, -_TYRE_EDGE_M, outside)
    ring = np.tile(worn, 3)
    blurred = [cv2.blur(ring, (round(2 * each / width_m * _TEXELS[0]) | 1, 1)) for each in _BLURS_M]
    return cv2.merge([worn, *(each[:, _TEXELS[0] : -_TEXELS[0]] for each in blurred)])
