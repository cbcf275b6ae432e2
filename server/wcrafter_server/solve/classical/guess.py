"""Depth without parallax: flat ground up to a far wall, and what moves against them."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.corrections import backdrop_nearness
from wcrafter_addon.core.shot.levelling import Level, Lines, find_level, unsure
from wcrafter_addon.core.shot.planes import Plane

from ..imaging import colour_distance, disc, inside, sample
from ..sky import sky_seeds
from .movers import among_like_colours
from .views import DepthLayers, View

SKYLINE_RADIANS = np.radians(2)  # how far over the horizon the lowest sky usually is
BACKGROUND_SECONDS = (-2.4, -1.6, -1.0, -0.6, -0.3, 0.3, 0.6, 1.0, 1.6, 2.4)


def guessed_level(cameras: Sequence[Camera], lines: Lines, skyward: Array) -> Level:
    """With flat ground a unit under the camera. Failing a cue, the sky or its absence gives the pitch."""
    level = find_level(np.empty((0, 3)), cameras, lines, skyward)
    middle = cameras[len(cameras) // 2]
    if not len(skyward) and level.up @ middle.rotation[2] > 0.15:
        # Edges that meet overhead with no sky in view are more often lines on the ground.
        level = find_level(np.empty((0, 3)), cameras)
    up = level.up
    if len(skyward):
        lowest, low = np.arcsin(np.percentile(skyward @ up, [0.5, 20]))
        tilt = min(low, 0) if level.cues else lowest - SKYLINE_RADIANS
    else:
        tilt = 0 if level.cues else np.arctan(middle.size[1] / 2 / middle.intrinsics[1, 1]) + np.radians(15)
    up = cv2.Rodrigues(tilt * middle.rotation[0])[0] @ up
    doubt = unsure("Little in the picture shows which way is up.") if level.warning else ""
    return Level(up, Plane(up, 1 - up @ cameras[0].position), level.cues, doubt)


def guess(view: View, view_at: Callable[[int], View], count: int, fps: float, ground: Plane) -> DepthLayers:
    indices = {min(max(view.index + round(seconds * fps), 0), count - 1) for seconds in BACKGROUND_SECONDS}
    moving = _foreground(view, [view_at(index) for index in sorted(indices - {view.index})])
    nearness = backdrop_nearness(
        view.rays, view.camera.rotation @ ground.normal, float(ground.height(view.camera.position))
    )
    sky = sky_seeds(view.picture, view.above_horizon).astype(np.float32)
    return DepthLayers(nearness, np.zeros_like(sky), np.zeros_like(sky), moving, sky)


def _foreground(view: View, others: list[View]) -> Array:
    """Belief that a pixel differs from what most other moments show in its direction."""
    nothing = np.zeros(view.picture.shape[:2], np.float32)
    votes, voters = nothing.copy(), nothing.copy()
    soft = cv2.GaussianBlur(view.picture, (0, 0), 0.8)
    for other in others:
        pixels = view.seen_from(other.camera, nothing)
        visible = inside(pixels)
        if visible.mean() < 0.1:
            continue
        warped = cv2.GaussianBlur(sample(other.picture, pixels), (0, 0), 0.8)
        ratios = (soft[::6, ::6] + 1.0) / (warped[::6, ::6] + 1.0)
        warped = cv2.transform(warped, np.diag(np.median(ratios[visible[::6, ::6]], axis=0)))
        # Any colour within two pixels will do, since a hand-held pan has a little parallax.
        nearest = soft.clip(cv2.erode(warped, disc(2)), cv2.dilate(warped, disc(2)))
        votes += smoothstep(8, 22, colour_distance(soft, nearest)) * visible
        voters += visible
    moves = smoothstep(0.4, 0.75, votes / np.maximum(voters, 1.5))
    alike = smoothstep(0.1, 0.5, among_like_colours(view.picture, moves, nothing + 1))
    return view.smoother.smooth([0.5 * (moves + alike)], 6)[0]
