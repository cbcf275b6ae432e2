"""From sunlight to the light under cloud."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, ease, luminance, mean_around, mix, resize
from .light import DAYLIGHT_UNDER_CLOUD, colour_filter
from .scene import TONE_FLOOR, Scene

_USUAL_ALBEDO, _OPENING = 0.23, (1, 1.4)
_GLOOMIEST_FROM = 0.8  # of the severity
_SUN_CAST = 0.1  # the share of a warm picture's cast that is its light's
_LOW_SUN, _LOW_SUN_FADING = 0.5, 0.25  # the warmth from which it is a sunset, and the colour lost to that
_FLARE = 3  # people and animals lose this many times as much: beside grey land they would glow
_SKYLIGHT_RADIUS, _CHROMA_RADIUS = 0.07, 0.002  # of the picture
_BLUEST_SKYLIGHT = 0.25  # in the log of blue's tone over red's
_PAINT_BLUE, _PAINT_RED = (0.6, 0.35), (-1.0, -0.6)  # the same
_SKY_BLUE, _NOT_GREEN = (0.0, 0.15), (-0.03, 0.02)  # the same, and of blue's tone less green's
_WINTER_FADING, _SKY_BLUE_FADING = 0.35, 0.75
_SUN_YELLOW, _SUN_FADING = (-0.05, -0.3), 0.9  # of blueness; and the colour lost with each unit of log gain
_SKIN_RADIUS, _SKIN_RED = 0.016, (0.06, 0.13)  # of the picture; and of red's tone less green's, over grey's
_FUR_FADING, _WHITE_FUR = 0.6, (0.6, 0.85)  # the second is of its darkest channel's tone
_CLIPPED_TONES = (0.85, 1.02)
_LIGHTEST_FIRST = 4  # a power of red's tone: the hue comes from the skin beside it, and not from hair
_SKIN_RETURNS = 5  # the power of its hue, for each unit of log gain
_BEYOND_THE_BACK = (1, 4)  # times the distance of the back of the scene
_UNKNOWN_GREENERY = 0.6  # the share of a shot without classes that is faded as plants are
# Under flat light a picture is given more contrast, which keeps its blacks black.
_TOE_TONES, _TOE_DEPTH = (0.4, 0.12), 0.7
_WET_SATURATION, _FOG_FADING = 0.08, (0.65, 0.25)  # the second is of things, and of people and animals
_OVER_SNOW = 0.55  # of the shoulder below: white fur must still stand out of it
_SHOULDER, _SHOULDER_TONES = 0.35, (0.5, 1)  # nothing outshines the fog that lights it, or fresh snow


def under_cloud(scene: Scene, log_gain: Array, picture: Array) -> None:
    """In place, evens out sun and shade by `log_gain`, and takes their colours out."""
    light = scene.light
    strength, by_hand = scene.gloom * light.daylight, colour_filter(scene.weather) ** scene.gloom
    if strength == 0:
        picture *= by_hand
        return
    gain = np.exp(scene.guide.refine(strength * log_gain, scene.fine)) * _exposure(scene) ** strength
    gain *= _camera_curve(scene, scene.brightness * np.sqrt(gain), strength)
    balance = _white_balance(scene)
    recoloured = balance * _skin_out_of_the_sun(scene, log_gain)
    faded = gain * resize(strength * _fading(scene, log_gain, balance), scene.fine)
    grey, kept = luminance(picture), gain - faded
    grey *= resize(faded, scene.size)
    for plane, factor, hue in zip(picture, recoloured**strength, by_hand, strict=True):
        plane *= resize(kept * resize(factor, scene.fine), scene.size)
        cv2.add(plane, grey, dst=plane)
        if hue != 1:
            plane *= hue


def _camera_curve(scene: Scene, tones: Array, strength: float) -> Array:
    toe = strength * _TOE_DEPTH * scene.light.toe
    gain = 1 - toe * smoothstep(*_TOE_TONES, tones)
    if whiteout := max(scene.weather.fog * scene.weather.severity, _OVER_SNOW * scene.snow_depth):
        gain -= (strength * whiteout * _SHOULDER) * smoothstep(*_SHOULDER_TONES, tones)
    return gain


def _exposure(scene: Scene) -> float:
    """A camera opens up in the gloom, the more so for a place that is dark already."""
    opened = float(np.clip(np.sqrt(_USUAL_ALBEDO / scene.light.albedo), *_OPENING))
    return float(opened ** ease(0, _GLOOMIEST_FROM, scene.weather.severity))


def _blueness(tones: Array) -> Array:
    return np.log((tones[2] + TONE_FLOOR) / (tones[0] + TONE_FLOOR))


def _white_balance(scene: Scene) -> Array:
    """Coarse gains. An area that is blue on the whole was lit by the clear sky, which hid its colours."""
    blueness, solid = _blueness(scene.coarse_tones), 1 - scene.coarse_sky - scene.coarse_subjects
    skylight = mean_around(blueness.clip(-_BLUEST_SKYLIGHT, _BLUEST_SKYLIGHT), solid, _SKYLIGHT_RADIUS)
    # A subject must not change colour as it passes in front of things.
    skylight = mix(skylight, min(-scene.light.warmth / 2, _BLUEST_SKYLIGHT), scene.coarse_subjects)
    cooling = _SUN_CAST * max(scene.light.warmth, 0) - np.maximum(skylight, 0)
    gains = np.exp(colour(-1, 0, 1) * cooling) * np.sqrt(DAYLIGHT_UNDER_CLOUD)
    return gains / luminance(gains * scene.light.cast)


def _skin_out_of_the_sun(scene: Scene, log_gain: Array) -> Array | float:
    """Coarse gains. Sunlit skin is clipped towards white, and dimmed as it is would be grey."""
    if not (people := scene.people).any():
        return 1.0
    tones = scene.coarse_tones + TONE_FLOOR
    hue = tones / luminance(tones)
    clipped = smoothstep(*_CLIPPED_TONES, tones[0])
    around = mean_around(hue, people * (1 - clipped) * tones[0] ** _LIGHTEST_FIRST, _SKIN_RADIUS)
    is_skin = people * smoothstep(*_SKIN_RED, around[0] - around[1]) * clipped
    return (around / hue) ** (is_skin * np.clip(-_SKIN_RETURNS * log_gain, 0, 2))


def _fading(scene: Scene, log_gain: Array, balance: Array) -> Array:
    """At the coarse size: the share of its colour that a surface loses. Subjects keep theirs."""
    # Shadows and far hills are bluer still, from the sky that has gone. Blue paint is far bluer.
    tones, weather = scene.coarse_tones * np.sqrt(balance), scene.weather
    blueness = _blueness(tones)
    sky_lit = smoothstep(*_SKY_BLUE, blueness) * smoothstep(*_NOT_GREEN, tones[2] - tones[1])
    sky_lit *= np.maximum(smoothstep(*_PAINT_BLUE, blueness), scene.share("foliage", "rock", "soil"))
    plants = scene.share("foliage", "soil") if scene.frame.passes.shot.is_recognised else _UNKNOWN_GREENERY
    low_sun = _LOW_SUN_FADING * max(scene.light.warmth - _LOW_SUN, 0)
    sunlit = np.maximum(-log_gain, 0) * smoothstep(*_SUN_YELLOW, blueness) * smoothstep(*_PAINT_RED, blueness)
    # Far land has the colour of the air that was before it.
    far = smoothstep(*_BEYOND_THE_BACK, 1 / (scene.nearness * scene.layout.far_m))
    fading = np.minimum(
        _WINTER_FADING * weather.snow * plants + low_sun + _SUN_FADING * sunlit + far, _SKY_BLUE_FADING
    )
    fading -= weather.severity * (1 - weather.snow) * (1 - weather.fog) * _WET_SATURATION
    fading = mix(mix(fading, low_sun, scene.coarse_subjects), _SKY_BLUE_FADING, blur(sky_lit, _CHROMA_RADIUS))
    living = scene.people + scene.animals
    in_fog = ease(0, _GLOOMIEST_FROM, weather.severity) * weather.fog * mix(*_FOG_FADING, living)
    # Beside snow, the least warmth in white fur reads as skin.
    bleached = scene.animals * smoothstep(*_WHITE_FUR, tones.min(axis=0)) * (_FUR_FADING * weather.snow)
    return mix(
        mix(fading, np.minimum(_FLARE * low_sun, _SKY_BLUE_FADING), living), 1.0, np.maximum(in_fog, bleached)
    )
