"""A shot's place in the world: metres, Z up, the ground at z = 0, the first camera over the origin facing +Y.

The corrections each take a shot and return a new `solver_to_world` for `Shot.placed`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import WCrafterError
from . import Shot
from .camera import Camera
from .levelling import Level, degrees_between, floor_height, unit

EYE_HEIGHT_M = 1.6
AERIAL_HEIGHT_M = 60.0
_LOOKING_DOWN = -0.15  # the sine of the pitch
_USUAL_HEIGHT_SPREAD = 0.6  # of its logarithm
GIVEN_SCALE = "from the given camera height"
Z_UP = np.array([0.0, 0.0, 1.0])


def minimal_rotation(source: Array, target: Array) -> Array:
    """The smallest rotation that takes one direction to another (Rodrigues)."""
    source, target = unit(source), unit(target)
    axis = np.cross(source, target)
    angle = math.atan2(np.linalg.norm(axis), source @ target)
    if np.linalg.norm(axis) < 1e-9:  # parallel or opposite: any axis square to them serves
        axis = np.cross(source, np.eye(3)[np.abs(source).argmin()])
    cross = np.cross(np.eye(3), unit(axis))
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


def standing(first: Camera, up: Array, height: float, metres_per_unit: float) -> Array:
    """The similarity to a world where `first` is `height` of its own units over the origin, facing +Y."""
    tilt = minimal_rotation(up, Z_UP)
    _, down, forward = first.rotation @ tilt.T
    # Looking straight down, the top of the picture is ahead.
    heading = unit((forward if abs(forward[2]) < 0.999 else down * forward[2]) * (1, 1, 0))
    rotation = np.array([np.cross(heading, Z_UP), heading, Z_UP]) @ tilt
    transform = np.eye(4)
    transform[:3, :3] = rotation * metres_per_unit
    transform[:3, 3] = (height * Z_UP - rotation @ first.position) * metres_per_unit
    return transform


def place(
    level: Level,
    points: Array,
    cameras: Sequence[Camera],
    fps: float,
    camera_height: float | None = None,
    metric: bool = False,
    heights_m: Sequence[tuple[float, float]] = (),
    all_is_far: bool = False,
) -> tuple[Array, dict[str, Any]]:
    """The `solver_to_world` of a levelled scene, and what its report should say of it.

    `heights_m` are what subjects say of the camera's height, each with the spread of its logarithm.
    """
    height = floor_height(level, points, cameras)
    if camera_height is not None:
        metres, scale = checked_height(camera_height), GIVEN_SCALE
    elif metric:
        metres, scale = height, "metric"
    else:
        looks_down = cameras[0].rotation[2] @ level.up < _LOOKING_DOWN
        aerial = level.ground is not None and (
            (all_is_far and looks_down) or _flies(cameras, points, level.up, height, fps)
        )
        metres = AERIAL_HEIGHT_M if aerial else EYE_HEIGHT_M
        scale = f"assumed: {'an aerial' if aerial else 'a'} camera {metres:g} m above the ground"
        if heights_m and (sized := _agreed_height(heights_m, metres)):
            metres, scale = sized, "from the sizes of people and vehicles"
    findings = {
        "gravity_from": level.cues or ["the way the camera is held"],
        "gravity_sureness": "low" if level.warning else "high" if len(level.cues) > 1 else "medium",
        "ground_slope_degrees": level.ground and round(degrees_between(level.ground.normal, level.up), 1),
        "scale": scale,
    }
    return standing(cameras[0], level.up, height, metres / height), findings


def _agreed_height(said: Sequence[tuple[float, float]], usual_m: float) -> float | None:
    """None where together they say less than the usual height does. A child or a lorry is outvoted."""
    logs, weights = np.log([metres for metres, _ in said]), np.array([spread for _, spread in said]) ** -2.0
    order = np.argsort(logs)
    middle = logs[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
    weights /= 1 + (logs - middle) ** 2 * weights / 4
    # They share the horizon's error, so many say little more than the best few.
    say, usual_say = min(weights.sum(), 3 * weights.max()), _USUAL_HEIGHT_SPREAD**-2
    mean = np.average([np.average(logs, weights=weights), math.log(usual_m)], weights=[say, usual_say])
    return math.exp(mean) if say > usual_say else None


def checked_height(metres: float) -> float:
    if not 0 < metres < math.inf:
        raise WCrafterError(f"The camera height must be a number of metres above 0, not {metres:g}.")
    return metres


def with_camera_height(shot: Shot, metres: float) -> Array:
    """Scales the shot so that its first camera is `metres` above the ground."""
    height = shot.cameras[0].position[2]
    if height <= 0:
        raise WCrafterError("The first camera is not above the ground, so its height gives no scale.")
    return np.diag([*[checked_height(metres) / height] * 3, 1]) @ shot.solver_to_world


def with_up(shot: Shot, up: Sequence[float] | Array) -> Array:
    """Turns the shot about its first camera so that `up`, a direction in its present world, becomes +Z."""
    direction = np.asarray(up, np.float64)
    if not (np.isfinite(direction).all() and direction.any()):
        raise WCrafterError("The up direction needs three numbers that are not all zero.")
    first = shot.cameras[0]
    return standing(first, direction, first.position[2], 1.0) @ shot.solver_to_world


def with_horizon(
    shot: Shot, left: Sequence[float], right: Sequence[float], frame: int | None = None
) -> Array:
    """Levels the shot by two pixels on the horizon, counted from the footage's top-left corner."""
    camera = shot.camera(shot.frames[0] if frame is None else frame)
    up = np.cross(*camera.rays(np.array([right, left], np.float64)))
    if not np.linalg.norm(up) > 1e-6:
        raise WCrafterError("The horizon needs two different points.")
    return with_up(shot, camera.rotation.T @ (-up if up[1] > 0 else up))


def horizon_rows(camera: Camera) -> tuple[float, float]:
    """Where the horizon of a camera in the world crosses the picture's left and right edges, in pixels."""
    slope, rise, offset = np.linalg.inv(camera.intrinsics).T @ camera.rotation[:, 2]
    rise = rise or 1e-12
    return float(-offset / rise), float(-(offset + slope * camera.size[0]) / rise)


def pitch_and_roll(camera: Camera) -> tuple[float, float]:
    """In degrees, of a camera in the world. Pitch is positive upwards."""
    right, down, forward = camera.rotation[:, 2]
    return math.degrees(math.asin(np.clip(forward, -1, 1))), math.degrees(math.atan2(right, -down))


def _flies(cameras: Sequence[Camera], points: Array, up: Array, height: float, fps: float) -> bool:
    """A camera that glides over everything, looking down and slowly for its height, is on an aircraft."""
    if len(cameras) < max(15, 2 * fps) or not len(points):
        return False
    every = max(1, round(fps / 6))
    forwards = np.array([camera.rotation[2] for camera in cameras[::every]])
    positions = np.array([camera.position for camera in cameras[::every]])
    heights_a_second = np.linalg.norm(np.diff(positions, axis=0), axis=1).mean() / every * fps / height
    shake_degrees = np.degrees(np.median(np.linalg.norm(np.diff(forwards, 2, axis=0), axis=1)))
    above_all = np.percentile((positions[0] - points) @ up, 2) > 0.4 * height
    return bool(
        above_all
        and np.mean(forwards @ up) < _LOOKING_DOWN
        and 0 < heights_a_second < 0.25
        and shake_degrees < 0.15
    )
