"""Where drops strike: the rings that they leave on standing water, and the flecks that they throw up."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mix, resize
from .cloud import air_light
from .noise import dice
from .scene import FLATTEST_DIP, Scene

_LIFE_S = 0.45
_CELL_M, _CELL_GROWTH, _WIDEST_VIEW_M = 0.12, 0.55, 30  # seen from 1 m; rings are larger in a wider view
_CELLS = 64  # the pattern repeats after this many
_GRIDS = ((1, 0), (0.73, 0.41))  # each one's scale and shift
_STRIDES = np.array([[0.7549], [0.5698], [0.618]])  # irrational steps, so that no cell repeats itself
_CENTRES, _RADII, _SPREADING, _CREST = (0.36, 0.64), (0.03, 0.29), 0.7, 0.055  # in cells, but for the power
_WAVE_NUMBER = 3.5
_RESOLVED, _FORESHORTENING = (0.17, 0.055), 0.7  # a pixel's span in cells, and a power of the dip
_FADING_IN = 0.1
_FLECKS, _FEW_ARE_BRIGHT = 5000, 3  # over the picture in the heaviest rain; and the power that makes it so
_FLECK_RADII = ((0.0007, 0.0006), (0.0016, 0.0013))  # far and near ones, across and down, of the picture
_CROWN_M, _LARGE_FROM_PX, _FAINTEST_FLECK = 0.025, (1.5, 5), 0.3
_SMEARED_AT_SPEED = 0.65
_FLECK_LIGHT, _FLECK_BY_NIGHT = 0.55, 1.5  # over the horizon's; and over that of the wet ground's shine


def _strike_rate(scene: Scene) -> float:
    weather = scene.weather
    shown = min(weather.density * weather.particle_opacity, 1) * weather.particles
    return weather.severity * (1 - weather.snow) * weather.splashes * shown


def ripples(scene: Scene) -> Array:
    """The water's tilt, about -1 to 1, at the fine size. Each cell of two grids has one ring at a time."""
    rate = _strike_rate(scene) * (1 - scene.layout.driving)  # they would strobe
    cell_m = _CELL_M * min(scene.layout.typical_m, _WIDEST_VIEW_M) ** _CELL_GROWTH
    span = scene.pixel_m / np.maximum(scene.dip, FLATTEST_DIP) ** _FORESHORTENING / cell_m
    tilt, resolved = np.zeros(scene.fine[::-1], np.float32), resize(smoothstep(*_RESOLVED, span), scene.fine)
    if rate == 0 or not resolved.any():
        return tilt
    near = np.s_[int(np.argmax(resolved.any(axis=1))) :]
    for grid, (scale, shift) in enumerate(_GRIDS):
        phase, *chances = dice(scene.seed, grid).random((len(_STRIDES) + 1, _CELLS**2))
        turn, age = np.divmod(scene.seconds / _LIFE_S + phase, 1)
        spot_x, spot_y, chance = (np.array(chances) + turn * _STRIDES) % 1
        heights = smoothstep(0, _FADING_IN, rate - chance) * (1 - age)
        rings = mix(*_CENTRES, spot_x), mix(*_CENTRES, spot_y), mix(*_RADII, age**_SPREADING), heights

        place = scene.fine_position[:, near] / (cell_m * scale) + shift
        cell = np.floor(place)
        place -= cell
        column, row = cell.astype(np.int32) & (_CELLS - 1)
        centre_x, centre_y, radius, height = np.array(rings, np.float32).take(row * _CELLS + column, axis=1)
        offset = (np.sqrt((place[0] - centre_x) ** 2 + (place[1] - centre_y) ** 2) - radius) / _CREST
        tilt[near] += height * np.maximum(1 - offset * offset / 2, 0) * np.cos(_WAVE_NUMBER * offset)
    return tilt * resolved


def splash(scene: Scene, picture: Array, wet: Array) -> None:
    """In place, adds flecks on `wet` ground. A splash is over within a frame, so each frame has its own."""
    if _strike_rate(scene) == 0 or not wet.any():
        return
    (width, height), count = scene.fine, round(_FLECKS * _strike_rate(scene) ** 2)
    x, y, strength = dice(scene.seed, scene.frame.number).random((count, 3)).T
    strikes = np.zeros((height, width), np.float32)
    strikes[(y * height).astype(int), (x * width).astype(int)] = strength**_FEW_ARE_BRIGHT
    far, near = (
        blur(strikes, *radii) * (2 * np.pi * radii[0] * radii[1] * max(width, height) ** 2)
        for radii in _FLECK_RADII
    )
    crown_px = resize(_CROWN_M / scene.pixel_m, scene.fine)
    flecks = mix(far * crown_px.clip(_FAINTEST_FLECK, 1), near / 2, smoothstep(*_LARGE_FROM_PX, crown_px))
    flecks = resize(flecks * (1 - _SMEARED_AT_SPEED * scene.layout.driving), scene.size) * wet
    if scene.light.night:
        picture *= 1 + flecks * (_FLECK_BY_NIGHT * scene.light.night)
    for plane, light in zip(picture, air_light(scene) * _FLECK_LIGHT, strict=True):
        cv2.scaleAdd(flecks, light.item(), plane, dst=plane)
