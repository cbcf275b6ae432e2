"""Drivers switch their lamps on in bad weather. A tail lamp is a small thing, far redder than its vehicle."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import colour, ease
from .figures import Figure
from .scene import TONE_FLOOR, Scene

_IN_TRAFFIC, _SWITCHED_ON = (0, 0.5), (0.3, 0.7)  # the second is of the severity
_REDDER, _RED_BODY = (0.12, 0.4), (0.15, 0.05)  # in the log of red's tone over green's
_NOT_BLACK = (0.16, 0.26)  # in tones: the hue of a black is noise
_ABOVE_M, _BELOW_M = (0.35, 0.55), (1.4, 1.1)
_LAMP = colour(1, 0.05, 0.03)
_GLOWS = ((0.02, 0.55), (0.16, 0.9))  # of the lens and its halo: radii in metres, and levels over white


def tail_lamp_light(scene: Scene, figures: list[Figure]) -> Array | None:
    """Planes at the fine size. None without traffic, and at night, when the footage's own are lit."""
    lit = (
        ease(*_IN_TRAFFIC, scene.layout.traffic)
        * scene.light.daylight
        * ease(*_SWITCHED_ON, scene.weather.severity)
    )
    lit *= min(scene.weather.haze, 1)  # it is part of that layer
    vehicles = [figure for figure in figures if figure.kind == "vehicle"]
    if lit == 0 or not vehicles:
        return None
    light = np.zeros(scene.fine[::-1], np.float32)
    for figure in vehicles:
        red, green = (plane[figure.window] + TONE_FLOOR for plane in scene.fine_tones[:2])
        redness, height_m = np.log(red / green), figure.over_feet_m
        body = float(np.average(redness, weights=figure.matte))
        lenses = smoothstep(*_REDDER, redness - body) * figure.matte * ease(*_RED_BODY, body)
        lenses *= smoothstep(*_ABOVE_M, height_m) * smoothstep(*_BELOW_M, height_m)
        lenses *= smoothstep(*_NOT_BLACK, red)
        for radius_m, level in _GLOWS:
            light[figure.window] += level * figure.spread(lenses, radius_m, radius_m)
    return _LAMP * (light * (lit * scene.white))
