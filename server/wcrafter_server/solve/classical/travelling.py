"""Cameras that travel: a seed from COLMAP, grown a keyframe at a time, then the frames between."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot.camera import Camera

from ..lens import blended, usual_focal_px
from .bundle import ROUGH_PX, adjust
from .landmarks import locate, resect
from .seed import seed_cameras
from .tracks import Tracks

SEED_KEYS = 12
WINDOW_KEYS = 8
HALT_SHARE = 0.25  # of a long step between keyframes: under it, the camera has all but stopped
LONGEST_HALT_KEYS, ENOUGH_RANGED = 60, 30
CALIBRATING_KEYS = 60
HELD_BACK_EVERY = 11  # a prime, so that it does not fall in with the bundle's thinning
CLEARLY_BETTER = 0.95  # of the tracks' error
MOST_DISTORTION, MOST_DECENTRING = 0.4, 0.04  # k1, and a share of the picture's longer side
STAGE = "Solving the camera"


@dataclass(frozen=True)
class Travel:
    cameras: list[Camera]
    error_px: float
    explained: float  # the share of tracks that stand still in the solved scene
    focal_measured: bool
    held_back_px: float  # the error of the tracks that the keyframes were not fitted to


@dataclass(frozen=True)
class Sparse:
    points: Array  # (n, 3)
    frames: Array  # (n,): about when each was seen
    on_ground: Array | None = None  # (n,), where the classes are known


def solve_travel(every: Tracks, size: Size, focal_px: float | None, progress: Progress) -> Travel | None:
    """None when the tracks hold no believable 3D scene."""
    tracks = every.without(np.arange(0, len(every.lifetimes), HELD_BACK_EVERY))
    keys = tracks.spaced(max(size) / 16, max(1, len(tracks.ids) // 16))
    cameras = _best_seed(tracks, keys, size, focal_px, progress)
    if not cameras:
        return None
    cameras = _grown(tracks, keys, cameras, lambda done: progress(STAGE, 0.3 + 0.3 * done))
    # Only turning reveals the lens, so it is measured where the camera turns most.
    block = _most_turning(keys, cameras)
    cameras = _calibrated(tracks, {key: cameras[key] for key in block}, focal_px is None)
    turning_degrees = np.degrees(
        np.sqrt(np.var([camera.rotation[2] for camera in cameras.values()], axis=0).sum())
    )
    # With hardly any turning, a rolling shutter alone can halve the estimate.
    shortest, longest = (0.25, 8.0) if turning_degrees > 2 else (0.5, 1.3)
    if focal_px is None and not shortest < cameras[block[0]].intrinsics[0, 0] / max(size) < longest:
        travel = solve_travel(every, size, usual_focal_px(size), progress)
        return travel and replace(travel, focal_measured=False)
    cameras = _grown(tracks, keys, cameras, lambda done: progress(STAGE, 0.6 + 0.3 * done))
    marks = [locate(every, window) for window in _windows(cameras)]
    errors = np.concatenate([each.error_px for each in marks])
    held_back = errors[np.concatenate([each.ids for each in marks]) % HELD_BACK_EVERY == 0]
    error_px, held_back_px = float(np.median(errors)), float(np.median(held_back)) if len(held_back) else 0.0
    explained = float(np.mean(errors < 1))
    return Travel(cameras_between(cameras, every), error_px, explained, focal_px is None, held_back_px)


def sparse_scene(tracks: Tracks, cameras: list[Camera], on_ground: Array | None = None) -> Sparse:
    """The tracks that stand still and show enough parallax to be placed. `on_ground` is by id."""
    keys = tracks.spaced(max(cameras[0].size) / 40, max(1, len(cameras) // 16), kept=0.75)
    points, frames, ids = [np.empty((0, 3))], [np.empty(0)], [np.empty(0, int)]
    for window in _windows({key: cameras[key] for key in keys}):
        marks = locate(tracks, window)
        marks = marks.select((marks.error_px < 0.7) & (marks.parallax_px > 2 + 10 * marks.error_px))
        points.append(marks.points)
        ids.append(marks.ids)
        frames.append(np.full(len(marks.ids), np.mean(list(window))))
    return Sparse(
        np.concatenate(points),
        np.concatenate(frames),
        None if on_ground is None else on_ground[np.concatenate(ids)],
    )


def cameras_between(known: dict[int, Camera], tracks: Tracks) -> list[Camera]:
    """A camera for every frame, fitted to the tracks where it is not known."""
    keys = sorted(known)
    cameras = dict(known)
    for key, next_key in pairwise(keys):
        if next_key > key + 1:
            start, end = known[key], known[next_key]
            marks, stride = locate(tracks, {key: start, next_key: end}), _distance(start, end)
            for frame in range(key + 1, next_key):
                guess = blended(start, end, (frame - key) / (next_key - key))
                cameras[frame] = resect(guess, marks, tracks, frame, stride)
    return [cameras[min(max(frame, keys[0]), keys[-1])] for frame in range(len(tracks.ids))]


def _distance(start: Camera, end: Camera) -> float:
    return float(np.linalg.norm(end.position - start.position))


def _windows(cameras: dict[int, Camera]) -> list[dict[int, Camera]]:
    keys = sorted(cameras)
    starts = range(0, max(1, len(keys) - WINDOW_KEYS // 2), WINDOW_KEYS // 2)
    return [{key: cameras[key] for key in keys[start : start + WINDOW_KEYS]} for start in starts]


def _best_seed(
    tracks: Tracks, keys: list[int], size: Size, focal_px: float | None, progress: Progress
) -> dict[int, Camera]:
    """Tries a few runs of keyframes, until most tracks of one are still points with parallax."""
    best, best_share = {}, 0.2
    starts = np.linspace(0, max(0, len(keys) - SEED_KEYS), 4).astype(int)
    for attempt, start in enumerate(dict.fromkeys(starts.tolist())):
        progress(STAGE, attempt / 14)
        cameras = seed_cameras(tracks, keys[start : start + SEED_KEYS], size, focal_px)
        if len(cameras) < 3:
            continue
        cameras = adjust(tracks, cameras, {min(cameras)}, (focal_px is None, False), 10, ROUGH_PX)
        marks = locate(tracks, cameras)
        share = float(np.mean((marks.error_px < 1) & (marks.parallax_px > 2)))
        if share > best_share:
            best, best_share = cameras, share
        if share > 0.6:
            break
    return best


def _grown(
    tracks: Tracks, keys: list[int], seed: dict[int, Camera], progress: Callable[[float], None]
) -> dict[int, Camera]:
    cameras = dict(seed)
    ahead = [key for key in keys if key > min(seed) and key not in seed]
    for key in ahead + [key for key in reversed(keys) if key < min(seed)]:
        progress(len(cameras) / len(keys))
        near = sorted(cameras, key=lambda known: abs(known - key))[:LONGEST_HALT_KEYS]
        # Through a halt the window reaches back to where the camera moved, or the scale would be lost.
        apart = _apart(near, cameras)
        near = list(dict.fromkeys(near[: WINDOW_KEYS - 1] + apart[: WINDOW_KEYS // 2]))
        window = {known: cameras[known] for known in near}
        last, before = window[near[0]], window[near[1]]
        guess = blended(before, last, (key - near[1]) / (near[0] - near[1]))
        stride = _distance(last, window[near[-1]]) / len(near)
        marks = locate(tracks, window)
        # Tracks that began in a halt have no distance yet, and would pass for far ones.
        ranged = np.isin(marks.ids, np.intersect1d(tracks.ids[key], tracks.ids[apart[:2][-1]]))
        marks = marks.select(ranged) if ranged.sum() > ENOUGH_RANGED else marks
        window[key] = resect(guess, marks, tracks, key, stride)
        held = set(near[min(3, len(near) - 2) :]) | set(seed)
        cameras |= adjust(tracks, window, held, (False, False), 4)
    return cameras


def _apart(keys: list[int], cameras: dict[int, Camera]) -> list[int]:
    """The first, and each that is at another place than the one before."""
    steps = [_distance(cameras[one], cameras[other]) for one, other in pairwise(sorted(keys))]
    halt, apart = HALT_SHARE * np.percentile(steps, 90), keys[:1]
    for key in keys:
        if _distance(cameras[key], cameras[apart[-1]]) > halt:
            apart.append(key)
    return apart


def _most_turning(keys: list[int], cameras: dict[int, Camera]) -> list[int]:
    forwards = np.array([cameras[key].rotation[2] for key in keys])
    starts = range(max(1, len(keys) - CALIBRATING_KEYS + 1))
    start = max(starts, key=lambda start: forwards[start : start + CALIBRATING_KEYS].var(axis=0).sum())
    return keys[start : start + CALIBRATING_KEYS]


def _calibrated(tracks: Tracks, cameras: dict[int, Camera], free_focal: bool) -> dict[int, Camera]:
    """Distortion and decentring are kept only where they clearly help: they can also bend a flat scene."""
    held = {min(cameras)}
    plain = adjust(tracks, cameras, held, (free_focal, False), 8, ROUGH_PX)
    for _ in range(4):  # focal length trades against depth, so each run starts from fresh landmarks
        before, plain = plain, adjust(tracks, plain, held, (free_focal, False), 6)
        if np.allclose(before[min(held)].intrinsics, plain[min(held)].intrinsics, rtol=0.003):
            break
    full = adjust(
        tracks, adjust(tracks, plain, held, (free_focal, True), 6, ROUGH_PX), held, (free_focal, True), 6
    )
    errors = [np.median(locate(tracks, candidate).error_px) for candidate in (plain, full)]
    lens = full[min(full)]
    decentring = np.abs(lens.intrinsics[:2, 2] - np.divide(lens.size, 2)).max() / max(lens.size)
    is_sane = abs(lens.distortion[0]) < MOST_DISTORTION and decentring < MOST_DECENTRING
    return full if errors[1] < CLEARLY_BETTER * errors[0] and is_sane else plain
