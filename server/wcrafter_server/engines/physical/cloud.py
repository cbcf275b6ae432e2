"""The overcast sky: its light at the horizon, which the haze shares, and its form above that."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import colour, ease, luminance, mix
from .light import colour_filter
from .noise import NoiseUse, curled_noise
from .scene import Scene

# The horizon's luminance over white's, in the lightest fall and in the heaviest.
_RAIN_HORIZON, _SNOW_HORIZON, _FOG_HORIZON, _NIGHT_HORIZON = (0.86, 0.78), (0.8, 0.66), 0.68, 0.2
_CLOUD_BASE_M = 600
_CURVATURE = 0.2  # added to the sine of a ray's rise: the deck curves down to the horizon
_WIND_ALOFT = 3  # over the wind at the ground
# From masses down to rags: each one's size in metres, its weight, and how far it bends the next, in metres.
_FORMS = ((1100, 0.7, 45), (330, 0.42, 16), (100, 0.19, 5), (35, 0.07, 0))
_SCUD_FROM = (0.3, 1.2)  # of the thickness: scud hangs under the deck, darker and with an edge
# Log darkening: of the zenith in the heaviest fall, of each deviation of thickness, of scud, and of none.
_OVERHEAD, _BY_THICKNESS, _BY_SCUD, _THINNEST = 0.85, 0.19, 0.14, -0.15
_OVERHEAD_RISE, _CLEAR_OF_THE_HORIZON = 0.33, 0.12  # sines
_HIDDEN_BY_SNOW, _HIDDEN_BY_FOG = 0.65, 0.9
_THICK_CLOUD = colour(1.08, 1.0, 0.9)  # how fast each channel darkens: thick cloud is slate blue
_HEADROOM = 0.22  # how much brighter than the horizon thin cloud may be


def air_light(scene: Scene) -> Array:
    """(3, 1, 1): the colour of the horizon, and so of thick haze. Rain cloud is darker than snow cloud."""
    weather, light = scene.weather, scene.light.ambient(scene.weather)
    rain, snow = (mix(*ends, weather.severity) for ends in (_RAIN_HORIZON, _SNOW_HORIZON))
    by_day = float(mix(mix(rain, _FOG_HORIZON, weather.fog), snow, weather.snow))
    if scene.sky_image:
        light = scene.sky_image.hue * colour_filter(weather) * luminance(light)
    return light * (weather.sky_brightness * float(mix(by_day, _NIGHT_HORIZON, scene.light.night)))


def cloud_shade(scene: Scene, directions: Array) -> Array:
    """The sky's colour in unit `directions`, over the air light, which it meets at the horizon."""
    weather = scene.weather
    degrees = weather.sky_rotation + scene.frame.passes.timeline.heading
    cos, sin = (float(each(np.radians(degrees))) for each in (np.cos, np.sin))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
    directions = np.einsum("ij,j...->i...", turn, directions)
    clarity = (1 - _HIDDEN_BY_FOG * ease(0, 1, weather.fog)) * weather.sky_contrast
    if scene.sky_image:
        return scene.sky_image.towards(directions) ** clarity
    rise = np.maximum(directions[2], 0)
    drift_m = (turn @ scene.wind_travel_m * _WIND_ALOFT).tolist()
    x, y = (directions[axis] * (_CLOUD_BASE_M / (rise + _CURVATURE)) - drift_m[axis] for axis in (0, 1))
    thickness = curled_noise(x, y, _FORMS, scene.seed, NoiseUse.CLOUD)
    darkening = _OVERHEAD * weather.severity * smoothstep(0, _OVERHEAD_RISE, rise) + _THINNEST
    darkening += _BY_THICKNESS * thickness + _BY_SCUD * smoothstep(*_SCUD_FROM, thickness)
    darkening *= clarity * (1 - _HIDDEN_BY_SNOW * weather.snow) * smoothstep(0, _CLEAR_OF_THE_HORIZON, rise)
    shade = np.exp(-_THICK_CLOUD * darkening)
    return np.minimum(shade, 1 + _HEADROOM * np.tanh(np.maximum(shade - 1, 0) / _HEADROOM))
