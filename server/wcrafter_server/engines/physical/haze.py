"""The air between the lens and the scene: the drops and flakes too far to draw, fog, spray and drift."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.weather.precipitation import rain_rate, snow_rate

from ...base.images import dot, ease, luminance, mix, resize, size_of
from .banks import banks, curtains, wisps
from .cloud import air_light
from .figures import Figure
from .haze_depth import hazed_distance_m
from .layers import Veil
from .particles import lamp_glow
from .raised import raised_opacity
from .scene import Scene
from .sky import Sky
from .tail_lamps import tail_lamp_light

# Extinction per km at 1 mm/h, and its power of the rate. Rain's follows from Marshall and Palmer's sizes.
_RAIN_EXTINCTION, _SNOW_EXTINCTION = (0.312, 0.67), (4, 0.9)
_RAIN_GAIN, _SNOW_GAIN = 4.0, 1.5  # on film, spray, mist and blown snow come with what falls
_FOG_PER_M = 0.06  # 50 m of visibility at fog = severity = 1
# A nearer scene is hazed as if it were this deep, or nothing would show.
_LEAST_DEPTH_M, _LEAST_DEPTH_IN_FOG_M, _LEAST_DEPTH_FROM_THE_AIR_M = 6, 14, 400
# The back of the scene is at least this far, unless a foreground will stay readable anyway.
_BACK_OVER_TYPICAL, _BACK_OVER_NEAR = 1.9, 12
_THICKEST = {"rain": 0.8, "snow": 1.15, "fog": 1.9}  # optical depths at the back of the scene
_VISTA_M, _VISTA_THICKENING = (80, 900), 1.6  # a view this deep may lose more of its distance
_TOE, _TAIL = 0.35, 3  # the optical depth under which a camera's curve crushes the veil; see `_opacity`
_BLACK_POINT, _NEAR_THINGS = (
    0.72,
    2,
)  # the share of their veil that goes; they are this many times `near_m` off
_NOTHING_NEAR = 0.4  # the part of that which stays in a view from the air
_CRUSHED, _CRUSHED_TONES = 0.9, (0.48, 0.2)
_SKY_OVER_FAR = 6  # the cloud is hazed as if it were this many times as far as the back of the scene
_MIST, _MIST_M = 0.38, 7  # fog's optical depth over the first metres, however deep the scene
_CLEAR_OF_THE_BACKDROP = 0.8  # a subject is no farther than this share of the way to what is behind it
_WISPS_WITHIN = 0.55  # the optical depth beyond which they are lost in one another
_GLOW, _NEAR_GLOW = 3.5, 0.3
_UNDER_A_SUBJECT = 0.6  # the share of a thin veil that goes where it shades the air
_CURTAIN_SHADE = 0.3


def optical_depth_per_m(scene: Scene) -> float:
    """By the visibility, until that would hide the scene. From there on it gives way."""
    weather, layout = scene.weather, scene.layout
    back_m = max(layout.far_m, min(_BACK_OVER_TYPICAL * layout.typical_m, _BACK_OVER_NEAR * layout.near_m))
    vista = 1 + _VISTA_THICKENING * ease(*_VISTA_M, layout.far_m)

    def readable(per_m: float, least_m: float, thickest: float) -> float:
        due = per_m * max(back_m, least_m, layout.aerial * _LEAST_DEPTH_FROM_THE_AIR_M)
        return thickest * vista * float(np.tanh(due / (thickest * vista + 1e-9))) / back_m

    rain, snow = (
        per_km * rate(weather) ** power / 1000
        for rate, (per_km, power) in ((rain_rate, _RAIN_EXTINCTION), (snow_rate, _SNOW_EXTINCTION))
    )
    thickest = float(mix(_THICKEST["rain"], _THICKEST["snow"], weather.snow)) * weather.severity
    falling, fog = (
        readable(_RAIN_GAIN * rain + _SNOW_GAIN * snow, _LEAST_DEPTH_M, thickest),
        weather.fog * weather.severity,
    )
    return weather.haze * falling + readable(
        _FOG_PER_M * fog**2, _LEAST_DEPTH_IN_FOG_M, _THICKEST["fog"] * fog
    )


def haze_veil(scene: Scene, sky: Sky, figures: list[Figure], unshaded: Array) -> Veil:
    weather, layout, per_m = scene.weather, scene.layout, optical_depth_per_m(scene)
    lengths = np.sqrt(dot(scene.rays, scene.rays))
    distance_m = hazed_distance_m(scene, lengths / scene.nearness)
    sheets, mist = curtains(scene), _MIST * weather.fog * weather.severity
    thickness_per_m = per_m * resize(np.exp(banks(scene, distance_m) + sheets), scene.coarse)
    uneven, mist_m = wisps(scene), min(_MIST_M, layout.typical_m)
    # A picture's black point is set by its nearest things, which takes their veil off all of it.
    clear_m = _BLACK_POINT * min(_NEAR_THINGS * layout.near_m, layout.typical_m) * (1 - weather.fog)
    clear_m *= 1 - _NOTHING_NEAR * layout.aerial

    def opacity_at(reach_m: Array) -> Array:
        veiling_m = reach_m - clear_m * np.tanh(reach_m / (clear_m + 1e-6))
        thickness = veiling_m * thickness_per_m + mist * np.tanh(reach_m / mist_m)
        return _opacity(thickness + uneven * np.tanh(thickness / _WISPS_WITHIN) * _WISPS_WITHIN)

    behind = opacity_at(distance_m)
    fitted = scene.guide.refine(behind, scene.fine)
    lit = mix(1.0, unshaded, _UNDER_A_SUBJECT * (1 - fitted))
    alpha = resize(_crushed(scene, fitted * lit), scene.size)
    if scene.coarse_subjects.any():
        own_m = np.minimum(lengths / scene.subject_nearness, _CLEAR_OF_THE_BACKDROP * distance_m)
        scene.on_subjects(alpha, _crushed(scene, resize(opacity_at(own_m), scene.fine) * lit))
    if scene.coarse_sky.any():
        in_sky = float(_opacity(np.array(per_m * _SKY_OVER_FAR * layout.far_m + mist))) - alpha
        np.maximum(in_sky, 0, out=in_sky)
        in_sky *= sky.share
        in_sky *= sky.share
        alpha += in_sky
    raised = raised_opacity(scene, figures)
    if raised.any():
        alpha += (1 - alpha) * resize(raised, scene.size)
    air = sky.air  # a curtain shades itself, and so shows against the cloud
    if scene.coarse_sky.any() and sheets.any():
        air = air * resize(np.exp(-_CURTAIN_SHADE * weather.sky_contrast * sheets), size_of(air))
    if not scene.light.night:
        return Veil(air, alpha, tail_lamp_light(scene, figures))
    # A lamp is clipped, so what the air takes from it would not show.
    glow = lamp_glow(resize(scene.picture, scene.coarse), scene.light)
    glow *= _GLOW * np.tanh(per_m * layout.far_m) * (_NEAR_GLOW + behind)
    return Veil(air, alpha * (1 - scene.lamps), glow)


def _opacity(thickness: Array) -> Array:
    """Beer's law with a toe, as a camera's curve keeps near blacks black, and a tail that keeps far hills."""
    return 1 - (1 + thickness**2 / (thickness + _TOE) / _TAIL) ** -_TAIL


def _crushed(scene: Scene, opacity: Array) -> Array:
    """At the fine size. A thin veil over black falls in that toe too, but in fog, which has no blacks."""
    veiled = np.sqrt(mix(scene.brightness**2, luminance(air_light(scene)) / scene.white, opacity))
    crushed = _CRUSHED * (1 - scene.weather.fog) * scene.light.daylight * scene.light.toe
    return opacity * (1 - crushed * smoothstep(*_CRUSHED_TONES, veiled))
