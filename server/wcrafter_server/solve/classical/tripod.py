"""Cameras that stay in one place: locked off, panning or zooming."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.optimize import least_squares, minimize_scalar

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import best_rotation, unit

from ..lens import centred_camera, rigid, usual_focal_px
from .tracks import Tracks, cells_of

FEWEST_TRACKS = 8
EXPLAINED_PX = 1.5
SLIGHT_PARALLAX_PX = 4.0  # if nine tracks in ten have less, it is too little to measure depth by


@dataclass(frozen=True)
class Turn:
    before: Camera
    after: Camera

    def errors_px(self, before: Array, after: Array) -> Array:
        return np.linalg.norm(self.after.project(self.before.rays(before))[0] - after, axis=1)


@dataclass(frozen=True)
class TripodFit:
    focal_px: float
    focal_measured: bool
    explained: float  # the share of the tracked picture that needs no parallax
    locked: bool
    zooms: bool


def fit_tripod(tracks: Tracks, size: Size, focal_px: float | None) -> TripodFit:
    """How well turning on the spot explains the tracks, judged over the longest spans that they bridge."""
    keys = tracks.spaced(size[0] / 4, len(tracks.ids), kept=0.45)
    # A camera that goes and comes back is caught half-way.
    halves = [(first, (first + last) // 2) for first, last in pairwise(keys) if last - first > 8]
    spans = [span for span in (*pairwise(keys), *halves) if len(tracks.shared(*span)[0]) >= FEWEST_TRACKS]
    spans = spans[:: len(spans) // 12 + 1]
    samples = [_background_sample(tracks, *span, tracks.lifetimes) for span in spans]
    focal, measured = focal_px or usual_focal_px(size), False
    if all(np.median(np.linalg.norm(after - before, axis=1)) < 0.5 for before, after in samples):
        return TripodFit(focal, False, 1.0, True, False)

    def cost(log_focal: float, zooms: bool = True) -> float:
        turns = [_fit_turn(before, after, size, np.exp(log_focal), zooms) for before, after in samples]
        return float(
            np.mean(
                [
                    np.log1p(turn.errors_px(*pair) ** 2).mean()
                    for turn, pair in zip(turns, samples, strict=True)
                ]
            )
        )

    if focal_px is None:
        best = minimize_scalar(cost, bounds=np.log(np.array([0.3, 5]) * max(size)), options={"xatol": 0.01})
        measured = bool(min(cost(best.x - 0.4), cost(best.x + 0.4)) > 1.05 * best.fun + 0.01)
        focal = float(np.exp(best.x)) if measured else focal
    zooms = cost(np.log(focal), zooms=False) > 1.5 * cost(np.log(focal)) + 0.1
    shares = [
        _explained_share(_fit_turn(*sample, size, focal, zooms), *tracks.pairs(*span))
        for span, sample in zip(spans, samples, strict=True)
    ]
    return TripodFit(focal, measured, float(np.mean(shares)), False, zooms)


def tripod_cameras(tracks: Tracks, size: Size, fit: TripodFit) -> list[Camera]:
    cameras = [centred_camera(size, fit.focal_px)]
    if fit.locked:
        return cameras * len(tracks.ids)
    lifetimes = tracks.lifetimes.copy()
    for key, next_key in pairwise(tracks.spaced(size[0] / 10, 48)):
        focal = cameras[key].intrinsics[0, 0]
        for index in range(key + 1, next_key + 1):
            camera = cameras[-1]
            if np.count_nonzero(lifetimes[tracks.ids[key][tracks.shared(key, index)[0]]]) >= FEWEST_TRACKS:
                after = _fit_turn(
                    *_background_sample(tracks, key, index, lifetimes), size, focal, fit.zooms
                ).after
                camera = replace(after, world_to_camera=rigid(after.rotation @ cameras[key].rotation))
            # Once seen to move, a track has no say, even when the background's are lost.
            rows, later_rows = tracks.shared(index - 1, index)
            directions = cameras[-1].rays(tracks.pixels[index - 1][rows]) @ cameras[-1].rotation
            strays = (
                np.linalg.norm(camera.project(directions)[0] - tracks.pixels[index][later_rows], axis=1) > 2
            )
            if np.count_nonzero(~strays) >= 3:
                lifetimes[tracks.ids[index][later_rows[strays]]] = 0
            cameras.append(camera)
    return cameras


def _explained_share(turn: Turn, before: Array, after: Array) -> float:
    errors_px = turn.errors_px(before, after)
    if np.percentile(errors_px, 90) < SLIGHT_PARALLAX_PX:
        return 1.0
    explained = errors_px < EXPLAINED_PX
    return cells_of(before[explained]) / cells_of(before)


def _background_sample(tracks: Tracks, first: int, second: int, lifetimes: Array) -> tuple[Array, Array]:
    """Shared tracks, drawn by their lifetimes, since the background outlasts what passes."""
    weights = np.cumsum(lifetimes[tracks.ids[first][tracks.shared(first, second)[0]]] ** 1.5)
    drawn = np.searchsorted(weights, np.linspace(0.5, weights[-1], 300))
    before, after = tracks.pairs(first, second)
    return before[drawn].astype(float), after[drawn].astype(float)


def _fit_turn(before: Array, after: Array, size: Size, focal: float, zooms: bool) -> Turn:
    start = centred_camera(size, focal)
    rays = start.rays(before)

    def camera(values: Array) -> Camera:
        return centred_camera(size, focal * np.exp(values[3] * zooms), rigid(cv2.Rodrigues(values[:3])[0]))

    # Starting from the majority's motion keeps a large moving subject from dragging the camera along.
    majority = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=4)[1].ravel() > 0
    majority |= majority.sum() < 3
    turn = cv2.Rodrigues(best_rotation(unit(rays[majority]), unit(start.rays(after[majority]))))[0]
    fit = least_squares(
        lambda values: (camera(values).project(rays)[0] - after).ravel(),
        np.append(turn, 0),
        loss="cauchy",
        f_scale=0.7,
        ftol=1e-4,
        max_nfev=30,
    )
    return Turn(start, camera(fit.x))
