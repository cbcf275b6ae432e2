"""The air between the lens and the scene: the drops and flakes too far to draw, and fog."""

import numpy as np

from wcrafter_addon.core.arrays import Array, fit_within
from wcrafter_addon.core.precipitation import rain_rate, snow_rate

from .images import blur, mix, ramp, resize
from .layers import Veil
from .noise import noise
from .particles import lamp_glow
from .scene import Scene
from .sky import Sky

_RAIN_GAIN = 3.5  # on film, spray and mist come with the drops
_FOG_PER_M = 0.06  # 50 m of visibility at fog = severity = 1
_SMALLEST_SCENE_M = 5  # a nearer scene is hazed as if it were this far, or nothing would show


def optical_depth_per_m(scene: Scene) -> float:
    """By the visibility, until that would hide the middle of the scene. Beyond, it gives way."""
    weather, typical_m = scene.weather, scene.layout.typical_m
    falling_per_m = (_RAIN_GAIN * 0.312 * rain_rate(weather) ** 0.67 + 5.5 * snow_rate(weather) ** 0.9) / 1000

    def readable(per_m: float, limit: float) -> float:
        return limit * float(np.tanh(per_m * max(typical_m, _SMALLEST_SCENE_M) / (limit + 1e-9))) / typical_m

    fog = weather.fog * weather.severity
    return weather.haze * readable(falling_per_m, 0.36 * weather.severity) + readable(
        _FOG_PER_M * fog * fog, 1.2 * fog
    )


def haze_veil(scene: Scene, sky: Sky, allowed: Array | None) -> Veil:
    per_m = optical_depth_per_m(scene)
    alpha = mix(1 - _clearness(scene), _falloff_complement(per_m * 10 * scene.layout.typical_m), sky.share**2)
    light = sky.cloud * alpha
    if scene.light.daylight < 1:
        glow = lamp_glow(np.maximum(resize(scene.picture, scene.coarse), 0), scene.light)
        light += resize(glow * float(1.2 * np.tanh(3 * per_m * scene.layout.typical_m)), scene.size)
    return Veil(light, alpha) if allowed is None else Veil(light * allowed, alpha * allowed)


def _falloff_complement(thickness: float) -> float:
    return 1 - float(np.exp(-thickness))


def _clearness(scene: Scene) -> Array:
    """The share of each solid pixel's light that gets through, at the picture's size."""
    distance_m = np.sqrt((scene.rays**2).sum(axis=0)) / scene.nearness
    # Where depth is a guess, its edges are not the picture's, so they must not show.
    softened = np.exp(blur(np.log(distance_m), 0.008))
    distance_m += (softened - distance_m) * ramp(0.5, 0.1, scene.confidence)
    thickness = distance_m * optical_depth_per_m(scene) * _drift(scene, distance_m)
    # A long tail keeps a trace of far hills, so that the land fades into the sky and does not end.
    return scene.guide.refine((1 + thickness / 2.5) ** -2.5, scene.size)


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
