"""The sky's sharp matte. The classifier says where sky may be; there, colour finds its edge to the pixel.

Colours are in shares of the display's range, and radii in shares of the picture's longer side.
"""

from collections.abc import Mapping

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ..base.images import blur, dot, fill, grow, median, mix, resize, shrink, to_planes

_SMOOTH_SIDE_PX = 320  # the sky's colour and the solid's are found at this size
_GRAIN = 0.02  # the evenest sky differs from itself by this
_SAME_COLOUR = 0.07
_PURE, _LIKELY, _POSSIBLE = (3.5, 6.0), (0.5, 2.5), (-4.0, -1.0)  # the classifier's log odds of sky
_THINNEST_SEEN = 0.005  # what is thinner, such as a wire, the classifier does not see
_EDGE_REACH = 0.004  # nor does it place an edge better than this
_GAP_REACH = 0.08  # sky shows through a tree this far from open sky
_TELLING = (1.5, 4.0)  # the solid's contrast, in the sky's own unevenness, from useless to decisive
_FULLY_SOLID = 0.75  # of that contrast


def sky_matte(picture: Array, chances: Mapping[str, Array]) -> Array:
    """From a uint8 RGB picture, and the classifier's smaller maps of each class and hint."""
    size = picture.shape[1], picture.shape[0]
    if chances["sky"].max() < 0.05:
        return np.zeros(size[::-1], np.float32)
    colours, smooth = to_planes(picture) / np.float32(255), fit_within(size, _SMOOTH_SIDE_PX)
    sharp_odds = np.log((chances["sky"] + 1e-4) / (1 - chances["sky"] + 1e-4))
    odds = resize(sharp_odds, smooth)
    leaves, water, built, aloft = (
        resize(chances[name], smooth) for name in ("foliage", "water", "structure", "above_horizon")
    )
    clean, tolerance = _sky_colour(resize(colours, smooth), odds)

    in_gaps = smoothstep(
        0.5, 0.8, leaves + smoothstep(*_POSSIBLE, odds) * smoothstep(0.1, 0.3, blur(leaves, 4 * _EDGE_REACH))
    )
    in_gaps *= smoothstep(0.35, 0.15, blur(built, _GAP_REACH / 2))  # or they may show a pale wall
    in_gaps *= smoothstep(
        0.6, 0.95, shrink(aloft, _GAP_REACH / 3)
    )  # low down, a bright speck is a car or a house
    in_gaps *= smoothstep(0.001, 0.02, blur(smoothstep(*_LIKELY, odds), _GAP_REACH))

    # A pixel is as solid as it is far along from the sky's colour to that of the solids beside it.
    difference = colours - resize(clean, size)
    offset = _length(difference)
    # Clouds and clear sky differ in all but blue. So where sky is likely, only what takes blue away is solid.
    is_as_blue = smoothstep(-1.5 * _SAME_COLOUR, -_SAME_COLOUR / 2, difference[2])
    offset *= 1 - is_as_blue * resize(np.maximum(smoothstep(*_LIKELY, odds), in_gaps), size)
    small_offset = resize(offset, smooth)
    usual = fill(small_offset, np.minimum(smoothstep(*_POSSIBLE[::-1], odds) + 1e-4, 1))
    contrast = np.maximum(usual, blur(grow(small_offset, _EDGE_REACH), _EDGE_REACH))
    span = np.maximum(_FULLY_SOLID * contrast - tolerance, _GRAIN)
    key = np.clip(1 - (offset - resize(tolerance, size)) / resize(span, size), 0, 1)

    near_edge = smoothstep(*_POSSIBLE, blur(grow(odds, _EDGE_REACH), _EDGE_REACH))
    # Where sky is only possible, a lone speck of its colour is a far house.
    beside_more = smoothstep(0.1, 0.25, blur(resize(key, smooth) * near_edge, _EDGE_REACH))
    near_edge *= np.maximum(beside_more, smoothstep(*_LIKELY, odds))
    key *= resize(np.maximum(near_edge, in_gaps), size)
    # Water mirrors the sky, so colour says less there.
    telling = smoothstep(*_TELLING, contrast / tolerance) * (
        1 - 0.6 * smoothstep(0.1, 0.5, grow(water, _EDGE_REACH))
    )
    matte = mix(smoothstep(-1, 1, resize(sharp_odds, size)), key, resize(telling, size))

    # In pure sky, clouds differ from their surround too. Only what is thin and dark is solid there.
    pure = resize(smoothstep(*_PURE, odds), size)
    return mix(matte, 1 - _thin_and_dark(colours, resize(tolerance, size)), pure)


def _sky_colour(small: Array, odds: Array) -> tuple[Array, Array]:
    """Carried on behind all that hides it, and how far its clouds and grain stray from that."""
    plain = median(small, 1.4 * _THINNEST_SEEN)
    unobstructed = smoothstep(
        0.6, 0.85, plain[2] / (shrink(grow(plain[2], 4 * _THINNEST_SEEN), 4 * _THINNEST_SEEN) + _GRAIN / 4)
    )
    known = unobstructed * (smoothstep(*_PURE, shrink(odds, 0)) + 1e-2 * smoothstep(*_LIKELY, odds)) + 1e-8
    alike = np.exp(-np.square(_length(plain - fill(plain, known.clip(0, 1))) / _SAME_COLOUR))
    known = np.maximum(known, alike * smoothstep(*_LIKELY, odds)).clip(0, 1)
    unevenness = fill(median(_length(small - plain), 4 * _THINNEST_SEEN), known)
    return fill(plain, known), np.minimum(_GRAIN + 2 * unevenness, _SAME_COLOUR)


def _thin_and_dark(colours: Array, tolerance: Array) -> Array:
    """In blue, since the clear sky between two clouds is dark in the other channels."""
    blue = colours[2]
    closed = shrink(grow(blue, _THINNEST_SEEN), _THINNEST_SEEN)
    return np.clip((closed - blue - 2 * tolerance) / (0.45 * closed + _GRAIN), 0, 1)


def _length(offset: Array) -> Array:
    return np.sqrt(dot(offset, offset) / 3)
