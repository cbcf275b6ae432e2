"""A keyframe's depth, from frames before and after it at growing baselines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES, Classes
from wcrafter_addon.core.shot.layout import far_land, standing_nearness
from wcrafter_addon.core.shot.planes import Plane

from ...base.images import blur, grow, mix, resize
from .matching import Match, Texture, match
from .views import DepthLayers, View

PARALLAX = (1 / 100, 1 / 18)  # of the picture's longer side, in the nearer half of the scene, at each round
_REACH = 1 / 55  # of the same: how far a measurement speaks for what has none
_SUPPORTED = (0.01, 0.1)  # mean confidence within reach, from where the classes decide to where flow does
_BESIDE_SUBJECTS = 0.008  # flow is false this near to one
_OFF_THE_FLOOR = (0.12, 0.3)  # of its nearness: ground that is surely measured so much nearer is raised


def measure(
    view: View,
    view_at: Callable[[int], View],
    cameras: Sequence[Camera],
    ground: Plane | None,
    points: Array,
    classes: Classes | None,
    sky: Array,
) -> DepthLayers:
    """`points` are sparse ones in view, which set the baselines and the first guess."""
    size, floor = view.camera.size, view.nearness_of(ground)
    usable, reach_px = 1 - resize(sky.astype(np.float32), size), _REACH * max(size)
    far, flat = np.zeros_like(floor), np.ones_like(floor)
    if classes:
        flat = smoothstep(0.3, 0.7, resize(classes.surface(*GROUND, "water"), size))
        far = far_land(classes, size) * (1 - flat)
        floor = floor * (1 - far)  # a valley lies lower than the ground that it is seen from
        moves = resize(classes.subject_alpha, size) + resize(classes.surface("water", *SUBJECT_CLASSES), size)
        usable *= grow(moves, _BESIDE_SUBJECTS) < 0.5
    guess, typical = spread_points(view, floor, points)
    texture, found = Texture(view.picture), list[Match]()
    for others in _partners(view.index, cameras, typical):
        found += [match(view, view_at(other), texture, guess, floor, fine=bool(found)) for other in others]
        measured, confidence = _fused(found, typical)
        confidence *= usable
        values = np.where(confidence > 0.01, np.maximum(measured, floor), guess)
        # Where nothing is measured, ground goes on as ground does, and a wall goes on upright.
        weights = confidence + np.float32(1e-4)
        lying, upright, total = view.smoother.smooth(
            [(values - floor) * weights, values * weights, weights], reach_px
        )
        guess = cv2.medianBlur(np.maximum(mix(upright / total, floor + lying / total, flat), floor), 5)

    rise = (guess - floor) / (floor + 0.05 * typical)
    support = smoothstep(*_SUPPORTED, blur(confidence, _REACH))
    agreed = smoothstep(0.25, 0.1, np.abs(measured - guess) / (guess + 0.05 * typical))
    on_floor = smoothstep(0.12, 0.04, rise)
    if classes and ground:
        on_floor = flat * (
            1
            - smoothstep(*_OFF_THE_FLOOR, rise) * smoothstep(0.1, 0.4, blur(confidence * agreed, _REACH / 2))
        )
        standing = standing_nearness(view.camera, ground, classes)
        guess = standing + (guess - standing) * np.maximum(support, far)
    return DepthLayers(guess, cv2.blur(confidence * agreed, (3, 3)), on_floor * (floor > 0))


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
    rounds: list[set[int]] = [set() for _ in PARALLAX]
    for side in (range(index - 1, -1, -1), range(index + 1, len(cameras))):
        parallaxes: list[float] = []
        for other in side[:600]:
            x, y, z = camera.to_camera(cameras[other].position) * typical_nearness
            turned = cameras[other].rotation[2] @ camera.rotation[2] < 0.9
            if parallaxes and (turned or parallaxes[-1] > PARALLAX[-1]):
                break
            parallaxes.append(camera.intrinsics[0, 0] / max(camera.size) * np.linalg.norm([x, y, 0.3 * z]))
        used = -1
        for partners, wanted in zip(rounds, PARALLAX, strict=True):
            if used + 1 < len(parallaxes):
                used += 1 + int(np.abs(np.array(parallaxes[used + 1 :]) - wanted).argmin())
                partners.add(side[used])
    return [sorted(partners) for partners in rounds if partners]
