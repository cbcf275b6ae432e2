"""The classes of what stands behind the subjects: sharpened on keyframes, and carried between them."""

from collections.abc import Iterator, Sequence

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import CLASSES, SUBJECT_CLASSES

from ..base.edges import EdgeSmoother
from ..base.flow import look_up, pixel_centres
from ..base.images import blur, fill, grow, resize, sample, size_of, to_pixels, to_planes
from .spans import Hop

THINGS = [CLASSES.index(name) for name in SUBJECT_CLASSES]
_PATCH = 1 / 44  # of the picture's longer side: the classifier is vague by about this much
_EDGE_REACH = 1.2 * _PATCH
_EDGE_WEIGHT, _OWN_WEIGHT = 1.2, 0.4  # of the chances spread up to the picture's edges, and as they came
_SURE_SKY, _SKY_REACH = (0.75, 0.95), 3 * _PATCH
_LEAST_CHANCE = 1e-4
_LEAST_TRUST = 1e-3

Carried = tuple[Array, Array]  # where each pixel is in a keyframe, and how far that is believed


def behind_subjects(chances: Array, hidden: Array) -> Array:
    """The classifier sees a subject as a blob wider than its outline. That goes to what surrounds it."""
    if not hidden.any():
        return chances
    near = np.maximum(smoothstep(0, 0.5, blur(grow(hidden, 0.5 * _PATCH), 0.25 * _PATCH)), hidden)
    others = chances.copy()
    others[THINGS] *= 1 - near
    known = others.sum(axis=0) * (1 - hidden)
    return fill(normalised(others), smoothstep(0.02, 0.4, known) + 1e-6)


def continued(maps: Array, hidden: Array) -> Array:
    """What the maps would be if the subjects were not there."""
    return fill(maps, 1 - grow(hidden, _PATCH) + 1e-6) if hidden.any() else maps


def without_stray_sky(chances: Array) -> Array:
    """True sky is somewhere beyond doubt. A lone patch that is not is haze, or a pale wall."""
    sure_nearby = smoothstep(*_SURE_SKY, blur(grow(chances[0], _SKY_REACH), _SKY_REACH / 2))
    return normalised(np.concatenate([chances[:1] * (sure_nearby + _LEAST_CHANCE), chances[1:]]))


def on_edges(chances: Array, small: Array) -> Array:
    """Moves the borders between classes onto the picture's edges."""
    present = np.flatnonzero(chances.max(axis=(1, 2)) > 0.05)
    spread = chances.copy()
    spread[present] = EdgeSmoother(small).smooth(list(chances[present]), _EDGE_REACH * max(small.shape))
    return from_logs(_EDGE_WEIGHT * logs(spread) + _OWN_WEIGHT * logs(chances))


def carried(steps: Sequence[Hop], hidden: Sequence[Array]) -> Iterator[Carried]:
    """Each step's arrival, traced back to where the steps began. `hidden` are the subjects on arrival."""
    places = trust = None
    for step, subjects in zip(steps, hidden, strict=True):
        centres, shift, sure = pixel_centres(step.trust.shape), step.shift, step.trust
        if subjects.any():  # or a walker would drag the ground along
            clear = 1 - grow(subjects, 0.5 * _PATCH)
            shift, sure = to_pixels(fill(to_planes(shift), clear + 1e-6)), np.maximum(sure, 1 - clear)
        if places is None or trust is None:
            places, trust = centres + shift, sure
        else:
            places = look_up(places - centres, centres + shift) + centres + shift
            trust = np.minimum(look_up(trust, centres + shift), sure)
        yield places, trust + _LEAST_TRUST


def warped(maps: Array, places: Array) -> Array:
    return sample(maps, places[..., 0] - 0.5, places[..., 1] - 0.5)


def at_size(chances: Array, like: Array) -> Array:
    return from_logs(resize(logs(chances), size_of(like)))


def logs(chances: Array) -> Array:
    return np.log(np.maximum(chances, 0) + np.float32(_LEAST_CHANCE))


def from_logs(values: Array) -> Array:
    return normalised(np.exp(values - values.max(axis=0)))


def normalised(chances: Array) -> Array:
    return chances / (chances.sum(axis=0) + np.float32(1e-20))
