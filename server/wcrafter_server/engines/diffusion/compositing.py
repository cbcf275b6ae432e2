"""From a generated frame to the take's: finished, blended by the keyframes, and in the footage's encoding."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.passes import PassFrame

from ...base.images import REC709
from ...base.pictures import resized
from ...media import Frame
from ..base import Rendered, Rendering
from ..physical.grain import lost_grain
from ..physical.particles import draw_particles
from .finishing import Finished, Finisher
from .keeping import keep_subjects, relit
from .ramps import generated_share, strongest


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
            weathered, own = self._with_what_is_kept(plate, weathered, finished, passes)
            kept = np.maximum(kept, own)
            # A guide has the keyframes in it already.
            share = 1 - (1 - generated_share(passes, self._peak, size)) * (
                1 - np.float32(rendering.look.guide)
            )
            surface = result = plate + (weathered - plate) * share
            # Where the footage's own pixels are kept, the generated particles have gone with the rest.
            drawn = np.ones_like(own) if rendering.look.finish == "look" else own
            if drawn.any():
                result = surface + (draw_particles(surface, passes) - surface) * drawn[..., None]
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

    def _with_what_is_kept(
        self, plate: Array, weathered: Array, finished: Finished, passes: PassFrame
    ) -> tuple[Array, Array]:
        """The picture with the footage under shelters, people and the matte; and where those are."""
        look, size = self._rendering.look, self._rendering.footage.size
        own = np.zeros(size[::-1], np.float32)
        if look.finish != "raw" and passes.sheltered is not None:
            own = cv2.resize(passes.sheltered.astype(np.float32), size)
            # Its light is read from what the model left as it was, for it may have laid snow in the shelter.
            unchanged = cv2.resize(finished.unchanged * (finished.kept > 0), size)
            unchanged *= 1 - cv2.resize(passes.classes.sky, size)
            weathered = weathered + (relit(plate, weathered, unchanged) - weathered) * own[..., None]
        if look.finish != "raw" and look.keep_people and passes.classes.subjects:
            snow = passes.weather.snow * (passes.weather.accumulation > 0)
            weathered, people = keep_subjects(plate, weathered, passes.classes, snow)
            own = np.maximum(own, people)
        if passes.matte is not None:
            matte = cv2.resize(passes.matte, size)
            weathered = weathered + (relit(plate, weathered, matte, air=False) - weathered) * matte[..., None]
            own = np.maximum(own, matte)
        return weathered, own

    def _record(self, number: int, finished: Finished) -> None:
        record = self._rendering.record
        alignment = {"shift_px": round(finished.shift_px, 2), "matched": round(finished.matched, 3)}
        record.setdefault("alignment", {})[number] = alignment
        record.setdefault("drift", {})[number] = round(finished.drift, 3)
