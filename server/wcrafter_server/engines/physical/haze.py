"""The air between the lens and the scene: the drops and flakes too far to draw, fog, spray and drift."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.weather.precipitation import rain_rate, snow_rate

from ...base.edges import EdgeSmoother
from ...base.images import blur, dot, ease, grow, mix, resize, shrink, to_pixels
from .figures import Figure
from .layers import Veil
from .noise import noise
from .particles import lamp_glow
from .raised import raised_opacity
from .scene import Scene
from .sky import Sky

_RAIN_GAIN = 4.0  # on film, spray and mist come with the drops
_FOG_PER_M = 0.06  # 50 m of visibility at fog = severity = 1
# A nearer scene is hazed as if it were this deep, or nothing would show.
_LEAST_DEPTH_M, _LEAST_DEPTH_IN_FOG_M = 6, 14
_AERIAL_M = 400
_THICKEST = {"rain": 0.48, "snow": 0.58, "fog": 1.9}  # optical depths at the back of the scene
_VISTA_M, _VISTA_THICKENING = (80, 900), 2.2  # a view this deep may lose more of its distance
_TOE = 0.35  # the optical depth under which a camera's curve crushes the veil into the blacks
_CURTAIN_RADIANS, _CURTAIN_CONTRAST = 0.16, 0.22
_GLOW = 3.5
_STEP_BLUR, _CREST = 0.006, 0.025  # of the picture
_CREST_STEP, _CREST_PX = (2.5, 3.5), 320  # in log distance; and the size at which crests are found
_BLACK_POINT = 0.7
_SKY_OVER_FAR = 6  # the cloud is hazed as if it were this many times as far as the back of the scene
_TRUSTED = 0.4
_MIST, _MIST_M = 0.3, 9  # fog's optical depth over the first metres, however deep the scene


def optical_depth_per_m(scene: Scene) -> float:
    """By the visibility, until that would hide the scene. From there on it gives way."""
    weather = scene.weather
    deep_m = max(scene.layout.far_m, 1.9 * scene.layout.typical_m)
    falling_per_m = (_RAIN_GAIN * 0.312 * rain_rate(weather) ** 0.67 + 4 * snow_rate(weather) ** 0.9) / 1000

    def readable(per_m: float, least_m: float, limit: float) -> float:
        return (
            limit
            * float(np.tanh(per_m * max(deep_m, least_m, scene.layout.aerial * _AERIAL_M) / (limit + 1e-9)))
            / deep_m
        )

    fog = weather.fog * weather.severity
    thickest = float(mix(_THICKEST["rain"], _THICKEST["snow"], weather.snow)) * weather.severity
    vista = 1 + _VISTA_THICKENING * ease(*_VISTA_M, scene.layout.far_m)
    falling = readable(falling_per_m, _LEAST_DEPTH_M, thickest * vista)
    foggy = readable(_FOG_PER_M * fog**2, _LEAST_DEPTH_IN_FOG_M, _THICKEST["fog"] * fog * vista)
    return weather.haze * falling + foggy


def haze_veil(scene: Scene, sky: Sky, figures: list[Figure]) -> Veil:
    per_m = optical_depth_per_m(scene)
    lengths = np.sqrt(dot(scene.rays, scene.rays))
    distance_m = _smoothed(scene, lengths / scene.nearness)
    thickness_per_m = per_m * _unevenness(scene, distance_m)
    mist = _MIST * scene.weather.fog * scene.weather.severity
    # A picture's black point is set by its nearest things, which takes their veil off all of it.
    clear_m = _BLACK_POINT * min(scene.layout.near_m * 2, scene.layout.typical_m) * (1 - scene.weather.fog)

    def opacity_at(reach_m: Array) -> Array:
        veiling_m = reach_m - clear_m * np.tanh(reach_m / (clear_m + 1e-6))
        return _opacity(veiling_m * thickness_per_m + mist * np.tanh(reach_m / _MIST_M))

    behind = opacity_at(distance_m)
    alpha = resize(scene.guide.refine(behind, scene.fine), scene.size)
    if scene.coarse_subjects.any():
        own = opacity_at(lengths / scene.subject_nearness)
        alpha = mix(alpha, resize(own, scene.size), scene.subjects)
    if scene.coarse_sky.any():
        in_sky = float(_opacity(np.array(per_m * _SKY_OVER_FAR * scene.layout.far_m + mist))) - alpha
        in_sky *= sky.share
        in_sky *= sky.share
        alpha += in_sky
    raised = raised_opacity(scene, figures)
    if raised.any():
        alpha += (1 - alpha) * resize(raised, scene.size)
    if not scene.light.night:
        return Veil(sky.air, alpha)
    # A lamp is clipped, so what the air takes from it would not show.
    glow = lamp_glow(resize(scene.picture, scene.coarse), scene.light)
    glow *= _GLOW * np.tanh(per_m * scene.layout.far_m) * (0.3 + behind)
    return Veil(sky.air, alpha * (1 - scene.lamps), glow)


def _smoothed(scene: Scene, distance_m: Array) -> Array:
    """Depth that is inferred steps where the picture does not, and haze must not show that."""
    inferred = blur(np.log(distance_m), _STEP_BLUR)
    if scene.trust.min() < _TRUSTED:
        inferred = _stepped_at_crests(scene, inferred)
    return mix(np.exp(inferred), distance_m, smoothstep(0, _TRUSTED, scene.trust))


def _stepped_at_crests(scene: Scene, log_distance: Array) -> Array:
    """Where near ground hides far land, each is carried up to the picture's own edge between them."""
    size = fit_within(scene.coarse, _CREST_PX)
    small = resize(log_distance, size)
    near, far = shrink(small, _CREST), grow(small, _CREST)
    crest = smoothstep(*_CREST_STEP, far - near)
    crest *= smoothstep(0.3, 0.1, grow(resize(scene.coarse_sky, size), 2 * _CREST))  # a horizon is no crest
    if not crest.any():
        return log_distance
    picture = (255 * to_pixels(resize(scene.coarse_tones, size)).clip(0, 1)).astype(np.uint8)
    carried = EdgeSmoother(picture).spread(small, 1 - crest, 4 * _CREST * max(size))
    # Far land is hazy and so smooth, which lets the near depth leak into it more than the reverse.
    carried = mix(
        np.minimum(small, carried), far, smoothstep(0.15, 0.45, (carried - near) / (far - near + 1e-6))
    )
    return mix(log_distance, resize(carried, scene.coarse), resize(crest, scene.coarse))


def _opacity(thickness: Array) -> Array:
    """Beer's law with a toe, as a camera's curve keeps near blacks black, and a tail that keeps far hills."""
    return 1 - (1 + thickness**2 / (thickness + _TOE) / 3) ** -3


def _unevenness(scene: Scene, distance_m: Array) -> Array:
    """Thicker and thinner air that the wind carries along, averaged over a few points on each ray."""
    size, weather = fit_within(scene.coarse, 120), scene.weather
    directions, bank_m = resize(scene.directions, size), max(1.2 * scene.layout.typical_m, 5)
    reach_m = np.minimum(resize(distance_m, size), 4 * bank_m)
    origin = scene.eye - scene.wind_travel_m.astype(np.float32)[:, None, None]
    banks = np.zeros_like(reach_m)
    for octave, share in enumerate((0.3, 0.6, 0.9)):
        x, y, z = origin + directions * (reach_m * share)
        banks += noise(x + 0.4 * z, y + 0.9 * z, bank_m, scene.seed, octave + 4)
    # Heavy rain hangs in curtains: the same at every height, but for the lean that the wind gives them.
    x, y, z = origin + directions * bank_m
    curtains = noise(x + 0.2 * z, y + 0.1 * z, _CURTAIN_RADIANS * bank_m, scene.seed, 11)
    curtains *= _CURTAIN_CONTRAST * ease(0.5, 1, weather.severity) * (1 - weather.snow) * (1 - weather.fog)
    return resize(np.exp(banks * (0.07 + 0.12 * weather.gusts) + curtains), scene.coarse)
