"""How the air varies: banks of haze, curtains of rain and wisps of fog, all carried by the wind."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from ...base.images import ease, mix, resize
from .noise import NoiseUse, curled_noise, noise
from .scene import Scene

_BANKS_PX, _BANK_OVER_TYPICAL, _LEAST_BANK_M, _BANKS_DEEP = 120, 1.2, 5, 4
_ALONG_THE_RAY, _BANK_SHEAR, _BANK_CONTRAST = (0.3, 0.6, 0.9), (0.4, 0.9), (0.07, 0.19)  # calm, and gusty
_IN_FOG = 0.05  # added to that
_CURTAIN_RADIANS, _CURTAIN_LEAN, _CURTAIN_CONTRAST, _CURTAINS_FROM = 0.12, (0.15, 0.08), 0.24, 0.5
# From billows down to shreds: each one's size, its weight and how far it curls the next, in reaches.
_WISPS = ((0.5, 0.5, 0.07), (0.19, 0.26, 0.025), (0.07, 0.11, 0))
_WISP_REACH, _LEAST_REACH_M = 0.7, 2.5  # the first is of the typical distance
_WISP_LENGTH, _WISP_RISE = 1.2, (0.5, 1.5)  # they are drawn out, and lie in layers
_DEEP_VIEW = (2, 5)  # of far over near
_IN_A_DEEP_VIEW = 0.45  # there distance shows the fog, and strong wisps would be smoke
_WISPS_PX = 240


def _air_at(
    scene: Scene, start_m: Array, reach: Array | float, lean: tuple[float, float], size: float, pattern: int
) -> Array:
    """In deviations: the air that the wind has carried to `reach` along each ray. Lengths are in banks."""
    directions = resize(scene.directions, fit_within(scene.coarse, _BANKS_PX))
    origin = (start_m - scene.wind_travel_m) / _bank_m(scene)
    x, y, z = origin.astype(np.float32)[:, None, None] + directions * reach
    return noise(x + lean[0] * z, y + lean[1] * z, size, scene.seed, pattern)


def _bank_m(scene: Scene) -> float:
    return max(_BANK_OVER_TYPICAL * scene.layout.typical_m, _LEAST_BANK_M)


def banks(scene: Scene, distance_m: Array) -> Array:
    """The log of the air's thickness, from a few points on each ray."""
    reach = np.minimum(resize(distance_m, fit_within(scene.coarse, _BANKS_PX)) / _bank_m(scene), _BANKS_DEEP)
    along = enumerate(_ALONG_THE_RAY, NoiseUse.BANKS)
    along_the_ray = [
        _air_at(scene, scene.camera.position, reach * share, _BANK_SHEAR, 1, pattern)
        for pattern, share in along
    ]
    return np.sum(along_the_ray, axis=0) * (
        float(mix(*_BANK_CONTRAST, scene.weather.gusts)) + _IN_FOG * scene.weather.fog
    )


def curtains(scene: Scene) -> Array:
    """The same for heavy rain, which is alike at every height but for the lean that the wind gives it."""
    weather = scene.weather
    contrast = (
        _CURTAIN_CONTRAST * ease(_CURTAINS_FROM, 1, weather.severity) * (1 - weather.snow) * (1 - weather.fog)
    )
    # They keep their distance, as cloud does: the sky would pulse if a car drove through them.
    return _air_at(scene, np.zeros(3), 1, _CURTAIN_LEAN, _CURTAIN_RADIANS, NoiseUse.CURTAINS) * contrast


def wisps(scene: Scene) -> Array | float:
    """At the coarse size: the share by which the nearest fog is thicker. Only they show it in a near view."""
    strength = scene.weather.fog * (1 - scene.layout.driving)  # from a car they would only flicker
    if strength == 0:
        return 0.0
    strength *= float(mix(1.0, _IN_A_DEEP_VIEW, ease(*_DEEP_VIEW, scene.layout.far_m / scene.layout.near_m)))
    reach_m = max(_WISP_REACH * scene.layout.typical_m, _LEAST_REACH_M)
    origin = ((scene.camera.position - scene.wind_travel_m) / reach_m).astype(np.float32)
    x, y, z = origin[:, None, None] + resize(scene.directions, fit_within(scene.coarse, _WISPS_PX))
    x, y = x / _WISP_LENGTH + _WISP_RISE[0] * z, y + _WISP_RISE[1] * z
    thickness = curled_noise(x, y, _WISPS, scene.seed, NoiseUse.WISPS)
    return resize(np.expm1(strength * thickness), scene.coarse)
