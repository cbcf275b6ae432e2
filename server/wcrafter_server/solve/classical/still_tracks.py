"""The tracks that can be trusted to stand still: not those on subjects, sky or water."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES
from wcrafter_addon.core.shot.subjects import Appearances, appearances

from ...base.pictures import at_places
from ..clip import Clip
from .tracks import Tracks

_MOSTLY = 0.3  # a track that spends this share of its life on something is of it
_AROUND = np.array([(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]) * 4  # pixels: a track is a patch
_ENOUGH_TRACKS = 20  # in a typical frame


@dataclass(frozen=True, eq=False)
class Sorted:
    still: Tracks
    for_turning: Tracks  # the same or, where they are too few, with the clouds, which show a pan
    on_ground: Array | None  # by id
    appearances: list[Appearances]


def sorted_by_class(tracks: Tracks, clip: Clip) -> Sorted:
    if not clip.classes:
        return Sorted(tracks, tracks, None, [])
    seen, counts = [], np.zeros((3, len(tracks.lifetimes)))
    for index, (ids, pixels) in enumerate(zip(tracks.ids, tracks.pixels, strict=True)):
        classes = clip.classes(index)
        seen.append(appearances(classes))
        places = (pixels + _AROUND[:, None]) / clip.size
        sky = (at_places(classes.stored["sky"], places) > 127).all(axis=0)
        moves = (at_places(classes.stored["subject_alpha"], places) > 127).any(axis=0)
        moves |= (at_places(classes.surface("water", *SUBJECT_CLASSES), places[0]) > 0.5) & ~sky
        counts[:, ids] += moves, sky, at_places(classes.surface(*GROUND), places[0]) > 0.5
    moves, in_sky, on_ground = counts > _MOSTLY * tracks.lifetimes
    still = tracks.without(np.flatnonzero(moves | in_sky))
    is_enough = np.median(list(map(len, still.ids))) >= _ENOUGH_TRACKS
    return Sorted(
        still, still if is_enough else tracks.without(np.flatnonzero(moves)), on_ground & ~in_sky, seen
    )
