"""Open water under cloud: the sun's glitter goes, and it mirrors the new sky."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blur, colour, luminance, mean_around, mix, resize
from .cloud import air_light
from .scene import Scene
from .surfaces import Surfaces

_BODY = colour(0.1, 0.125, 0.125)  # the light from within it, over the sky's
_ROUGH_MIRROR, _GRAZING_POWER = 0.5, 5  # waves keep it from mirroring all, however low the view
_WAVES, _WAVE_CONTRAST = (0.35, 1.3), 0.8  # how much darker and lighter than their surround they may stay
_WAVE_RADIUS, _ROW_RADIUS, _ROW_HEIGHT = 0.008, 0.25, 0.006  # of the picture
_SHORE_IMAGE = 0.77  # of its row's level, under which it is one
_RINGS, _OWN_COLOUR, _BLACK = 0.25, 0.15, 0.01


def dull_water(scene: Scene, surfaces: Surfaces, picture: Array, solid: Array) -> None:
    """In place, on a picture that is premultiplied by `solid`."""
    strength = scene.gloom * scene.light.daylight
    if strength == 0 or not surfaces.of("water").any():
        return
    water, level = surfaces.of("water"), scene.brightness**2 + _BLACK
    # Glitter is a column, so it stands out of its rows. What is darker than they are is a shore's image.
    nearby, row = (
        mean_around(level, water * surfaces.seen, across, _ROW_HEIGHT)
        for across in (_WAVE_RADIUS, _ROW_RADIUS)
    )
    waves = (np.clip(level / nearby, *_WAVES) * np.minimum(nearby / row / _SHORE_IMAGE, 1)) ** _WAVE_CONTRAST
    waves *= 1 + _RINGS * surfaces.rings
    grazing = resize((1 - scene.dip) ** _GRAZING_POWER, scene.fine)
    own = resize(blur(scene.coarse_tones**2, _ROW_RADIUS, _ROW_HEIGHT), scene.fine) + _BLACK
    calm = (
        air_light(scene)
        * (_BODY + _ROUGH_MIRROR * grazing)
        * waves
        * mix(1.0, own / luminance(own), _OWN_COLOUR)
    )
    share = resize(water * strength, scene.size) * (1 - scene.subjects)
    picture += (resize(calm, scene.size) * solid - picture) * share
