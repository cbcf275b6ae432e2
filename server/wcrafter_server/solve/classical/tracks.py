"""Corners followed from frame to frame, and the cuts at which they are all lost."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.progress import Progress

from ..clip import Clip
from .cuts import find_cuts, thumbnail
from .patches import align, cut_patches

CELL_PX = 40
CORNERS_PER_CELL = 7
OVERLAY_FRAMES = 6
ROUND_TRIP_PX = 1.0


@dataclass(frozen=True)
class Tracks:
    ids: list[Array]  # for each frame, ascending
    pixels: list[Array]  # for each frame, (n, 2)
    cuts: list[int]  # the first frame of every shot but the first

    @cached_property
    def lifetimes(self) -> Array:
        """In frames, by id."""
        return np.bincount(np.concatenate(self.ids))

    def shared(self, first: int, second: int) -> tuple[Array, Array]:
        """The rows, in each of two frames, of the tracks that both see."""
        return np.intersect1d(self.ids[first], self.ids[second], assume_unique=True, return_indices=True)[1:]

    def pairs(self, first: int, second: int) -> tuple[Array, Array]:
        rows_first, rows_second = self.shared(first, second)
        return self.pixels[first][rows_first], self.pixels[second][rows_second]

    def without(self, dropped: Array) -> "Tracks":
        kept = [~np.isin(ids, dropped) for ids in self.ids]
        ids, pixels = (
            [one[rows] for one, rows in zip(part, kept, strict=True)] for part in (self.ids, self.pixels)
        )
        return Tracks(ids, pixels, self.cuts)

    def spaced(self, travel_px: float, longest_gap: int, kept: float = 0.6) -> list[int]:
        """Frames between which the picture moves by about `travel_px` and a share `kept` of tracks lives."""
        keys = [0]
        for index in range(1, len(self.ids)):
            before, after = self.pairs(keys[-1], index)
            if (
                index - keys[-1] >= longest_gap
                or index == len(self.ids) - 1
                or len(before) < kept * len(self.ids[keys[-1]])
                or (len(before) and np.percentile(np.linalg.norm(after - before, axis=1), 75) > travel_px)
            ):
                keys.append(index)
        return keys


def track(clip: Clip, progress: Progress) -> Tracks:
    ids, pixels, survivals, thumbnails = [], [], [], []
    live_ids, live = np.empty(0, np.int32), np.empty((0, 2), np.float32)
    previous = clip.grey(0)
    velocity, patches = live, cut_patches(previous, live)
    born = after_refill = 0
    for index in range(clip.count):
        progress("Tracking", index / clip.count)
        grey = clip.grey(index)
        soft = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
        survival = 0.0
        if len(live):
            moved, found = _followed(previous, grey, live, velocity)
            patches, alike = align(patches, soft, moved)
            found &= alike
            patches, survival = patches.select(found), float(found.mean())
            moved = patches.warp[:, :, 2].copy()
            live_ids, live, velocity = live_ids[found], moved, moved - live[found]
        if len(live) <= 0.93 * after_refill or index % 8 == 0:
            fresh = _new_corners(grey, live)
            live_ids = np.concatenate([live_ids, np.arange(born, born + len(fresh), dtype=np.int32)])
            velocity = np.concatenate([velocity, _nearest_velocity(fresh, live, velocity)])
            live, patches = np.concatenate([live, fresh]), patches.joined(cut_patches(soft, fresh))
            born, after_refill = born + len(fresh), len(live)
        previous = grey
        ids.append(live_ids)
        pixels.append(live + 0.5)
        survivals.append(survival)
        thumbnails.append(thumbnail(grey))
    cuts = find_cuts(clip, np.array(survivals), np.array(thumbnails))
    return _without_overlays(Tracks(ids, pixels, cuts), grey.size / CELL_PX**2)


def cells_of(pixels: Array) -> int:
    """Parts of the picture count, not tracks: one passing car can hold more corners than a whole car park."""
    return len(np.unique(pixels // CELL_PX, axis=0))


def _without_overlays(tracks: Tracks, picture_cells: float) -> Tracks:
    """A logo, a time stamp or a bonnet stays put while the picture moves, and outlives every track."""
    fixed_ids = [np.empty(0, np.int32)]
    for first in range(0, len(tracks.ids) - 1, OVERLAY_FRAMES):
        last = min(first + OVERLAY_FRAMES, len(tracks.ids) - 1)
        before, after = tracks.pairs(first, last)
        travel_px = np.linalg.norm(after - before, axis=1)
        if cells_of(before[travel_px > 3]) > max(0.25 * picture_cells, 4 * cells_of(before[travel_px < 0.3])):
            fixed_ids.append(tracks.ids[first][tracks.shared(first, last)[0]][travel_px < 0.3])
    return tracks.without(np.concatenate(fixed_ids))


def _followed(before: Array, after: Array, points: Array, velocity: Array) -> tuple[Array, Array]:
    """Looks where each point was heading, then again from afar for those that do not come back."""

    def round_trip(start: Array, step: Array, levels: int) -> tuple[Array, Array]:
        settings = {"winSize": (13, 13), "maxLevel": levels, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        end, there, _ = cv2.calcOpticalFlowPyrLK(before, after, start, start + step, **settings)
        returned, back, _ = cv2.calcOpticalFlowPyrLK(after, before, end, end - step, **settings)
        return end, ((there & back).ravel() > 0) & (np.linalg.norm(returned - start, axis=1) < ROUND_TRIP_PX)

    moved, found = round_trip(points, velocity, 1)
    if not found.all():
        lost = ~found
        moved[lost], found[lost] = round_trip(points[lost], velocity[lost], 4)
    return moved, found & ((moved > 3) & (moved < np.array(after.shape[::-1]) - 4)).all(axis=1)


def _new_corners(grey: Array, live: Array) -> Array:
    """The best corners of each cell that has room, so that a faint road is tracked beside a busy tree."""
    free = np.zeros(grey.shape, np.uint8)
    free[tuple(live[:, ::-1].round().astype(int).T)] = 1
    free = 1 - cv2.dilate(free, np.ones((13, 13), np.uint8))
    strength = cv2.cornerMinEigenVal(grey, 5)
    peaks = (strength == cv2.dilate(strength, np.ones((9, 9), np.uint8))) & (strength > 4e-5) & (free > 0)
    rows, columns = np.nonzero(peaks[6:-6, 6:-6])
    order = np.argsort(-strength[rows + 6, columns + 6], kind="stable")
    corners = np.concatenate([live, np.column_stack([columns, rows])[order] + 6]).astype(np.float32)
    cells = (corners // CELL_PX).astype(int) @ (1, 1000)
    by_cell = np.argsort(cells, kind="stable")
    rank = np.empty(len(cells), int)
    rank[by_cell] = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    per_cell = CORNERS_PER_CELL * max(1, 640 * 360 / grey.size)
    return corners[len(live) :][rank[len(live) :] < per_cell]


def _nearest_velocity(fresh: Array, live: Array, velocity: Array) -> Array:
    if not len(live) or not len(fresh):
        return np.zeros_like(fresh)
    return velocity[((live**2).sum(axis=1) - 2 * fresh @ live.T).argmin(axis=1)]
