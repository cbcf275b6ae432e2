"""What is lifted off the ground: spray behind wheels, and sheets of snow in a gust."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import GROUND
from wcrafter_addon.core.weather.wind import wind_velocity

from ...base.images import blur, ease, pixel_grid, resize, size_of
from .figures import Figure
from .footing import footings, step_frames
from .noise import NoiseUse, noise
from .scene import FLATTEST_DIP, Scene

_SPRAYING_M_S, _SOAKED, _SLUSH_SPRAYS_LESS = (2.0, 12.0), (0.2, 0.8), 0.5  # the second is of the accumulation
_SPRAY_HEIGHT_M, _SPRAY_SPREAD_M, _SPRAY_DROP_M, _SPRAY_OPACITY = 0.5, (0.55, 0.25), 0.1, 0.2
_PUFF_M, _PUFF_RISE_M_S, _PUFF_CONTRAST, _PUFF_PATTERNS = 0.5, 1.5, 0.4, 97
_CLEAR_OF_THE_WHEELS = 0.6  # the share that is beside and beyond them
_EASING_STEPS, _AT_REST = 2, 0.05  # a speed is a mean over these to either side, and this weight of none
_LIFTING_M_S = (3.0, 10.0)  # of wind, over which loose snow begins to blow
_SHEET_M, _SHEET_LENGTH, _SHEET_OPACITY, _SHEET_SOFTNESS = 0.7, 5, 0.45, 0.004  # the last is of the picture
_THIN_TO_DENSE, _RESOLVED = (-0.5, 2), (0.3, 0.1)  # in deviations; and a pixel's span in sheets
_THICKEST = 0.9


def raised_opacity(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size."""
    opacity, weather = _drifting_sheets(scene), scene.weather
    soaked = weather.spray * ease(*_SOAKED, weather.accumulation) * (1 - _SLUSH_SPRAYS_LESS * weather.snow)
    for figure in figures:
        if soaked and figure.kind == "vehicle" and (fast := ease(*_SPRAYING_M_S, _speed_m_s(scene, figure))):
            opacity[figure.window] += _spray(scene, figure) * (soaked * fast)
    if scene.frame.matte is not None:
        opacity *= 1 - resize(scene.frame.matte, scene.fine)
    return np.minimum(opacity, _THICKEST)


def _speed_m_s(scene: Scene, figure: Figure) -> float:
    """Eased over the steps around this frame, so that the spray never jumps."""
    shot = scene.frame.passes.shot
    step = step_frames(shot)
    now = (scene.frame.number - shot.frames[0]) / step
    speeds, weights = [0.0], [_AT_REST]
    for turn in range(max(int(now) - _EASING_STEPS, 0), int(now) + _EASING_STEPS + 1):
        first = shot.frames[0] + turn * step
        before, after = (footings(shot, number).get(figure.id) for number in (first, first + step))
        if before and after and first + step in shot.frames:
            speeds.append(float(np.linalg.norm(after.place - before.place)) * float(shot.fps) / step)
            weights.append(max(_EASING_STEPS - abs(turn + 0.5 - now), 0))
    return float(np.average(speeds, weights=weights))


def _spray(scene: Scene, figure: Figure) -> Array:
    mist = figure.moved(figure.spread(figure.below(_SPRAY_HEIGHT_M), *_SPRAY_SPREAD_M), _SPRAY_DROP_M)
    mist *= 1 - _CLEAR_OF_THE_WHEELS * figure.matte
    x, y = ((each - each.mean()) / figure.px_per_m for each in pixel_grid(size_of(mist)))
    risen_m = _PUFF_RISE_M_S * scene.seconds
    puffs = noise(x + figure.id % _PUFF_PATTERNS, y + risen_m, _PUFF_M, scene.seed, NoiseUse.SPRAY)
    return mist * np.exp(_PUFF_CONTRAST * puffs) * (_SPRAY_OPACITY * figure.grounded)


def _drifting_sheets(scene: Scene) -> Array:
    passes = scene.frame.passes
    speed = float(np.linalg.norm(wind_velocity(passes.timeline, passes.shot.fps, scene.frame.number)))
    lifted = ease(*_LIFTING_M_S, speed) * scene.snow_depth * scene.weather.spray
    if lifted == 0:
        return np.zeros(scene.fine[::-1], np.float32)
    heading = np.radians(passes.timeline.values["wind_direction"][0] + passes.timeline.heading)
    cos, sin = float(np.cos(heading)), float(np.sin(heading))
    travel_m = scene.wind_travel_m[:2, None, None].astype(np.float32)
    blown: Array = resize(scene.fine_position, scene.coarse) - travel_m
    x, y = blown
    sheets = noise(
        (x * cos + y * sin) / _SHEET_LENGTH, y * cos - x * sin, _SHEET_M, scene.seed, NoiseUse.SHEETS
    )
    sheets *= smoothstep(*_RESOLVED, scene.pixel_m / np.maximum(scene.dip, FLATTEST_DIP) / _SHEET_M)
    over_ground = scene.share(*GROUND) * (1 - scene.coarse_sky) * (1 - scene.coarse_subjects)
    over_ground *= smoothstep(*_THIN_TO_DENSE, sheets)
    return resize(blur(over_ground, _SHEET_SOFTNESS) * (_SHEET_OPACITY * lifted), scene.fine)
