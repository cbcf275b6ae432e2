"""Bundle adjustment of a run of keyframes.

COLMAP's own drops far and short tracks and knows nothing of time. On a road, that leaves it the traffic.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import unit

from ..lens import posed, usual_focal_px
from .landmarks import FEWEST_LANDMARKS, Landmarks, Sightings, locate, sightings
from .tracks import Tracks

ROBUST_PX, ROUGH_PX = 0.3, 1.5  # a sighting this far off counts half; the second, while far from the answer
STEADINESS_PX = 3.0  # what doubling the speed between keyframes costs
SCALE_PRIOR_PX = 300.0  # the same for the whole path, where nothing else holds its size
FOCAL_PRIOR_PX = 2.0  # what a focal length e times the usual costs
DISTORTION_PRIOR_PX = 3.0  # and a k1 of 1
CENTRE_PRIOR = 0.3  # what each pixel between the lens's axis and the picture's middle costs
MENDING_STEPS, MENDING_DAMPING = 3, 1e-4
LENS_TERMS = 4
_LONGEST_LENS_STEP = np.array([1, 1, 50, 50])
MOST_SIGHTINGS = 30000


@dataclass(frozen=True)
class _State:
    rotations: Array
    positions: Array
    lens: Array  # log focal length in pixels, k1, and the axis's offset from the picture's middle
    landmarks: Landmarks


def adjust(
    tracks: Tracks,
    cameras: dict[int, Camera],
    held: set[int],
    free_lens: tuple[bool, bool],
    steps: int,
    robust_px: float = ROBUST_PX,
) -> dict[int, Camera]:
    """Levenberg-Marquardt over the cameras not `held`, and (focal length, rest of the lens) where free."""
    frames = sorted(cameras)
    first = cameras[frames[0]]
    landmarks = locate(tracks, cameras)
    if len(landmarks.ids) < FEWEST_LANDMARKS:
        return cameras
    landmarks = landmarks.select(landmarks.error_px < max(1.0, 3 * np.median(landmarks.error_px)))
    thinning = sum(len(tracks.ids[frame]) for frame in frames) // MOST_SIGHTINGS + 1
    landmarks = landmarks.select(landmarks.ids % thinning == 0)
    seen = sightings(tracks, frames, landmarks.ids)
    middle = np.divide(first.size, 2)
    state = _State(
        np.array([cameras[frame].rotation for frame in frames]),
        np.array([cameras[frame].position for frame in frames]),
        np.array([np.log(first.intrinsics[0, 0]), first.distortion[0], *(first.intrinsics[:2, 2] - middle)]),
        landmarks,
    )
    pixels = seen.pixels - middle
    free = np.append(
        np.repeat([frame not in held for frame in frames], 6), np.repeat(free_lens, (1, LENS_TERMS - 1))
    )
    prior, expected = _priors(frames, state.positions, usual_focal_px(first.size), len(held) < 2)

    def prior_errors(state: _State) -> Array:
        return prior @ np.append(np.hstack([0 * state.positions, state.positions]), state.lens) - expected

    def cost(state: _State) -> float:
        squares = ((_projected(state, seen)[0] - pixels) ** 2).sum(axis=1)
        return float(robust_px**2 * np.log1p(squares / robust_px**2).sum() + (prior_errors(state) ** 2).sum())

    def stepped(state: _State, damping: float) -> _State:
        return _stepped(state, seen, pixels, prior, prior_errors(state), free, damping, robust_px)

    damping, present = 1e-6, cost(state)
    for _ in range(steps):
        trial = stepped(state, damping)
        gain = present - cost(trial)
        # In a turn, focal length, rotation and scale trade along a curved valley, which a long step leaves.
        # Refusing such steps crawls, and stops at a false lens. A few short ones lead back into it.
        for _ in range(MENDING_STEPS * any(free_lens)):
            if gain > 0:
                break
            trial = stepped(trial, max(damping, MENDING_DAMPING))
            gain = present - cost(trial)
        if gain > 0:
            state, present, damping = trial, present - gain, max(damping / 10, 1e-9)
            if gain < 3e-5 * present:
                break
        else:
            damping *= 30
    intrinsics, distortion = first.intrinsics.copy(), np.pad(state.lens[1:2], (0, 7))
    intrinsics[0, 0] = intrinsics[1, 1] = np.exp(state.lens[0])
    intrinsics[:2, 2] = middle + state.lens[2:]
    return {
        frame: Camera(first.size, intrinsics, posed(rotation, position), distortion)
        for frame, rotation, position in zip(frames, state.rotations, state.positions, strict=True)
    }


def _priors(
    frames: list[int], positions: Array, usual_focal: float, holds_scale: bool
) -> tuple[Array, Array]:
    """Rows that ask for a steady velocity and a usual lens, over each view's pose, then the lens."""
    velocity = np.diff(np.eye(len(frames)), axis=0) / np.diff(frames)[:, None]
    speed = np.linalg.norm(velocity @ positions, axis=1).mean() + 1e-12
    unsteadiness = np.kron(np.diff(velocity, axis=0) * STEADINESS_PX / speed, np.eye(3, 6, 3))
    # A smaller path is a steadier one, so the steps would go on shrinking it and never find the lens.
    outwards, size_px = positions - positions.mean(axis=0), SCALE_PRIOR_PX * holds_scale
    size = np.hstack([0 * outwards, outwards]).ravel() * size_px / ((outwards**2).sum() + 1e-24)
    rows = np.vstack([unsteadiness, size])
    prior = np.pad(rows, (0, LENS_TERMS))
    prior[-LENS_TERMS:, -LENS_TERMS:] = np.diag(
        [FOCAL_PRIOR_PX, DISTORTION_PRIOR_PX, CENTRE_PRIOR, CENTRE_PRIOR]
    )
    return prior, np.append(
        np.zeros(len(unsteadiness)), [size_px, FOCAL_PRIOR_PX * np.log(usual_focal), 0, 0, 0]
    )


def _projected(state: _State, seen: Sightings) -> tuple[Array, Array]:
    """Pixels from the picture's middle, and the points in their cameras' axes."""
    directions = state.landmarks.select(seen.track).directions_from(state.positions[seen.view])
    points = np.einsum("nij,nj->ni", state.rotations[seen.view], directions)
    points[:, 2] = np.maximum(points[:, 2], 1e-3)
    flat = points[:, :2] / points[:, 2:]
    bent = flat * (1 + state.lens[1] * (flat**2).sum(axis=1, keepdims=True))
    return np.exp(state.lens[0]) * bent + state.lens[2:], points


def _stepped(
    state: _State,
    seen: Sightings,
    pixels: Array,
    prior: Array,
    prior_errors: Array,
    free: Array,
    damping: float,
    robust_px: float,
) -> _State:
    """One Gauss-Newton step, with the landmarks eliminated by their Schur complement."""
    projected, points = _projected(state, seen)
    marks, views, count = state.landmarks, len(state.positions), len(seen.ids)
    errors, flat, focal = projected - pixels, points[:, :2] / points[:, 2:], np.exp(state.lens[0])
    weight = (1 + (errors**2).sum(axis=1) / robust_px**2)[:, None, None] ** -0.5
    radius2 = (flat**2).sum(axis=1)[:, None, None]
    lens = np.eye(2) * (1 + state.lens[1] * radius2) + 2 * state.lens[1] * flat[:, :, None] * flat[:, None]
    by_point = np.concatenate([lens, -lens @ flat[:, :, None]], axis=2) * (
        weight * focal / points[:, 2:, None]
    )
    by_world = by_point @ state.rotations[seen.view]
    sideways = unit(np.cross(marks.directions, (0.48, 0.6, 0.64)))
    tangents = np.stack([sideways, np.cross(marks.directions, sideways)], axis=2)
    lever = marks.origins[seen.track] - state.positions[seen.view]
    by_mark = by_world @ np.concatenate([tangents[seen.track], lever[:, :, None]], axis=2)
    # A landmark at infinity that is pulled beyond it stays there.
    pull = seen.summed((by_mark[:, :, 2] * errors * weight[:, 0]).sum(axis=1))
    by_mark[((marks.nearness == 0) & (pull > 0))[seen.track], :, 2] = 0
    # Columns: the view's turn and position, the lens, and last the error itself.
    by_view = np.concatenate(
        [
            np.cross(points[:, None], by_point),
            -by_world * marks.nearness[seen.track, None, None],
            weight * np.stack([projected - state.lens[2:], focal * flat * radius2[:, 0]], axis=2),
            weight * np.eye(2),
            weight * errors[..., None],
        ],
        axis=2,
    )
    system = np.column_stack([prior, prior_errors])
    system = system.T @ system
    coupling = np.zeros((count, 3, len(system)))
    own = np.zeros((count, 3, 3))
    bounds, shared = np.searchsorted(seen.view, np.arange(views + 1)), LENS_TERMS + 1
    for view in range(views):
        rows, columns = slice(bounds[view], bounds[view + 1]), np.r_[6 * view : 6 * view + 6, -shared:0]
        block, across = by_view[rows].reshape(-1, 6 + shared), by_mark[rows].transpose(0, 2, 1)
        system[np.ix_(columns, columns)] += block.T @ block
        coupled = across @ by_view[rows]
        coupling[seen.track[rows], :, 6 * view : 6 * view + 6] = coupled[..., :6]
        coupling[seen.track[rows], :, -shared:] += coupled[..., 6:]
        own[seen.track[rows]] += across @ by_mark[rows]
    inverse = np.linalg.inv(own + np.eye(3) * (damping * own + 1e-6))
    system += np.diag(damping * system.diagonal() + 1e-9)
    for start in range(0, count, 256):  # tracks born together touch few views
        columns = np.flatnonzero(coupling[start : start + 256].any(axis=(0, 1)))
        part = coupling[start : start + 256][..., columns]
        solved = inverse[start : start + 256] @ part
        system[np.ix_(columns, columns)] -= part.reshape(-1, len(columns)).T @ solved.reshape(
            -1, len(columns)
        )
    step = np.zeros(len(free))
    step[free] = -np.linalg.solve(system[:-1, :-1][np.ix_(free, free)], system[:-1, -1][free])
    mark_step, view_step = (
        -(inverse @ (coupling @ np.append(step, 1))[..., None])[..., 0],
        step[:-LENS_TERMS].reshape(-1, 6),
    )
    moved = replace(
        marks,
        directions=unit(marks.directions + (tangents @ mark_step[:, :2, None])[..., 0]),
        nearness=np.maximum(marks.nearness + mark_step[:, 2], 0),
    )
    turns = Rotation.from_rotvec(view_step[:, :3]).as_matrix()
    return _State(
        turns @ state.rotations,
        state.positions + view_step[:, 3:],
        state.lens + step[-LENS_TERMS:].clip(-_LONGEST_LENS_STEP, _LONGEST_LENS_STEP),
        moved,
    )
