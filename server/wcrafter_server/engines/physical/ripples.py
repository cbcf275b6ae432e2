"""The rings that drops leave on standing water."""

import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import ramp, resize
from .scene import Scene

_LIFE_S = 0.45
_CELLS = 64  # the pattern repeats after this many


def ripples(scene: Scene) -> Array:
    """The water's tilt, from about -1 to 1, at the fine size. Each cell of the ground has a ring at a time."""
    weather = scene.weather
    rate = (
        weather.severity
        * (1 - weather.snow)
        * weather.splashes
        * min(weather.density * weather.particle_opacity, 1)
        * weather.particles
    )
    cell_m = 0.13 * min(scene.layout.typical_m, 30) ** 0.55
    resolved = ramp(cell_m / 7, cell_m / 20, scene.pixel_m / np.maximum(-scene.directions[2], 0.01) ** 0.7)
    tilt = np.zeros(scene.fine[::-1], np.float32)
    if rate == 0 or not resolved.any():
        return tilt
    dice = np.random.default_rng(scene.seed % 2**32).random((2, 4, _CELLS**2))
    for layer, (phase, *chances) in enumerate(dice):
        turn, age = np.divmod(scene.seconds / _LIFE_S + phase, 1)
        spot_x, spot_y, chance = (np.array(chances) + turn * np.array([[0.7549], [0.5698], [0.618]])) % 1
        strength = ramp(0, 0.1, rate - chance) * (1 - age) ** 1.3
        rings = np.array(
            [0.36 + 0.28 * spot_x, 0.36 + 0.28 * spot_y, 0.03 + 0.28 * age**0.7, strength], np.float32
        )

        place = scene.fine_position / (cell_m * (1 - 0.27 * layer)) + 0.41 * layer
        cell = np.floor(place)
        place -= cell
        column, row = cell.astype(np.int32) & (_CELLS - 1)
        centre_x, centre_y, radius, height = rings.take(row * _CELLS + column, axis=1)
        offset = (np.sqrt((place[0] - centre_x) ** 2 + (place[1] - centre_y) ** 2) - radius) / 0.055
        tilt += height * np.maximum(1 - offset * offset / 2, 0) * np.cos(3.5 * offset)
    return tilt * resize(resolved, scene.fine)
