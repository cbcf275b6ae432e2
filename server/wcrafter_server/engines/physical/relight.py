"""From sunlight to the light under cloud."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, luminance, median, mix, resize
from .light import DAYLIGHT_UNDER_CLOUD, colour_filter
from .scene import Scene
from .surfaces import Surfaces

_USUAL_ALBEDO, _RAIN_EXPOSURE = 0.2, (0.85, 1.35)
_SUN_CAST, _SKY_CAST = 0.1, 0.25  # the shares of a warm and of a blue picture's cast that are its light's
_WINTER_FADING, _SKY_BLUE_FADING, _LOW_SUN_FADING = 0.5, 0.72, 0.25
_UNKNOWN_GREENERY = 0.6  # the share of a shot without classes that is faded as plants are
_BOUNCE, _DARK_TONES = 0.35, (0.75, 0.2)
_EVENING = 0.16  # the share of light and shade that walls and trees lose
_SKY_BLUE, _PAINT_BLUE = (0.0, 0.15), (0.6, 0.35)  # of blue's excess over red
_WARMER_IN_SUN, _ANOTHER_MATERIAL = (-0.005, 0.03), (0.5, 0.25)  # of the log of red over blue
_LOW_SUN = 1.6  # red over blue, from which a picture's warmth is a sunset's
# Under flat light a picture is given more contrast, which keeps its blacks black.
_TOE_TONES, _TOE_DEPTH = (0.4, 0.1), 0.62
_WET_SATURATION = 0.15
_SHADOW_REMOVAL = (0.2, 0.92)  # of what may be a change of material, and of what is surely the sun's


def sun_and_shade_gain(scene: Scene, surfaces: Surfaces) -> Array:
    """At the coarse size: the log gain that brings patches of sun and shade to the level around them."""
    # A median keeps a shadow's hard edge and drops thin detail, such as road paint, which must stay.
    tones = median(scene.coarse_tones, 0.004)
    level, warmth = 2 * np.log(luminance(tones) + 0.03), np.log((tones[0] + 0.05) / (tones[2] + 0.05))
    ground = surfaces.coarse_ground

    def excess(value: Array, weight: Array) -> Array:
        return value - blur(value * weight, 0.2) / blur(weight, 0.2)

    brighter = excess(level, 1.001 - scene.coarse_sky)
    on_things = -_EVENING * (np.maximum(brighter, 0) + np.clip(blur(brighter, 0.02), -2.5, 0))
    on_things *= 1 - scene.coarse_subjects

    # Sunlight is warm and shade is blue, which tells a shadow on the ground from a change of material.
    weight = (ground + 1e-3) * np.exp(0.45 * np.clip(brighter, -3, 1))
    brighter, warmer = np.clip(excess(level, weight), -3, 1.1), excess(warmth, weight)
    by_sun = smoothstep(*_WARMER_IN_SUN, warmer * np.tanh(3 * brighter)) * smoothstep(
        *_ANOTHER_MATERIAL, np.abs(warmer)
    )
    by_sun = np.maximum(
        by_sun, 0.55 * smoothstep(-0.8, -1.8, brighter) * surfaces.known
    )  # few grounds are so dark
    # Shade at the foot of a thing stays, as it does under cloud.
    in_the_open = np.maximum(smoothstep(0.45, 0.95, blur(ground, 0.006)), smoothstep(-0.3, 0.3, brighter))
    on_ground = -brighter * mix(*_SHADOW_REMOVAL, by_sun) * mix(0.4, 1.0, in_the_open)
    return mix(on_things, on_ground, ground)


def under_cloud(scene: Scene, log_gain: Array, picture: Array) -> None:
    """In place, evens out sun and shade by `log_gain`, and takes their colours out."""
    weather, light = scene.weather, scene.light
    strength, by_hand = scene.gloom * light.daylight, colour_filter(weather) ** scene.gloom
    if strength == 0:
        picture *= by_hand
        return
    # A downpour is gloomy however light the place, and a camera opens up for one that is already dark.
    gloomy = float(np.clip((_USUAL_ALBEDO / light.albedo) ** 0.5, *_RAIN_EXPOSURE))
    gloomy **= min(1, 1.25 * weather.severity)
    dimming = float(mix(gloomy, max(gloomy, 1.0), max(weather.snow, 0.7 * weather.fog)))
    warmth = float(np.clip(light.cast[0, 0, 0] / light.cast[2, 0, 0], 0.5, 8))
    cast = warmth ** (_SUN_CAST if warmth > 1 else _SKY_CAST)
    balance: Array = DAYLIGHT_UNDER_CLOUD**0.5 * colour(1 / cast, 1, cast)
    balance *= dimming / luminance(balance * light.cast)

    gain = np.exp(scene.guide.refine(strength * log_gain, scene.fine))
    if weather.snow:  # snow throws light back into whatever is dark
        dark = smoothstep(*_DARK_TONES, blur(luminance(scene.coarse_tones), 0.02))
        gain *= resize(1 + dark * (_BOUNCE * strength * weather.snow * weather.severity), scene.fine)
    gain *= 1 - (strength * _TOE_DEPTH) * smoothstep(*_TOE_TONES, scene.brightness * np.sqrt(gain))
    faded = gain * resize(strength * _fading(scene, warmth, balance), scene.fine)
    grey, kept = luminance(picture), resize(gain - faded, scene.size)
    grey *= resize(faded * (dimming**strength), scene.size)
    for plane, factor, hue in zip(picture, balance**strength, by_hand, strict=True):
        plane *= kept
        cv2.scaleAdd(plane, factor.item(), grey, dst=plane)
        if hue != 1:
            plane *= hue


def _fading(scene: Scene, warmth: float, balance: Array) -> Array:
    """At the coarse size: the share of its colour that a surface loses. People and animals keep theirs."""
    # Shade and far hills are blue from the clear sky, which has gone. Blue paint is far bluer.
    red, green, blue = scene.coarse_tones * np.sqrt(balance)
    blueness = (blue - red) / (blue + 0.05)
    sky_lit = smoothstep(*_SKY_BLUE, blueness) * smoothstep(-0.03, 0.02, blue - green)
    sky_lit *= np.maximum(smoothstep(*_PAINT_BLUE, blueness), scene.share("foliage", "rock", "soil"))
    plants = scene.share("foliage", "soil") if scene.frame.passes.shot.is_recognised else _UNKNOWN_GREENERY
    wintry = _WINTER_FADING * scene.weather.snow * plants
    fading = np.minimum(wintry + _LOW_SUN_FADING * float(np.log(max(warmth / _LOW_SUN, 1))), _SKY_BLUE_FADING)
    fading -= _WET_SATURATION * scene.weather.severity * (1 - max(scene.weather.fog, scene.weather.snow))
    living = resize(scene.frame.classes.subject_matte("person", "animal"), scene.coarse)
    fading = mix(np.minimum(fading, 1 - scene.coarse_subjects), _SKY_BLUE_FADING, blur(sky_lit, 0.002))
    return fading * (1 - living)
