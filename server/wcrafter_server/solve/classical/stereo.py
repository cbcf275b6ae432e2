"""A keyframe's depth, from frames before and after it at growing baselines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.planes import Plane

from ..imaging import blur, disc
from ..sky import sky_mask, sky_seeds
from .matching import Match, Texture, match
from .motion import find_motion, sunken_tracks
from .tracks import Tracks
from .views import DepthLayers, View

PARALLAX_PX = (5, 15, 45)  # of the nearer half of the scene, at each round


def measure(
    view: View,
    view_at: Callable[[int], View],
    cameras: Sequence[Camera],
    tracks: Tracks,
    ground: Plane | None,
    points: Array,
) -> DepthLayers:
    """`points` are sparse ones in view, which set the baselines and the first guess."""
    floor = view.nearness_of(ground)
    seeds = sky_seeds(view.picture, view.above_horizon)
    solid = ~sky_mask(view.picture, seeds, view.above_horizon)
    guess, typical = spread_points(view, floor, points)
    texture = Texture(view.picture)
    rounds: list[list[Match]] = []
    for others in _partners(view.index, cameras, typical):
        fine = bool(rounds)
        rounds.append([match(view, view_at(other), tracks, texture, guess, floor, fine) for other in others])
        measured, confidence = _fused([found for one in rounds for found in one], typical)
        values = np.where(confidence > 0.01, np.maximum(measured, floor), guess)
        guess = view.smoother.spread(values, confidence * solid + np.float32(1e-4), 12)
        guess = cv2.medianBlur(np.maximum(guess, floor), 5)

    motion = find_motion(
        view, rounds, texture, floor, confidence, sunken_tracks(view, cameras, tracks, floor)
    )
    level = smoothstep(0.09, 0.03, np.abs(measured - floor) / (floor + 0.05 * typical))
    # In deep shade and at the picture's edge the ground cannot be tested, so the depth around decides.
    low_around = smoothstep(1.8, 1.3, guess / (floor + 0.01 * typical))
    floor_fits = (1 - motion.off_floor) * np.maximum(low_around, motion.floor_tested)
    on_ground = (motion.firm * level + (1 - motion.firm) * floor_fits) * (floor > 0)
    on_ground = view.smoother.spread(on_ground, 0.3 + confidence, 14)
    # What was triangulated on and beside a mover is false; the scene behind it is filled in from around.
    moving = motion.moving * solid
    margin_px = 7 if len(rounds[-1]) > 1 else 24  # with frames on one side only, it has hidden more
    still = smoothstep(0.3, 0.1, cv2.dilate(moving, disc(margin_px)))
    guess = still * guess + (1 - still) * (floor + view.smoother.spread(guess - floor, still, 60))
    # Beside a mover, a textured patch in the ground's colours is ground that it has uncovered.
    beside = smoothstep(0.6, 0.9, cv2.dilate(moving, np.ones((4 * margin_px + 1,) * 2, np.uint8)))
    uncovered = beside * np.minimum(1.5 * texture.amount, 1)
    on_ground = np.maximum(
        on_ground, uncovered * (1 - motion.firm) * smoothstep(0.85, 0.93, motion.floor_coloured)
    )
    agreed = smoothstep(0.25, 0.1, np.abs(measured - guess) / (guess + 0.05 * typical))
    return DepthLayers(
        guess, blur(motion.firm * still * agreed, 5), on_ground, moving, seeds.astype(np.float32)
    )


def _fused(found: list[Match], typical_nearness: float) -> tuple[Array, Array]:
    """The inverse depth, and confidence in it, which takes two frames that agree: one alone can be fooled."""
    nearness = np.array([one.nearness for one in found])
    information = np.array([one.information for one in found])
    measured = (nearness * information).sum(axis=0) / (information.sum(axis=0) + 1e-12)
    wanted = 0.05 * (np.abs(measured) + 0.3 * typical_nearness)
    agreeing = information * wanted**2 / (1 + np.square(np.square((nearness - measured) / (3 * wanted))))
    support = agreeing.sum(axis=0)
    seconded = np.minimum(support, 12 * np.maximum(support - agreeing.max(axis=0), 0))
    return measured, np.maximum(seconded / (1 + seconded), 0.3 * support / (1 + support))


def spread_points(view: View, floor: Array, points: Array) -> tuple[Array, float]:
    """The sparse points spread over the picture, and an inverse depth typical of its nearer half."""
    pixels, depths = view.camera.project(points)
    seen = (depths > 0) & (pixels >= 0).all(axis=1) & (pixels < view.camera.size).all(axis=1)
    if not seen.any():
        return floor, float(floor.mean()) or 1.0
    values, weights = np.zeros_like(floor), np.zeros_like(floor)
    at = tuple(pixels[seen, ::-1].astype(int).T)
    values[at], weights[at] = 1 / depths[seen], 1
    rise = view.smoother.spread(np.maximum(values - floor, 0), weights + np.float32(2e-3) * (floor > 0), 30)
    return floor + cv2.GaussianBlur(rise, (0, 0), 3), float(np.percentile(1 / depths[seen], 75))


def _partners(index: int, cameras: Sequence[Camera], typical_nearness: float) -> list[list[int]]:
    """For each round, the frames on either side that give its parallax, or the most that there is."""
    camera = cameras[index]
    rounds: list[set[int]] = [set() for _ in PARALLAX_PX]
    for side in (range(index - 1, -1, -1), range(index + 1, len(cameras))):
        parallaxes: list[float] = []
        for other in side[:600]:
            x, y, z = camera.to_camera(cameras[other].position) * typical_nearness
            turned = cameras[other].rotation[2] @ camera.rotation[2] < 0.9
            if parallaxes and (turned or parallaxes[-1] > PARALLAX_PX[-1]):
                break
            parallaxes.append(camera.intrinsics[0, 0] * np.linalg.norm([x, y, 0.3 * z]))
        used = -1
        for partners, wanted in zip(rounds, PARALLAX_PX, strict=True):
            if used + 1 < len(parallaxes):
                used += 1 + int(np.abs(np.array(parallaxes[used + 1 :]) - wanted).argmin())
                partners.add(side[used])
    return [sorted(partners) for partners in rounds if partners]
