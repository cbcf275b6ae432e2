"""The subjects' rims, where a matte is unsure and the picture mixes a subject with what is behind it."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within, smoothstep

from ...base.images import Spots, blur, dot, grow, luminance, mean_around, resize, size_of

# Radii are shares of the picture.
_RADIUS, _TOWARDS_THE_EDGE = 0.0035, (0.99, 0.8)  # the second is the matte's share nearby, over its most
_NEAR_IT, _FEATHER = 0.05, 0.0015  # the first is of that share
_THIN, _NO_SPECK, _PALE = (1.0, 0.93), (0.2, 0.4), (0.6, 0.8)  # two of that most, and one of tones
_COLOURS_PX, _COLOUR_RADIUS, _CLEAR_OF_THE_EDGE = 240, 0.008, 6  # the last is a power of the matte
_TELLING = (0.07, 0.16)  # of the difference in tones between a subject and what is behind it
_MOSTLY_SUBJECT = (0.15, 0.85)  # of the way from the one to the other


class Rims:
    def __init__(self, coarse_matte: Array, coarse_tones: Array, covered: float) -> None:
        nearby = blur(coarse_matte, _RADIUS)
        most = grow(nearby, _RADIUS)
        self._rim = smoothstep(*_TOWARDS_THE_EDGE, nearby / (most + 1e-6)) * (nearby > _NEAR_IT)
        small = fit_within(size_of(coarse_matte), _COLOURS_PX)
        tones, inside = resize(coarse_tones, small), resize(coarse_matte, small)
        self._own, self._behind = (
            mean_around(tones, side**_CLEAR_OF_THE_EDGE, _COLOUR_RADIUS) for side in (inside, 1 - inside)
        )
        # A thin limb is all rim. Pale ground that is kept with it shows less than its loss would.
        pale = resize(covered * smoothstep(*_PALE, luminance(self._behind)), size_of(most))
        self.limbs = pale * smoothstep(*_THIN, grow(most, _RADIUS)) * smoothstep(*_NO_SPECK, most)

    def background(self, tones: Array) -> Array:
        """The share of each pixel that has the background's colour, and so is not the subject's after all."""
        share = np.zeros(tones.shape[1:], np.float32)
        spots = self._spots(size_of(tones))
        seen, whole = (spots.of(each) - spots.of(self._behind) for each in (tones, self._own))
        contrast = np.sqrt(dot(whole, whole))
        alike = 1 - smoothstep(*_MOSTLY_SUBJECT, np.sqrt(dot(seen, seen)) / (contrast + 1e-6))
        spots.put(share, alike * spots.of(self._rim * (1 - self.limbs)) * smoothstep(*_TELLING, contrast))
        return blur(share, _FEATHER)

    def despill(self, picture: Array, cover: Array, white: float) -> None:
        """In place, takes the colour of what `cover` has buried out of them, where it had run."""
        spots = self._spots(size_of(picture))
        behind, own = spots.of(self._behind) ** 2 * white, spots.of(picture)
        hue, own_hue = behind - luminance(behind), own - luminance(own)
        spill = np.clip(dot(own_hue, hue) / (dot(hue, hue) + 1e-6), 0, 1)
        spots.put(picture, own - hue * (spill * spots.of(self._rim) * spots.of(cover)))

    def _spots(self, size: Size) -> Spots:
        return Spots(resize(self._rim, size) > 0)
