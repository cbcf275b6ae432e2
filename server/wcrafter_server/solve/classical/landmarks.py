"""Tracks as 3D points, as a direction and a nearness, so that far hills hold the camera's rotation too."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import unit

from ..lens import posed
from .tracks import Tracks

FEWEST_LANDMARKS = 10


@dataclass(frozen=True)
class Sightings:
    """One row for each view of each track that is seen twice or more."""

    ids: Array  # of the tracks
    track: Array  # an index into `ids`
    view: Array
    pixels: Array

    def summed(self, values: Array) -> Array:
        return np.bincount(self.track, values, len(self.ids))


@dataclass(frozen=True)
class Landmarks:
    ids: Array
    origins: Array  # where the camera was that first saw each
    directions: Array  # unit, from there
    nearness: Array  # 1 / distance
    error_px: Array
    parallax_px: Array

    def select(self, rows: Array) -> "Landmarks":
        return Landmarks(*(values[rows] for values in vars(self).values()))

    def directions_from(self, positions: Array) -> Array:
        return self.directions + self.nearness[:, None] * (self.origins - positions)

    @property
    def points(self) -> Array:
        return self.origins + self.directions / self.nearness[:, None]


def sightings(tracks: Tracks, frames: list[int], among: Array | None = None) -> Sightings:
    ids = np.concatenate([tracks.ids[frame] for frame in frames])
    view = np.repeat(np.arange(len(frames)), [len(tracks.ids[frame]) for frame in frames])
    pixels = np.concatenate([tracks.pixels[frame] for frame in frames]).astype(float)
    unique, counts = np.unique(ids, return_counts=True)
    unique = unique[counts > 1] if among is None else np.intersect1d(unique[counts > 1], among)
    rows = np.isin(ids, unique)
    return Sightings(unique, np.searchsorted(unique, ids[rows]), view[rows], pixels[rows])


def locate(tracks: Tracks, cameras: dict[int, Camera]) -> Landmarks:
    """Triangulates every track that two of the cameras, keyed by frame, see."""
    frames = sorted(cameras)
    seen = sightings(tracks, frames)
    rays = np.empty((len(seen.view), 3))
    for view, frame in enumerate(frames):
        rows = seen.view == view
        rays[rows] = unit(cameras[frame].rays(seen.pixels[rows]) @ cameras[frame].rotation)
    positions = np.array([cameras[frame].position for frame in frames])[seen.view]
    first = np.unique(seen.track, return_index=True)[1]
    gap = np.cross(rays, rays[first][seen.track])
    lever = np.cross(rays, positions[first][seen.track] - positions)
    leverage = seen.summed((lever**2).sum(axis=1)) + 1e-30
    nearness = np.maximum(-seen.summed((lever * gap).sum(axis=1)) / leverage, 0)
    views = seen.summed(np.ones(len(rays))) - 1
    misses = gap + nearness[seen.track, None] * lever
    focal = cameras[frames[0]].intrinsics[0, 0]
    error = focal * np.sqrt(seen.summed((misses**2).sum(axis=1)) / views)
    parallax = focal * nearness * np.sqrt(leverage / views)
    return Landmarks(seen.ids, positions[first], rays[first], nearness, error, parallax)


def resect(guess: Camera, landmarks: Landmarks, tracks: Tracks, frame: int, stride: float) -> Camera:
    """The frame's camera from the landmarks that it sees. `stride` is how far off the guess may well be."""
    good = landmarks.select(landmarks.error_px < 1)
    _, rows, seen_rows = np.intersect1d(good.ids, tracks.ids[frame], assume_unique=True, return_indices=True)
    if len(rows) < FEWEST_LANDMARKS:
        return guess
    step = len(rows) // 300 + 1
    good, seen = good.select(rows[::step]), tracks.pixels[frame][seen_rows[::step]]
    directions, start = good.directions_from(guess.position), guess.position

    def errors(values: Array) -> Array:
        turned = (directions - good.nearness[:, None] * (stride * values[3:])) @ turn(values).T
        # The last three hold the position at the guess where parallax says nothing.
        return np.append(guess.to_pixels(turned) - seen, values[3:])

    def turn(values: Array) -> Array:
        return cv2.Rodrigues(values[:3])[0] @ guess.rotation

    values = np.zeros(6)
    for loss in ("soft_l1", "cauchy"):
        values = least_squares(errors, values, loss=loss, f_scale=0.4, ftol=1e-3, x_scale="jac").x
    return replace(guess, world_to_camera=posed(turn(values), start + stride * values[3:]))
