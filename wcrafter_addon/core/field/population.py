"""Who is born, and who is drawn.

Rain and snow are two fixed populations, each at full severity and hashed from (seed, id). The controls only
choose which of them are drawn, so changing one adds or removes particles and moves none.
"""

import numpy as np

from ..base.arrays import Array, smoothstep
from ..base.errors import WCrafterError
from ..base.keyed_random import uniform
from ..weather.precipitation import (
    GRAVITY_M_S2,
    GUNN_MARSHALL,
    MARSHALL_PALMER,
    drop_fall_speed,
    flake_diameter_mm,
    flake_fall_speed,
)
from .particles import Particles
from .stage import Stage, Step
from .volume import REACH_OCTAVES

IN_VIEW_AT_FULL_SEVERITY = 4800
DROP_RANGE_MM = (0.5, 5.8)  # smaller drops are only haze, and larger ones break up
MELTED_FLAKE_RANGE_MM = (0.72, 2.3)  # flakes of 2 to 24 mm
MOST_PARTICLES = 4_000_000  # about 1 GB while stepping
_THRESHOLD_FADE = 0.02


def refuse_too_many(stage: Stage) -> None:
    density = stage.timeline.values["density"].max()
    highest = MOST_PARTICLES * stage.volume.share_in_view / IN_VIEW_AT_FULL_SEVERITY
    if density > highest:
        raise WCrafterError(
            f"density {density:g} needs over {MOST_PARTICLES:,} particles for this shot's lens and pans. "
            f"Keep it under {highest:.0f}."
        )


def newborn(step: Step) -> Particles:
    """One frame's births, less those that no frame of their life would draw."""
    stage, values = step.stage, step.stage.timeline.values
    life = np.arange(stage.life_frames) + step.frame - stage.timeline.frames[0]
    severity, density, snow, shown = (
        values[name].take(life, mode="clip") for name in ("severity", "density", "snow", "particles")
    )
    births = IN_VIEW_AT_FULL_SEVERITY / stage.volume.share_in_view / stage.life_frames
    amounts = [(density * shown * share).max() for share in (1 - snow, snow)]
    # An id is (birth frame, place in the queue, kind), so a higher density only lengthens the queue.
    places = np.concatenate([2 * np.arange(np.ceil(births * amounts[kind])) + kind for kind in (0, 1)])
    places = places.astype(np.int64)
    ids = (np.int64(step.frame) << 32) + places
    is_snow = (places & 1).astype(bool)

    dice = uniform(stage.timeline.seed, ids, 10)
    diameter_mm, fall_m_s, onset = np.where(is_snow, _flakes(dice[:4]), _drops(dice[:4]))
    reach_m = stage.survey.range_m * 2 ** (-REACH_OCTAVES * dice[4])
    position = stage.volume.placed(dice[5:8], reach_m, step.camera.position, step.camera_index)
    return Particles(
        id=ids,
        birth_frame=np.full(len(ids), step.frame, np.int32),
        is_snow=is_snow,
        diameter_mm=diameter_mm.astype(np.float32),
        response_s=(fall_m_s / GRAVITY_M_S2).astype(np.float32),
        onset_severity=onset.astype(np.float32),
        rank=(((places >> 1) + dice[8]) / births).astype(np.float32),
        reach_m=reach_m.astype(np.float32),
        chance=dice[9].astype(np.float32),
        position=position,
        velocity=step.wind + step.down * fall_m_s.astype(np.float32),
    ).select(onset < severity.max())


def _drops(dice: Array) -> Array:
    """Sampled by the light that they catch (count times D²), which makes the law a gamma distribution."""
    diameter_mm = -np.log(dice[:3].prod(axis=0)) / MARSHALL_PALMER.full_slope
    onset = MARSHALL_PALMER.onset_severity(diameter_mm, dice[3])
    exists = (diameter_mm > DROP_RANGE_MM[0]) & (diameter_mm < DROP_RANGE_MM[1])
    return np.stack([diameter_mm, drop_fall_speed(diameter_mm), np.where(exists, onset, np.inf)])


def _flakes(dice: Array) -> Array:
    smallest, largest = MELTED_FLAKE_RANGE_MM
    slope = GUNN_MARSHALL.full_slope
    melted_mm = smallest - np.log1p(dice[0] * np.expm1(-slope * (largest - smallest))) / slope
    diameter_mm = flake_diameter_mm(melted_mm)
    onset = GUNN_MARSHALL.onset_severity(melted_mm, dice[3])
    return np.stack([diameter_mm, flake_fall_speed(diameter_mm), onset])


def fade(particles: Particles, step: Step) -> Array:
    """From 0 to 1. Every way in or out of the picture is gradual: age, distance, severity and density."""
    weather = step.weather
    age = (step.frame - particles.birth_frame).astype(np.float32) / (step.stage.life_frames - 1)
    offset = particles.position - step.camera.position.astype(np.float32)[:, None]
    distance = np.sqrt(offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2) / particles.reach_m
    share = np.where(particles.is_snow, np.float32(weather.snow), np.float32(1 - weather.snow))
    amount = share * (weather.density * weather.particles)
    headroom = np.minimum(weather.severity - particles.onset_severity, amount - particles.rank)
    return (
        smoothstep(0.5, 0.35, np.abs(age - 0.5))
        * smoothstep(1, 0.8, distance)
        * smoothstep(0, _THRESHOLD_FADE, headroom)
    )
