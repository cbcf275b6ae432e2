"""One anchor shows the shot's strongest weather. Frames with less are blended towards the footage."""

from dataclasses import replace

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, resize_linear
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.shot.classes import GROUND
from wcrafter_addon.core.weather.controls import Weather
from wcrafter_addon.core.weather.timeline import Timeline


def strongest(timeline: Timeline) -> Weather:
    peak = timeline.frames[int(np.argmax(timeline.values["severity"]))]
    return replace(timeline.at(peak), accumulation=float(timeline.values["accumulation"].max()))


def weathered_spans(timeline: Timeline, frames: range, least_gap: int) -> list[range]:
    """The runs of frames that need the model. A shorter gap than `least_gap` is generated through."""
    spans: list[range] = []
    for number in frames:
        if not timeline.at(number).is_clear:
            joins = spans and number - spans[-1].stop < least_gap
            spans.append(range(spans.pop().start if joins else number, number + 1))
    return spans


def generated_share(frame: PassFrame, peak: Weather, size: Size) -> Array:
    """How much of the generated picture each pixel takes, as one number or as (height, width, 1).

    The ground follows the accumulation, so snow stays after the storm. The rest follows the severity.
    """
    weather = frame.weather
    fallen = weather.accumulation / peak.accumulation if peak.accumulation else 0
    air = weather.severity / peak.severity if peak.severity else fallen
    ground = max(fallen, (air + fallen) / 2) if peak.accumulation else air
    share = np.array(air, np.float32)
    if ground != air:
        share = share + (ground - air) * resize_linear(frame.classes.matte(*GROUND), size)[..., None]
    return share
