"""Particles as the camera sees them, in fractions of the picture, so that any resolution can draw them."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, smoothstep, transformed
from ..field.particles import Particles
from ..field.stage import Step
from ..field.volume import VIEW_MARGIN

_LENS_CLEARANCE = 0.004  # of the field's range: nearer particles would only be a veil over the whole picture
_LONGEST_STREAK = 0.6
_SPLASH_LEAD = 0.96  # a splash stands on its surface, which must not hide it


@dataclass(frozen=True, eq=False)
class ProjectedParticles:
    id: Array
    centre: Array  # (n, 2), fractions of the picture's width and height
    streak: Array  # (n, 2), the same: how far it travels while the shutter is open
    speed_m_s: Array  # past the camera, its turning aside
    depth_m: Array
    diameter: Array  # fraction of the picture's width, with the particle_size control in it
    blur: Array  # the same for the circle of confusion
    diameter_mm: Array
    is_snow: Array
    is_splash: Array
    fade: Array

    def __len__(self) -> int:
        return len(self.id)

    def select(self, which: Array) -> "ProjectedParticles":
        return ProjectedParticles(**{name: values[which] for name, values in vars(self).items()})


def project(particles: Particles, step: Step) -> ProjectedParticles:
    camera, weather = step.camera.resized((1, 1)), step.weather
    offset = particles.position - camera.position.astype(np.float32)[:, None]
    points = transformed(camera.rotation, offset)
    nearest_m = _LENS_CLEARANCE * step.stage.survey.range_m
    # Cull before the lens: its polynomial folds points from far outside the view back into it.
    low, high = (bound.astype(np.float32)[:, None] for bound in camera.view_bounds(VIEW_MARGIN))
    in_view = (points[2] > nearest_m) & (
        (points[:2] > low * points[2]) & (points[:2] < high * points[2])
    ).all(0)
    particles, points = particles.select(in_view), points[:, in_view].T.astype(np.float64)
    depth_m = points[:, 2]

    turning, moving = _camera_motion(step)
    passing = particles.velocity.T @ camera.rotation.T + moving
    velocity = passing + points @ turning.T
    centre = camera.to_pixels(points)
    instant_s, exposure_s = 1e-5, step.dt_s * weather.shutter_angle / 360
    streak = (camera.to_pixels(points + velocity * instant_s) - centre) * (exposure_s / instant_s)
    streak *= _LONGEST_STREAK / np.maximum(np.hypot(*streak.T), _LONGEST_STREAK)[:, None]

    width_a_mm = camera.intrinsics[0, 0] / 1000
    measures = {
        "centre": centre,
        "streak": streak,
        "speed_m_s": np.linalg.norm(passing, axis=1),
        "depth_m": np.where(particles.is_splash, _SPLASH_LEAD * depth_m, depth_m),
        "diameter": width_a_mm * weather.particle_size * particles.diameter_mm / depth_m,
        "blur": width_a_mm * weather.aperture * np.abs(1 / depth_m - 1 / weather.focus_distance),
        "fade": particles.fade * smoothstep(nearest_m, 2 * nearest_m, depth_m),
    }
    return ProjectedParticles(
        id=particles.id,
        diameter_mm=particles.diameter_mm,
        is_snow=particles.is_snow,
        is_splash=particles.is_splash,
        **{name: values.astype(np.float32) for name, values in measures.items()},
    )


def _camera_motion(step: Step) -> tuple[Array, Array]:
    """A point at rest in the world moves in camera space at `turning @ point + moving` a second."""
    cameras, index = step.stage.shot.cameras, step.camera_index
    before, after = max(index - 1, 0), min(index + 1, len(cameras) - 1)
    if before == after or not step.weather.camera_projection:
        return np.zeros((3, 3)), np.zeros(3)
    change = (cameras[after].world_to_camera - cameras[before].world_to_camera) / (
        (after - before) * step.dt_s
    )
    motion = change @ np.linalg.inv(cameras[index].world_to_camera)
    return motion[:3, :3], motion[:3, 3]
