"""The rings that drops leave on standing water, and the flecks where they strike."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import resize
from .scene import Scene

_LIFE_S = 0.45
_CELLS = 64  # the pattern repeats after this many
_STRIDES = np.array([[0.7549], [0.5698], [0.618]])  # irrational steps, so that no cell repeats itself


def ripples(scene: Scene) -> tuple[Array, Array]:
    """The water's tilt (about -1 to 1) and the flecks (0 to 1), at the fine size.

    The ground is cut into cells, twice over, and each cell has one ring at a time.
    """
    weather = scene.weather
    shown = min(weather.density * weather.particle_opacity, 1) * weather.particles
    rate = (
        weather.severity * (1 - weather.snow) * weather.splashes * shown * (1 - scene.layout.driving)
    )  # would strobe
    cell_m = 0.12 * min(scene.layout.typical_m, 30) ** 0.55
    resolved = smoothstep(
        cell_m / 6, cell_m / 18, scene.pixel_m / np.maximum(-scene.directions[2], 0.01) ** 0.7
    )
    tilt, flecks = np.zeros((2, *scene.fine[::-1]), np.float32)
    if rate == 0 or not resolved.any():
        return tilt, flecks
    resolved = resize(resolved, scene.fine)
    near = np.s_[int(np.argmax(resolved.any(axis=1))) :]
    dice = np.random.default_rng(scene.seed % 2**32).random((2, 4, _CELLS**2))
    for layer, (phase, *chances) in enumerate(dice):
        turn, age = np.divmod(scene.seconds / _LIFE_S + phase, 1)
        spot_x, spot_y, chance = (np.array(chances) + turn * _STRIDES) % 1
        struck = smoothstep(0, 0.1, rate - chance)
        rings = (0.36 + 0.28 * spot_x, 0.36 + 0.28 * spot_y, 0.03 + 0.26 * age**0.7)
        table = np.array([*rings, struck * (1 - age), struck * smoothstep(0.3, 0.05, age)], np.float32)

        place = scene.fine_position[:, near] / (cell_m * (1 - 0.27 * layer)) + 0.41 * layer
        cell = np.floor(place)
        place -= cell
        column, row = cell.astype(np.int32) & (_CELLS - 1)
        centre_x, centre_y, radius, height, freshness = table.take(row * _CELLS + column, axis=1)
        distance = np.sqrt((place[0] - centre_x) ** 2 + (place[1] - centre_y) ** 2)
        offset = (distance - radius) / 0.055
        tilt[near] += height * np.maximum(1 - offset * offset / 2, 0) * np.cos(3.5 * offset)
        flecks[near] += freshness * smoothstep(0.05, 0.01, distance)
    return tilt * resolved, flecks * resolved
