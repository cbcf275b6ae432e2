"""The air between the lens and the scene: the drops and flakes too far to draw, and fog."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within
from wcrafter_addon.core.weather.precipitation import rain_rate, snow_rate

from ...base.images import blur, dot, mix, ramp, resize
from .layers import Veil
from .noise import noise
from .particles import lamp_glow
from .scene import Scene
from .sky import Sky

_RAIN_GAIN = 4.0  # on film, spray and mist come with the drops
_FOG_PER_M = 0.06  # 50 m of visibility at fog = severity = 1
# A nearer scene is hazed as if it were this deep, or nothing would show.
_LEAST_DEPTH_M, _LEAST_DEPTH_IN_FOG_M = 6, 14


def optical_depth_per_m(scene: Scene) -> float:
    """By the visibility, until that would hide the scene. From there on it gives way."""
    weather = scene.weather
    deep_m = max(scene.layout.far_m, 1.9 * scene.layout.typical_m)
    falling_per_m = (_RAIN_GAIN * 0.312 * rain_rate(weather) ** 0.67 + 4 * snow_rate(weather) ** 0.9) / 1000

    def readable(per_m: float, least_m: float, limit: float) -> float:
        return limit * float(np.tanh(per_m * max(deep_m, least_m) / (limit + 1e-9))) / deep_m

    fog = weather.fog * weather.severity
    falling = readable(falling_per_m, _LEAST_DEPTH_M, (0.38 + 0.08 * weather.snow) * weather.severity)
    return weather.haze * falling + readable(_FOG_PER_M * fog**2, _LEAST_DEPTH_IN_FOG_M, 1.9 * fog)


def haze_veil(scene: Scene, sky: Sky) -> Veil:
    per_m = optical_depth_per_m(scene)
    lengths = np.sqrt(dot(scene.rays, scene.rays))
    distance_m = lengths / scene.nearness
    # Depth that is inferred steps where the picture does not, and haze must not show that.
    distance_m = mix(np.exp(blur(np.log(distance_m), 0.006)), distance_m, ramp(0, 0.4, scene.trust))
    thickness_per_m = per_m * _drift(scene, distance_m)
    alpha = scene.guide.refine(_opacity(distance_m * thickness_per_m), scene.size)
    if scene.coarse_subjects.any():
        own = _opacity(lengths / scene.subject_nearness * thickness_per_m)
        alpha = mix(alpha, resize(own, scene.size), scene.subjects)
    alpha += (float(_opacity(np.array(per_m * 6 * scene.layout.far_m))) - alpha) * sky.share**2
    glow = None
    if scene.light.daylight < 1:
        glow = lamp_glow(resize(scene.picture, scene.coarse), scene.light)
        glow *= 3 * np.tanh(1.2 * per_m * scene.layout.far_m)
    return Veil(sky.cloud, alpha, glow)


def _opacity(thickness: Array) -> Array:
    """Beer's law with a toe, as a camera's curve keeps near blacks black, and a tail that keeps far hills."""
    return (1 - (1 + thickness / 3) ** -3) ** 1.3


def _drift(scene: Scene, distance_m: Array) -> Array:
    """Thicker and thinner air that the wind carries along, averaged over a few points on each ray."""
    size = fit_within(scene.coarse, 120)
    directions, bank_m = resize(scene.directions, size), max(1.2 * scene.layout.typical_m, 5)
    reach_m = np.minimum(resize(distance_m, size), 4 * bank_m)
    origin = scene.eye - scene.wind_travel_m.astype(np.float32)[:, None, None]
    total = np.zeros_like(reach_m)
    for octave, share in enumerate((0.3, 0.6, 0.9)):
        x, y, z = origin + directions * (reach_m * share)
        total += noise(x + 0.4 * z, y + 0.9 * z, bank_m, scene.seed, octave + 4)
    return resize(np.exp(total * (0.07 + 0.12 * scene.weather.gusts)), scene.coarse)
