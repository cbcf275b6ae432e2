"""How particles look on film: as wide as they are, as long as the shutter makes them, and as faint.

A field draws the same number of particles whatever its range, so in a wide shot each stands for many and
is drawn larger and stronger than life. A close-up gets them about as they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, Size, smoothstep
from ..base.keyed_random import uniform
from ..shot.camera import Camera
from ..weather.controls import Weather
from .projection import ProjectedParticles
from .stamps import Stamps, streaks_px

_LIFELIKE_VIEW_M = 7.0  # across the picture, at the end of the field's range
_LEAST_SIGMA_PX = 0.42  # narrower stamps twinkle as they cross pixels
_LENS_SIGMA = 1 / 3600  # of the picture's longer side: no lens is sharper
_WHOLE_STREAK = 0.04  # of the same: longer ones are seen only in part
_RUSHING_DROP_M_S, _RUSHING_FLAKE_M_S = 17, 22  # past the camera; at these they are half as strong
_FAR_TO_NEAR = (0.7, 1.5)  # of `_View.nearness`
_THINNING_FADE = 0.1
_FAINTEST_RUSHING_DROP, _FAINTEST_RUSHING_FLAKE = 0.48, 0.15
_WELL_FILLED = 0.1  # of the range: enough particles are nearer than this
_BROUGHT, _BROUGHT_GROWTH = 0.5, 0.72  # their share; and the power by which they grow, which in life is 1
_WIDE_ENOUGH = 2.2  # of the sparseness: in a closer view, flakes at full strength would bury the subject
_LOBES, _DROP_COMPANIONS, _FLAKE_COMPANIONS = 3, 7, 6
_COMPANION_REACH = 0.05  # of the picture; within the margin in which particles are kept around it
_FLAKE_GROWTH = 0.8  # the power of the sparseness by which they are enlarged
_VISIBLE_SIGMAS = 3.6
_DICE_SEED = 11


@dataclass(frozen=True)
class _View:
    size: Size
    range_m: float
    focal_px: float

    @property
    def sparseness(self) -> float:
        """1 where the field is about as dense as life."""
        return self.range_m * max(self.size) / self.focal_px / _LIFELIKE_VIEW_M

    def nearness(self, particles: ProjectedParticles) -> Array:
        """1 at a typical particle's depth. Exaggeration falls with it, or the nearest would fill the view."""
        return self.range_m / 8 / particles.depth_m


def exaggeration(range_m: float, camera: Camera) -> float:
    """How much larger than life flakes are drawn in a shot, in proportion to other shots."""
    return float(_View(camera.size, range_m, float(camera.intrinsics[0, 0])).sparseness ** _FLAKE_GROWTH)


def picture_profile(
    particles: ProjectedParticles, size: Size, weather: Weather, range_m: float, near_m: float = np.inf
) -> Stamps:
    """`range_m` is how far the field draws particles, and `near_m` how far off the near things are.

    A particle may have several stamps.
    """
    view = _View(size, range_m, _focal_px(particles, size, weather))
    particles = _by_distance(_before_a_close_subject(particles, view, near_m), view, weather)
    drops, flakes = (
        particles.select(~particles.is_splash & ~particles.is_snow),
        particles.select(particles.is_snow),
    )
    kinds = (
        _drops(_with_companions(drops, view, _DROP_COMPANIONS), view, weather.severity),
        _flakes(_with_companions(flakes, view, _FLAKE_COMPANIONS), view),
        _splashes(particles.select(particles.is_splash), view),
    )
    joined = {name: np.concatenate([vars(kind)[name] for kind in kinds]) for name in vars(kinds[0])}
    joined["peak"] = 1 - (1 - joined["peak"]) ** weather.particle_opacity
    shown = _in_the_picture(Stamps(**joined), size)
    return Stamps(**{name: values[shown] for name, values in joined.items()})


def _in_the_picture(stamps: Stamps, size: Size) -> Array:
    reach_px = np.abs(stamps.direction) * stamps.sigma_along_px[:, None] + stamps.sigma_across_px[:, None]
    half = np.array(size) / 2
    return (np.abs(stamps.centre_px - half) < half + _VISIBLE_SIGMAS * reach_px).all(axis=1)


def _before_a_close_subject(particles: ProjectedParticles, view: _View, near_m: float) -> ProjectedParticles:
    """A deep field leaves the air between the lens and a face empty, so some are brought along their rays."""
    squeeze = min(near_m / (_WELL_FILLED * view.range_m), 1)
    is_brought = (uniform(_DICE_SEED + 3, particles.id, 1)[0] < _BROUGHT) & ~particles.is_splash
    nearer = np.where(is_brought, squeeze, 1).astype(np.float32)
    larger = nearer**-_BROUGHT_GROWTH
    longer = np.where(particles.is_snow, 1, larger)  # the eye follows a flake, which goes no faster
    return replace(
        particles,
        depth_m=particles.depth_m * nearer,
        diameter=particles.diameter * np.where(particles.is_snow, larger, 1 / nearer),
        streak=particles.streak * longer[:, None],
    )


def _by_distance(particles: ProjectedParticles, view: _View, weather: Weather) -> ProjectedParticles:
    """Sizes and thins the near and the far apart. Each fades as its turn comes, so that keys do not pop."""
    near = smoothstep(*_FAR_TO_NEAR, view.nearness(particles))
    size = weather.far_size + (weather.near_size - weather.far_size) * near
    share = weather.far_density + (weather.near_density - weather.far_density) * near
    turn = uniform(_DICE_SEED + 2, particles.id, 1)[0]
    shown = np.clip((share * (1 + _THINNING_FADE) - turn) / _THINNING_FADE, 0, 1)
    return replace(particles, diameter=particles.diameter * size, fade=particles.fade * shown)


def _focal_px(particles: ProjectedParticles, size: Size, weather: Weather) -> float:
    """The lens, as the particles' projected sizes give it away."""
    true_m = float(particles.diameter_mm.sum(dtype=np.float64)) / 1000 * weather.particle_size
    seen = float((particles.diameter * particles.depth_m).sum(dtype=np.float64))
    return size[0] * (seen / true_m if true_m else 1)


def _repeated(particles: ProjectedParticles, chosen: Array, extra: int) -> tuple[Array, Array]:
    """Rows that hold every particle once and the `chosen` ones `extra` times more, and each row's turn."""
    again = np.flatnonzero(chosen)
    turns = np.repeat(np.arange(extra + 1), [len(particles), *[len(again)] * extra])
    return np.concatenate([np.arange(len(particles)), np.tile(again, extra)]), turns


def _with_companions(particles: ProjectedParticles, view: _View, count: int) -> ProjectedParticles:
    """Far particles travel with a few smaller ones, which gives the fine grain that real weather has."""
    far = smoothstep(2.0, 1.2, view.nearness(particles))
    rows, turn = _repeated(particles, far, count)
    crowd, is_companion = particles.select(rows), turn > 0
    ids = crowd.id ^ (turn.astype(np.int64) << 28)
    dice = uniform(_DICE_SEED + 1, ids, 3)
    shrunk = np.where(is_companion, 0.45 + 0.4 * dice[2], 1)
    return replace(
        crowd,
        id=ids,
        centre=crowd.centre + (is_companion * _COMPANION_REACH * (2 * dice[:2] - 1)).T,
        diameter=crowd.diameter * shrunk,
        fade=crowd.fade * np.where(is_companion, far[rows], 1),
    )


def _drops(drops: ProjectedParticles, view: _View, severity: float) -> Stamps:
    """A drop wobbles as it falls, so some catch more light than others."""
    glint = 0.45 + 1.9 * uniform(_DICE_SEED, drops.id, 1)[0] ** 5
    body_px = 0.19 * drops.diameter * view.size[0] * view.sparseness**0.35
    gain = 5.6 * view.sparseness**1.1 * glint * view.nearness(drops) ** -0.8
    gain *= 0.8 / max(severity, 0.25)  # light rain's small drops would not show at all
    # In a close-up every drop is near the lens, and full defocus would smear them all.
    drops = replace(drops, blur=drops.blur * min(0.42 * view.sparseness**0.5, 1))
    return _exposed(drops, view, body_px, gain, most=0.5, stretch=0.55 * view.sparseness**0.66)


def _flakes(flakes: ProjectedParticles, view: _View) -> Stamps:
    """A flake is a ragged clump of lobes. A far one, whose lobes would merge, gets a single stamp."""
    body_px = (
        0.08
        * flakes.diameter
        * view.size[0]
        * view.sparseness**_FLAKE_GROWTH
        * view.nearness(flakes) ** -0.25
    )
    ragged = smoothstep(0.0007, 0.0014, body_px / max(view.size))
    rows, lobe = _repeated(flakes, ragged, _LOBES - 1)
    lobes, body_px, ragged = flakes.select(rows), body_px[rows], ragged[rows]
    dice = uniform(_DICE_SEED, lobes.id ^ (lobe.astype(np.int64) << 26), 3)
    lobe_px = body_px * (1 - ragged * (0.25 + 0.35 * dice[2]))
    # The nearest are faint, or in a close-up they would hide its subject.
    faint = 1 - 0.8 * smoothstep(0.002, 0.006, _through_lens(lobes, view.size, body_px) / max(view.size))
    gain = 1.5 * faint * min(view.sparseness / _WIDE_ENOUGH, 1) ** 0.5 * np.where(lobe == 0, 1, ragged)
    stamps = _exposed(lobes, view, lobe_px, gain, most=0.95, stretch=1)
    return replace(stamps, centre_px=stamps.centre_px + (2.6 * ragged * body_px * (dice[:2] - 0.5)).T)


def _exposed(
    particles: ProjectedParticles, view: _View, body_px: Array, gain: Array, most: float, stretch: float
) -> Stamps:
    """Spreads a body's light over its defocus and its streak (Garg and Nayar)."""
    size = view.size
    direction, streak_px = streaks_px(particles, size)
    seen_px = stretch * streak_px / np.sqrt(1 + streak_px / (_WHOLE_STREAK * max(size)))
    across = _through_lens(particles, size, body_px)
    along = np.sqrt(across**2 + seen_px**2 / 12)
    # Exaggerated streaks that rush past a fast camera would add up to a veil.
    rush = particles.speed_m_s / np.where(particles.is_snow, _RUSHING_FLAKE_M_S, _RUSHING_DROP_M_S)
    faintest = np.where(particles.is_snow, _FAINTEST_RUSHING_FLAKE, _FAINTEST_RUSHING_DROP)
    coverage = 2 * body_px**2 / (across * along) * np.maximum(1 / (1 + rush**4), faintest)
    peak = particles.fade * most * (1 - np.exp(-gain * coverage / most))
    return Stamps(particles.centre * np.array(size), direction, along, across, peak, particles.depth_m)


def _through_lens(particles: ProjectedParticles, size: Size, body_px: Array) -> Array:
    sharpest = max(_LEAST_SIGMA_PX, _LENS_SIGMA * max(size))
    return np.sqrt(body_px**2 + (particles.blur * size[0] / 4) ** 2 + sharpest**2)


def _splashes(splashes: ProjectedParticles, view: _View) -> Stamps:
    """A crown: a flat foot, and droplets that fan out above it."""
    degrees_from_upright = np.array([90, *np.linspace(-60, 60, 7)])
    rows, part = _repeated(splashes, np.ones(len(splashes)), len(degrees_from_upright) - 1)
    parts, is_droplet, size = splashes.select(rows), part > 0, view.size
    dice = uniform(_DICE_SEED, parts.id ^ (part.astype(np.int64) << 28), 2)
    angle = np.radians(degrees_from_upright[part]) + is_droplet * 1.1 * (dice[0] - 0.5)
    direction = np.stack([np.sin(angle), -np.cos(angle)], axis=1)
    crown_px = 7 * parts.diameter * size[0] * view.sparseness**0.45
    length_px, width_px = crown_px * np.where(is_droplet, [[0.14], [0.055]], [[0.3], [0.09]])
    along, across = _through_lens(parts, size, length_px), _through_lens(parts, size, width_px)
    flown_px = crown_px * (0.25 + 4 * dice[1] ** 2) * is_droplet
    peak = parts.fade * np.where(is_droplet, 0.8, 0.3) * length_px * width_px / (along * across)
    centre_px = parts.centre * np.array(size) + direction * flown_px[:, None]
    return Stamps(centre_px, direction, along, across, peak, parts.depth_m)
