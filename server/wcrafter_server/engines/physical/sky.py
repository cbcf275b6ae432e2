"""The footage's sky, cut out to the last leaf, and the cloud put in its place."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.images import Spots, blur, ease, fill, luminance, mix, resize, shrink
from .cloud import air_light, cloud_shade
from .scene import Scene, pure_or_purest

_ALL_SKY, _PURE_SKY, _NO_SPILL = 0.998, 0.9, 0.01  # of mattes
_SPILL_RADIUS, _PURE_MARGIN, _AIR_RADIUS = 0.003, 0.002, 0.04  # of the picture
_FULL_SPILL = 0.25  # of the sky's matte, blurred that far
_OWN_BLUE = 3  # a thing's blue may pass its green by this many times what its red does
_COLOURLESS = (0.05, 0.6)  # of the key: a pixel that is mostly sky tells nothing of a twig's colour
_LAMP_OVER_WHITE, _LAMPS_LIT = (1, 4), (0, 0.3)  # the second is of the night
_CLOUD_PX = 400


@dataclass(frozen=True)
class Sky:
    share: Array  # of each pixel, at the picture's size
    cloud: Array  # planes of any size
    air: Array  # the same: the colour of haze, which is the cloud's where that is behind it


def cut_out_sky(scene: Scene) -> tuple[Sky, Array]:
    """The sky, and the picture with its light taken out, which is so premultiplied by 1 - share."""
    air = air_light(scene)
    if not scene.coarse_sky.any():
        return Sky(np.zeros_like(scene.picture[0]), air, air), scene.picture.copy()
    key = scene.guide.sharpened(scene.frame.classes.sky, scene.size)
    key = key * (1 - _lamps(scene, scene.tones)) if scene.light.night else key
    share = np.square(key)  # the matte is of the displayed picture, and this is of its light
    size = scene.size if scene.sky_image else fit_within(scene.coarse, _CLOUD_PX)
    cloud = air * cloud_shade(scene, resize(scene.directions, size))
    # Haze has the colour of the sky behind it, but must not print that sky's forms on the trees.
    behind = mix(blur(cloud, _AIR_RADIUS), cloud, resize(share, size))
    return Sky(share, cloud, behind), _foreground(scene, key, share)


def put_in_sky(scene: Scene, sky: Sky, picture: Array) -> None:
    if scene.coarse_sky.any():
        for plane, cloud in zip(picture, sky.cloud * scene.gloom, strict=True):
            cv2.accumulateProduct(resize(cloud, scene.size), sky.share, plane)


def _foreground(scene: Scene, key: Array, share: Array) -> Array:
    foreground = scene.picture * (key < _ALL_SKY)
    # Chroma is stored coarsely, so the sky's blue runs into the pixels beside it.
    spill = smoothstep(0, _FULL_SPILL, blur(scene.coarse_sky, _SPILL_RADIUS))
    fringe = Spots(((resize(spill, scene.size) > _NO_SPILL) | (key > 0)) & (key < _ALL_SKY))
    old_sky = fringe.of(_clean_sky(scene) ** 2 * scene.white) * fringe.of(share)
    whole = np.maximum(fringe.of(scene.picture), 0)
    # What is left is no brighter than the pixel was, or an error in the key would leave a halo.
    mixed = np.clip(whole - old_sky, 0, whole * (1 - fringe.of(share)))
    red, green, blue = mixed
    blue -= np.maximum(blue - green - _OWN_BLUE * np.maximum(red - green, 0), 0) * fringe.of(spill)
    fringe.put(foreground, mix(mixed, luminance(mixed), smoothstep(*_COLOURLESS, fringe.of(key))))
    return foreground


def _lamps(scene: Scene, tones: Array) -> Array:
    """After dark, what outshines any lit surface is a lamp, and cloud does not put it out."""
    over_white = luminance(tones) ** 2 * (scene.white / scene.light.white)
    return smoothstep(*_LAMP_OVER_WHITE, over_white) * ease(*_LAMPS_LIT, scene.light.night)


def _clean_sky(scene: Scene) -> Array:
    """The sky's tones, continued behind all that hides it."""
    sky = scene.coarse_sky * (1 - _lamps(scene, scene.coarse_tones))
    pure = smoothstep(_PURE_SKY, 1, shrink(sky, _PURE_MARGIN))
    return fill(scene.coarse_tones, pure_or_purest(pure, sky))
