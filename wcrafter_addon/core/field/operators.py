"""The built-in operators. Gravity, wind, turbulence and integrate are the paper's m dv/dt = Fg + Fw + N."""

import numpy as np

from ..base.arrays import Array
from ..weather.precipitation import GRAVITY_M_S2
from .noise import curl_noise
from .particles import Particles
from .population import newborn
from .stack import display_operator, operator
from .stage import Step
from .surfaces import shelter_map

EDDY_TURN_RATE = 1.2  # radians a second
FLUTTER_HZ = (0.5, 1.5)


@operator
def emit(particles: Particles, step: Step) -> None:
    """Replace the oldest particles, and keep the rest in the volume that the camera sees."""
    retired = np.searchsorted(particles.birth_frame, step.frame - step.stage.life_frames, side="right")
    particles.renew(int(retired), newborn(step))
    step.stage.volume.wrap(particles.position, particles.reach_m, step.camera.position, step.camera_index)


@operator
def gravity(particles: Particles, step: Step) -> None:
    """Pull towards the ground."""
    particles.acceleration += GRAVITY_M_S2 * step.down


@operator
def wind(particles: Particles, step: Step) -> None:
    """Push with the wind and its gusts."""
    particles.acceleration += step.wind / particles.response_s


@operator
def turbulence(particles: Particles, step: Step) -> None:
    """Swirl with eddies that drift on the wind and change with time."""
    if step.weather.turbulence:
        cells = (particles.position - step.air_travel_m) / step.weather.turbulence_scale
        eddies = curl_noise(step.stage.timeline.seed, cells, EDDY_TURN_RATE * step.time_s)
        particles.acceleration += eddies * (step.weather.turbulence / particles.response_s)


@operator
def drag(particles: Particles, step: Step) -> None:
    """Resist the forces above it, so that each particle settles at its fall speed.

    The drag is taken at the end of the step (backward Euler), which is stable at any frame rate.
    """
    particles.air_grip = 1 / (particles.response_s + step.dt_s)
    particles.acceleration *= particles.response_s
    particles.acceleration -= particles.velocity
    particles.acceleration *= particles.air_grip


@operator
def flutter(particles: Particles, step: Step) -> None:
    """Sway flakes from side to side. It acts through drag, so it does nothing without it."""
    if particles.is_snow.any():
        age_s = (step.frame - particles.birth_frame).astype(np.float32) * step.dt_s
        hertz = FLUTTER_HZ[0] + (FLUTTER_HZ[1] - FLUTTER_HZ[0]) * particles.chance
        phase = hertz * age_s + 97 * particles.chance
        push = step.weather.flutter * particles.air_grip * particles.is_snow
        particles.acceleration[0] += push * _wave(phase)
        particles.acceleration[1] += push * _wave(0.77 * phase)


@operator
def integrate(particles: Particles, step: Step) -> None:
    """Move by the forces above it, with explicit Euler."""
    particles.position += particles.velocity * step.dt_s
    particles.velocity += particles.acceleration * step.dt_s


@display_operator
def collide(particles: Particles, step: Step) -> None:
    """End particles on the ground and on surfaces, and keep them from under roofs and shelters."""
    x, y, z = particles.position
    particles.surface_z = step.stage.survey.surfaces.at(x, y)
    shelters = step.stage.timeline.obstacles(step.frame).shelters
    if shelters is not None:
        particles.surface_z = np.maximum(particles.surface_z, shelter_map(shelters).at(x, y))
    particles.landed_fade = particles.fade * (z <= particles.surface_z)
    particles.fade = particles.fade - particles.landed_fade


@display_operator
def splash(particles: Particles, step: Step) -> None:
    """Show a splash where a drop has landed since the last frame."""
    was_above = particles.position[2] - particles.velocity[2] * step.dt_s > particles.surface_z
    splashing = was_above & ~particles.is_snow & (particles.chance < step.weather.splashes)
    particles.is_splash = hit = splashing & (particles.landed_fade > 0)
    particles.fade[hit] = particles.landed_fade[hit]
    particles.position[2, hit] = particles.surface_z[hit]
    particles.velocity[:, hit] = 0


def _wave(cycles: Array) -> Array:
    """Two parabolas that follow a sine to 6%, and round the same way on every CPU."""
    t = cycles - np.rint(cycles)
    return 8 * t * (1 - 2 * np.abs(t))
