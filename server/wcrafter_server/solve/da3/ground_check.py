"""Without parallax the tracks say nothing of depth, but the ground must be a plane under the horizon."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, resize_nearest
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.classes import GROUND, Classes
from wcrafter_addon.core.shot.levelling import STEEPEST_GROUND_DEGREES, degrees_between

from ..clip import Clip
from .prediction import Prediction

_PICTURES = 5
_SIDE_PX = 96
_SURELY_GROUND = 0.8
_LEAST_SHARE = 0.04  # of the picture
_MOST_ROUGHNESS = 0.25  # of the ground's nearness: fields roll, and roads have kerbs


def ground_doubt(prediction: Prediction, clip: Clip, cameras: list[Camera], up: Array) -> str:
    """`up` is as the pictures show it, in the axes of `cameras`. Empty if there is no doubt, or no ground."""
    planes = [
        _plane(prediction.map_at(index).depth, cameras[index], clip.classes(index), up)
        for index in np.unique(np.linspace(0, clip.count - 1, _PICTURES).astype(int)).tolist()
        if clip.classes
    ]
    tilt, roughness = np.median(list(filter(None, planes)) or [(0, 0)], axis=0)
    if tilt > STEEPEST_GROUND_DEGREES:
        return f"its ground is tilted by {tilt:.0f} degrees against the horizon"
    return f"its ground is {roughness:.0%} off any plane" if roughness > _MOST_ROUGHNESS else ""


def _plane(depth: Array, camera: Camera, classes: Classes, up: Array) -> tuple[float, float] | None:
    """The ground's tilt in degrees, and how far it is from flat. Across a plane, inverse depth is linear."""
    size = fit_within(camera.size, _SIDE_PX)
    depth = resize_nearest(depth, size)
    is_ground = (resize_nearest(classes.matte(*GROUND, "water"), size) > _SURELY_GROUND) & (depth > 0)
    if is_ground.mean() < _LEAST_SHARE:
        return None
    rays, nearness = camera.resized(size).rays()[is_ground], 1 / depth[is_ground]
    down = np.linalg.lstsq(rays, nearness, rcond=None)[0]
    roughness = np.median(np.abs(rays @ down - nearness)) / max(nearness.mean(), 1e-12)
    return degrees_between(-down, camera.rotation @ up), float(roughness)
