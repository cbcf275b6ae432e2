"""How particles look on film: as wide as they are, as long as the shutter makes them, and as faint.

A field draws the same number of particles whatever its range, so in a wide shot each stands for many and
is drawn larger and stronger than life. A close-up gets them about as they are.
"""

from dataclasses import replace

import numpy as np

from .arrays import Array, Size, smoothstep
from .controls import Weather
from .hashing import uniform
from .projection import ProjectedParticles
from .stamps import Stamps, streaks_px

_LIFELIKE_RANGE_M = 6.0
_LEAST_SIGMA_PX = 0.42  # narrower stamps twinkle as they cross pixels
_LENS_SIGMA = 1 / 3600  # of the picture's longer side: no lens is sharper
_DICE_SEED = 11
_LOBES = 3
_COMPANIONS = 3
_COMPANION_REACH = 0.05  # of the picture; within the margin in which particles are kept around it


def picture_profile(particles: ProjectedParticles, size: Size, weather: Weather, range_m: float) -> Stamps:
    """`range_m` is how far the field draws particles."""
    sparseness = range_m / _LIFELIKE_RANGE_M
    falling = _with_companions(particles.select(~particles.is_splash), sparseness)
    kinds = (
        _drops(falling.select(~falling.is_snow), size, sparseness),
        _flakes(falling.select(falling.is_snow), size, sparseness),
        _splashes(particles.select(particles.is_splash), size, sparseness),
    )
    joined = {name: np.concatenate([vars(kind)[name] for kind in kinds]) for name in vars(kinds[0])}
    joined["peak"] = 1 - (1 - joined["peak"]) ** weather.particle_opacity
    return Stamps(**joined)


def _with_companions(particles: ProjectedParticles, sparseness: float) -> ProjectedParticles:
    """Far particles travel with a few smaller ones, which gives the fine grain that real weather has."""
    far = smoothstep(1.6, 1.0, _nearness(particles, sparseness))
    which = np.concatenate([np.arange(len(particles)), *[np.flatnonzero(far)] * _COMPANIONS])
    rank = np.repeat(np.arange(_COMPANIONS + 1), [len(particles), *[np.count_nonzero(far)] * _COMPANIONS])
    crowd, is_companion = particles.select(which), rank > 0
    ids = crowd.id ^ (rank.astype(np.int64) << 28)
    dice = uniform(_DICE_SEED + 1, ids, 3)
    return replace(
        crowd,
        id=ids,
        centre=crowd.centre + (is_companion * _COMPANION_REACH * (2 * dice[:2] - 1)).T,
        diameter=crowd.diameter * np.where(is_companion, 0.5 + 0.35 * dice[2], 1),
        fade=crowd.fade * np.where(is_companion, far[which], 1),
    )


def _drops(drops: ProjectedParticles, size: Size, sparseness: float) -> Stamps:
    """A drop wobbles as it falls, so some catch more light than others."""
    glint = 0.35 + 1.9 * uniform(_DICE_SEED, drops.id, 1)[0] ** 3
    body_px = drops.diameter * size[0] / 4 * sparseness**0.35
    gain = 5 * sparseness**0.95 * glint * _nearness(drops, sparseness) ** -0.8
    return _exposed(drops, size, body_px, gain, most=0.5)


def _flakes(flakes: ProjectedParticles, size: Size, sparseness: float) -> Stamps:
    """A flake is a ragged clump of lobes. A far one, whose lobes would merge, gets a single stamp."""
    body_px = flakes.diameter * size[0] / 4 * 0.33 * sparseness**0.8 * _nearness(flakes, sparseness) ** -0.25
    ragged = smoothstep(0.0007, 0.0014, body_px / max(size))
    which = np.concatenate([np.arange(len(flakes)), *[np.flatnonzero(ragged)] * (_LOBES - 1)])
    lobe = np.repeat(np.arange(_LOBES), [len(flakes), *[np.count_nonzero(ragged)] * (_LOBES - 1)])
    lobes, body_px, ragged = flakes.select(which), body_px[which], ragged[which]
    dice = uniform(_DICE_SEED, lobes.id, 3 * _LOBES).reshape(3, _LOBES, -1)[:, lobe, np.arange(len(lobe))]
    gain = 1.5 * np.where(lobe == 0, 1, ragged)
    stamps = _exposed(lobes, size, body_px * (1 - ragged * (0.25 + 0.35 * dice[2])), gain, most=0.95)
    stamps.centre_px[:] += (2.6 * ragged * body_px * (dice[:2] - 0.5)).T
    return stamps


def _nearness(particles: ProjectedParticles, sparseness: float) -> Array:
    """1 at a typical particle's depth. Exaggeration falls with it, or the nearest would fill the picture."""
    return _LIFELIKE_RANGE_M * sparseness / 8 / particles.depth_m


def _exposed(particles: ProjectedParticles, size: Size, body_px: Array, gain: Array, most: float) -> Stamps:
    """Spreads a body's light over its defocus and its streak (Garg and Nayar)."""
    direction, streak_px = streaks_px(particles, size)
    across = _through_lens(particles, size, body_px)
    along = np.sqrt(across**2 + streak_px**2 / 12)
    # Exaggerated streaks that cross much of the picture would add up to a veil.
    coverage = 2 * body_px**2 / (across * along) / (1 + (streak_px / max(size) / 0.16) ** 2)
    peak = particles.fade * most * (1 - np.exp(-gain * coverage / most))
    return Stamps(
        particles.centre * np.array(size, np.float32), direction, along, across, peak, particles.depth_m
    )


def _through_lens(particles: ProjectedParticles, size: Size, body_px: Array) -> Array:
    sharpest = max(_LEAST_SIGMA_PX, _LENS_SIGMA * max(size))
    return np.sqrt(body_px**2 + (particles.blur * size[0] / 4) ** 2 + sharpest**2)


def _splashes(splashes: ProjectedParticles, size: Size, sparseness: float) -> Stamps:
    """A crown: a flat foot, and droplets that fan out above it."""
    angles = np.radians([90, -50, -15, 15, 50])  # from upright
    parts = splashes.select(np.repeat(np.arange(len(splashes)), len(angles)))
    dice = uniform(_DICE_SEED, splashes.id, 2 * len(angles)).T.reshape(-1, 2).T
    is_droplet = np.tile(np.arange(len(angles)) > 0, len(splashes))
    angle = np.tile(angles, len(splashes)) + is_droplet * 1.1 * (dice[0] - 0.5)
    direction = np.stack([np.sin(angle), -np.cos(angle)], axis=1)
    crown_px = 7 * parts.diameter * size[0] * sparseness**0.45
    length_px, width_px = (
        crown_px * np.where(is_droplet, 0.08, 0.3),
        crown_px * np.where(is_droplet, 0.04, 0.09),
    )
    along, across = _through_lens(parts, size, length_px), _through_lens(parts, size, width_px)
    centre_px = (
        parts.centre * np.array(size, np.float32)
        + direction * (crown_px * (0.2 + dice[1] ** 2) * is_droplet)[:, None]
    )
    peak = parts.fade * np.where(is_droplet, 0.7, 0.3) * length_px * width_px / (along * across)
    return Stamps(centre_px, direction, along, across, peak, parts.depth_m)
