"""Depth from the classes alone: ground and water lie flat, and all else stands where it meets them.

Maps are inverse z-depth, which is linear across a plane. Distances are in camera heights.
"""

import numpy as np

from ..base.arrays import Array, Size, fit_within, resize_linear, smoothstep
from .camera import Camera
from .classes import GROUND, Classes
from .planes import Plane

FARTHEST = 1000.0
FAR_LAND = 500.0
BACKDROP = 25.0  # where nothing says how far a thing is
_FARTHEST_FOOT = 60.0  # of what is not far land: nearer the horizon, a pixel's error is worth too much
_LEANS = {"foliage": 0.6, "rock": 1.5}  # metres back for each metre up; walls are upright
_DEEPEST_LEAN = 3.0  # times the foot's distance
_NEAR_FOOT = 0.25  # of the picture's height: from the ground, at least this much of it is near
_FAR_OUT_OF_PLACE = (0.05, 0.1)  # of the picture
_SIDE_PX = 160
_ACROSS = 0.02  # of the picture's width: feet are averaged this far sideways


def floor_nearness(camera: Camera, ground: Plane | None, rays: Array | None = None) -> Array:
    """0 where the plane is not seen."""
    rays = camera.rays() if rays is None else rays
    height = float(ground.height(camera.position)) if ground else 0.0
    if ground is None or height <= 0:
        return np.zeros(rays.shape[:-1], np.float32)
    return np.maximum(rays @ (camera.rotation @ ground.normal / -height).astype(np.float32), 0)


def standing_nearness(camera: Camera, ground: Plane, classes: Classes | None) -> Array:
    """At the camera's size, of what stands still. With no classes, it is flat ground and one far wall."""
    size = fit_within(camera.size, _SIDE_PX)
    rays, height = camera.resized(size).rays(), float(ground.height(camera.position))
    rise = rays @ (camera.rotation @ ground.normal).astype(np.float32)
    reach = np.sqrt(np.maximum((rays * rays).sum(axis=-1) - rise * rise, 0.1))  # level distance at depth 1
    slope = rise / reach
    if classes is None:
        return resize_linear(np.maximum(-rise, reach / BACKDROP) / np.float32(height), camera.size)

    def share(*names: str) -> Array:
        return resize_linear(classes.surface(*names), size)

    flat = smoothstep(0.2, 0.5, share(*GROUND, "water"))
    far = far_land(classes, size)
    foot = _feet(np.maximum(-slope, 1 / _FARTHEST_FOOT), flat > 0.5)
    lean = _averaged(np.sum([share(name) * lean for name, lean in _LEANS.items()], axis=0))
    distance = np.clip((1 / foot + lean) / np.maximum(1 - lean * slope, 1e-3), 0, _DEEPEST_LEAN / foot)
    standing = np.maximum(1 / distance, -slope)
    # Ground above the horizon is a hill, and stands like the rest.
    near = standing + (-slope - standing) * flat * smoothstep(0, 0.5 / _FARTHEST_FOOT, -slope)
    distant = np.maximum(-slope * flat, 1 / FAR_LAND)
    nearness = np.exp(np.log(np.maximum(near, 1 / FARTHEST)) * (1 - far) + np.log(distant) * far)
    return resize_linear((nearness * reach / height).astype(np.float32), camera.size)


def far_land(classes: Classes, size: Size) -> Array:
    """What lies beyond the edge of the ground, from 0 to 1."""
    return smoothstep(0.4, 0.8, resize_linear(classes.hint("far"), size)) * (1 - floor_seems_far(classes))


def floor_seems_far(classes: Classes) -> float:
    """From 0 to 1. Far land runs from the horizon down to near ground. Anywhere else, it is the floor.

    That is so from the air, and where boulders are taken for mountains.
    """
    far, below = classes.hint("far"), 1 - classes.hint("above_horizon")
    gains = np.cumsum((2 * far - 1) * below, axis=0)[: round(len(far) * (1 - _NEAR_FOOT))]
    out_of_place = (far * below).sum(axis=0) - gains.max(axis=0, initial=0)
    return float(smoothstep(*_FAR_OUT_OF_PLACE, out_of_place.mean() / len(far)))


def _feet(floor: Array, flat: Array) -> Array:
    """For each pixel, the floor where its column last was flat. Under the picture, it is taken to be."""
    rows = np.arange(len(floor))[:, None]
    below = np.minimum.accumulate(np.where(flat, rows, len(floor) - 1)[::-1], axis=0)[::-1]
    feet = np.take_along_axis(floor, below, axis=0)
    feet = np.where(flat.any(axis=0) | (floor[-1] > 1 / BACKDROP), feet, 1 / BACKDROP)
    standing = ~flat + np.float32(1e-3)
    return np.exp(_averaged(np.log(feet) * standing) / _averaged(standing))


def _averaged(image: Array) -> Array:
    """Sideways."""
    columns = np.arange(image.shape[1])
    weights = np.exp(-0.5 * np.minimum(((columns[:, None] - columns) / (_ACROSS * len(columns))) ** 2, 50))
    return np.einsum("rc,cd->rd", image, (weights / weights.sum(axis=0)).astype(np.float32))
