"""Open water under cloud: the sun's glitter goes, and it mirrors the new sky."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blur, colour, luminance, mix, resize
from .cloud import air_light
from .scene import Scene
from .surfaces import Surfaces

_BODY = colour(0.1, 0.125, 0.125)  # the light from within it, over the sky's
_ROUGH_MIRROR, _GRAZING_POWER = 0.42, 5  # waves keep it from mirroring all, however low the view
_WAVES = (0.35, 1.3)  # how much darker and lighter than their surround they may stay
_OWN_COLOUR = 0.15


def dull_water(scene: Scene, surfaces: Surfaces, picture: Array, solid: Array) -> None:
    """In place, on a picture that is premultiplied by `solid`."""
    strength = scene.gloom * scene.light.daylight
    if strength == 0 or not surfaces.of("water").any():
        return
    water = surfaces.of("water")
    seen = water * surfaces.seen + 1e-4
    level = scene.brightness**2 + 0.01
    # Glitter is a column, so it stands out of its rows. What is darker than they are is a shore's image.
    nearby, row = (blur(level * seen, across, 0.006) / blur(seen, across, 0.006) for across in (0.008, 0.25))
    waves = np.clip(level / nearby, *_WAVES) ** 0.8 * np.minimum(nearby / row * 1.3, 1) ** 0.8
    waves *= 1 + 0.25 * surfaces.rings[0]
    grazing = resize((1 - np.clip(-scene.directions[2], 0, 1)) ** _GRAZING_POWER, scene.fine)
    calm = air_light(scene) * (_BODY + _ROUGH_MIRROR * grazing) * waves
    own = scene.fine_tones**2 + 0.01
    calm *= mix(1.0, own / luminance(own), _OWN_COLOUR)
    share = resize(water * strength, scene.size) * (1 - scene.subjects)
    picture += (resize(calm, scene.size) * solid - picture) * share
