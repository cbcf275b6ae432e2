"""From a generated frame to the take's: finished, blended by the keyframes, and in the footage's encoding."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from ...base.images import REC709
from ...base.pictures import resized
from ...media import Frame
from ..base import Rendered, Rendering
from ..physical.grain import lost_grain
from ..physical.particles import draw_particles
from .finishing import Finished, Finisher
from .ramps import generated_share, strongest

_LIGHT_SIDE = 96  # the light is measured at this size, where a flake is far smaller than the blur


def _relit_under(matte: Array, plate: Array, weathered: Array) -> Array:
    """Under the matte, the footage in the generated light: no flakes, and no sunny hole in a grey day."""
    size = plate.shape[1], plate.shape[0]
    matte = cv2.resize(matte, size)[..., None]
    lit, unlit = (
        cv2.GaussianBlur(
            cv2.resize(matte * picture.clip(0), fit_within(size, _LIGHT_SIDE), interpolation=cv2.INTER_AREA),
            (0, 0),
            _LIGHT_SIDE / 24,
        )
        for picture in (weathered, plate)
    )
    relit = plate * cv2.resize((lit + 1e-6) / (unlit + 1e-6), size)
    return weathered + (relit - weathered) * matte


class Compositor:
    def __init__(self, rendering: Rendering) -> None:
        self._rendering = rendering
        self._peak = strongest(rendering.passes.timeline)
        self._finish = Finisher(raw=rendering.look.finish == "raw")

    def __call__(self, frame: Frame, generated: Array | None) -> Rendered:
        rendering, colour, size = (
            self._rendering,
            self._rendering.footage.colour,
            self._rendering.footage.size,
        )
        passes = rendering.passes.frame(frame.number)
        plate = surface = result = colour.to_linear(frame.pixels)
        pixels, kept = frame.pixels, np.ones(size[::-1], np.float32)
        if generated is not None and not passes.weather.is_clear:
            shown = colour.to_display(frame.pixels)
            finished = self._finish(shown, generated)
            self._record(frame.number, finished)
            kept = cv2.resize(finished.kept, size)
            # Highlights above the display's white come back where the scene is still the same.
            beyond = plate - colour.to_linear(colour.from_display(shown))
            weathered = colour.to_linear(colour.from_display(finished.picture)) + kept[..., None] * beyond
            if rendering.look.finish != "raw":
                lost = (1 - kept).clip(0) * np.float32(passes.weather.grain)
                weathered += lost_grain(plate @ REC709, weathered @ REC709, lost, passes.classes.sky)[
                    ..., None
                ]
            if passes.matte is not None:
                weathered = _relit_under(passes.matte, plate, weathered)
            surface = result = plate + (weathered - plate) * generated_share(passes, self._peak, size)
            if rendering.look.finish == "look":
                result = draw_particles(surface, passes)
            pixels = np.where(result == plate, frame.pixels, colour.from_linear(result))
        else:
            rendering.record.setdefault("drift", {})[frame.number] = 0.0
        layers = {}
        if rendering.layers:
            raw = (
                plate
                if generated is None
                else colour.to_linear(colour.from_display(resized(generated, size)))
            )
            layers = {"plate": plate, "surface": surface - plate, "particles": result - surface}
            layers |= {"generated": raw, "matte_detail": kept}
        return Rendered(frame.number, pixels, frame.alpha, layers)

    def _record(self, number: int, finished: Finished) -> None:
        record = self._rendering.record
        alignment = {"shift_px": round(finished.shift_px, 2), "matched": round(finished.matched, 3)}
        record.setdefault("alignment", {})[number] = alignment
        record.setdefault("drift", {})[number] = round(finished.drift, 3)
