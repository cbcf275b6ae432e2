"""Makes a take cut together with another, by setting its controls so that its light measures the same."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.field.survey import survey
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.passes.picture_profile import exaggeration
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.weather.controls import CONTROLS, Weather
from wcrafter_addon.core.weather.match import MATCHED_CONTROLS, TakeMatch

from ..base.images import luminance, resize
from ..engines.physical.cloud import cloud_shade
from ..engines.physical.light import Light, colour_filter, shot_light
from ..engines.physical.scene import Scene
from ..engines.physical.survey import Layout, measure_layout, surveyed_frames
from ..media import Footage

_SKY_SIZE = (48, 27)
_LEAST_SKY = 0.01  # of the picture
# No further, or a view straight up would be lit like a horizon, and a close-up get a wide shot's flakes.
_MOST_SKY_GAIN, _MOST_PARTICLE_GAIN = 1.6, 2.0
_HUES = ("warmth", "tint")


def match_of(footage: Footage, passes: Passes) -> TakeMatch | None:
    """What this take hands on. None if it has no weather."""
    timeline, shot = passes.timeline, passes.shot
    if not (timeline.values["severity"].any() or timeline.values["accumulation"].any()):
        return None
    controls = {name: float(np.median(timeline.values[name])) for name in MATCHED_CONTROLS}
    if timeline.match:  # so that a chain of takes does not drift
        own = {name: value for name, value in controls.items() if value != CONTROLS[name].default}
        sky_image = timeline.sky_image or timeline.match.sky_image
        return replace(timeline.match, controls=timeline.match.controls | own, sky_image=sky_image)
    light = replace(shot_light(footage, passes), by_hand=controls.pop("night"))
    scale = exaggeration(survey(shot).range_m, shot.cameras[0])
    ambient = tuple(light.ambient(Weather()).ravel().tolist())
    return TakeMatch(ambient, light.night, _sky(passes, light), scale, controls, timeline.sky_image)


def matched(footage: Footage, passes: Passes) -> Passes:
    """With the timeline that an engine is to go by."""
    if not (match := passes.timeline.match):
        return passes
    values, light = dict(passes.timeline.values), shot_light(footage, passes)
    night = (match.night - light.night) / max(
        1 - light.night if match.night > light.night else light.night, 1e-6
    )
    for name, value in {"night": night, **match.controls}.items():
        if (values[name] == CONTROLS[name].default).all():
            values[name] = np.full_like(values[name], value)
    sky_image = passes.timeline.sky_image or match.sky_image
    passes = replace(passes, timeline=replace(passes.timeline, values=values, sky_image=sky_image))

    own, wanted = replace(light, by_hand=night).ambient(Weather()).ravel(), np.array(match.ambient)
    gains = {"ambient_light": float(luminance(wanted) / luminance(own))}
    if match.sky and (sky := _sky(passes, light)):
        gains["sky_brightness"] = _within(match.sky / sky, _MOST_SKY_GAIN)
    scale = exaggeration(survey(passes.shot).range_m, passes.shot.cameras[0])
    gains["near_size"] = gains["far_size"] = _within(match.particle_scale / scale, _MOST_PARTICLE_GAIN)
    values = values | {name: values[name] * gain for name, gain in gains.items()}
    values |= {
        name: values[name] + shift for name, shift in zip(_HUES, _hue_shifts(own, wanted), strict=True)
    }
    return replace(passes, timeline=replace(passes.timeline, values=values))


def matched_look(look: DiffusionOptions, passes: Passes) -> DiffusionOptions:
    """The physical still is how the other take's light reaches the image model."""
    is_free = look.anchor_from == "footage" and not look.anchor
    return replace(look, anchor_from="refined") if passes.timeline.match and is_free else look


def _within(gain: float, most: float) -> float:
    return min(max(gain, 1 / most), most)


def _hue_shifts(own: Array, wanted: Array) -> list[float]:
    """The warmth and the tint that turn one light's colour into the other's."""
    effects = [np.log(colour_filter(Weather(**{name: 1})).ravel()) for name in _HUES]
    return list(np.linalg.solve(np.column_stack([*effects, np.ones(3)]), np.log(wanted / own))[:2])


def _sky(passes: Passes, light: Light) -> float:
    """It is darker overhead, and each shot sees other clouds."""
    known = _views_so_far(passes.shot.identity)
    if not known:
        skies = {
            n: resize(passes.frame(n).shots_classes.sky, _SKY_SIZE) for n in surveyed_frames(passes.shot)
        }
        known.append((measure_layout(passes.shot), skies))
    (layout, skies), blank = known[0], np.zeros((3, *_SKY_SIZE[::-1]), np.float32)
    if (seen := float(np.mean([*skies.values()]))) < _LEAST_SKY:
        return 0.0
    scenes = [Scene(blank, passes.frame(number), light, layout) for number in skies]
    lit = [luminance(cloud_shade(each, each.directions)) * skies[each.frame.number] for each in scenes]
    return float(np.mean(lit)) / seen


@lru_cache(maxsize=4)
def _views_so_far(shot_identity: str) -> list[tuple[Layout, dict[int, Array]]]:
    """Kept between renders, because each still preview would read the same frames."""
    return []
