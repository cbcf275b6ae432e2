"""What is lifted off the ground: spray behind wheels, and sheets of snow in a gust."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.weather.wind import wind_velocity

from ...base.images import blur, ease, pixel_grid, resize, size_of
from .figures import Figure
from .footing import footings, step_frames
from .noise import noise
from .scene import Scene
from .snow import snow_depth

_SPRAYING_M_S = (2.0, 12.0)
_SPRAY_HEIGHT_M, _SPRAY_SPREAD_M, _SPRAY_OPACITY = 0.55, (0.4, 0.25), 0.24
_PUFF_M, _PUFF_RISE_M_S = 0.6, 1.5
_LIFTING_M_S = (3.0, 10.0)  # of wind, over which loose snow begins to blow
_SHEET_M, _SHEET_LENGTH, _SHEET_OPACITY = 0.7, 5, 0.45


def raised_opacity(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size."""
    opacity = _drifting_sheets(scene)
    weather = scene.weather
    soaked = weather.spray * ease(0.2, 0.8, weather.accumulation) * (1 - 0.5 * weather.snow)
    for figure in figures:
        if figure.kind == "vehicle" and (
            strength := soaked * ease(*_SPRAYING_M_S, _speed_m_s(scene, figure))
        ):
            opacity[figure.window] += _spray(scene, figure) * strength
    return np.minimum(opacity, 0.9) * (
        1 if scene.frame.matte is None else 1 - resize(scene.frame.matte, scene.fine)
    )


def _speed_m_s(scene: Scene, figure: Figure) -> float:
    """Eased over the steps around this frame, so that the spray never jumps."""
    shot = scene.frame.passes.shot
    step = step_frames(shot)
    now = (scene.frame.number - shot.frames[0]) / step
    speeds, weights = [0.0], [0.05]
    for turn in range(max(int(now) - 2, 0), int(now) + 3):
        first = shot.frames[0] + turn * step
        before, after = (footings(shot, number).get(figure.id) for number in (first, first + step))
        if before and after and first + step in shot.frames:
            speeds.append(float(np.linalg.norm(after.place - before.place)) * float(shot.fps) / step)
            weights.append(max(2 - abs(turn + 0.5 - now), 0))
    return float(np.average(speeds, weights=weights))


def _spray(scene: Scene, figure: Figure) -> Array:
    low = figure.matte * np.exp(-((figure.height_m / _SPRAY_HEIGHT_M) ** 2))
    mist = figure.moved(figure.spread(low, *_SPRAY_SPREAD_M), 0.1)
    columns, rows = pixel_grid(size_of(mist))
    x, y = ((each - each.mean()) / figure.px_per_m for each in (columns, rows))
    puffs = noise(x + figure.id % 97, y + _PUFF_RISE_M_S * scene.seconds, _PUFF_M, scene.seed, 12)
    return mist * np.exp(0.35 * puffs) * (_SPRAY_OPACITY * figure.grounded)


def _drifting_sheets(scene: Scene) -> Array:
    passes = scene.frame.passes
    speed = float(np.linalg.norm(wind_velocity(passes.timeline, passes.shot.fps, scene.frame.number)))
    lifted = ease(*_LIFTING_M_S, speed) * snow_depth(scene) * scene.weather.spray
    if lifted == 0:
        return np.zeros(scene.fine[::-1], np.float32)
    heading = np.radians(passes.timeline.values["wind_direction"][0])
    cos, sin = float(np.cos(heading)), float(np.sin(heading))
    blown: Array = resize(scene.fine_position, scene.coarse) - scene.wind_travel_m[:2, None, None].astype(
        np.float32
    )
    x, y = blown
    sheets = noise((x * cos + y * sin) / _SHEET_LENGTH, y * cos - x * sin, _SHEET_M, scene.seed, 13)
    resolved = smoothstep(0.3, 0.1, scene.pixel_m / np.maximum(-scene.directions[2], 0.01) / _SHEET_M)
    over_ground = (
        smoothstep(-0.5, 2, sheets * resolved) * scene.share("paved", "soil") * (1 - scene.coarse_sky)
    )
    over_ground *= 1 - scene.coarse_subjects
    return resize(blur(over_ground, 0.004) * (_SHEET_OPACITY * lifted), scene.fine)
