"""From a generated frame to the take's: finished, blended by the keyframes, and in the footage's encoding."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.passes import PassFrame

from ...base.images import REC709
from ...base.pictures import resized
from ...media import Frame
from ..base import Rendered, Rendering
from ..cg import with_cg
from ..physical.grain import lost_grain
from ..physical.particles import draw_particles
from .finishing import Finished, Finisher
from .keeping import keep_subjects, seen_around
from .ramps import generated_share, strongest


def _scales(passes: PassFrame, size: Size, shelters: bool) -> list[Array]:
    """Of cover, relighting and haze, each (height, width, 1). Cover can only be taken away."""
    maps = (passes.scale(name) for name in ("cover", "relight", "haze"))
    cover, *others = (
        np.ones(size[::-1], np.float32) if each is None else cv2.resize(each, size) for each in maps
    )
    bare = [mask for region, mask in passes.regions if region.treat_as == "water" and passes.weather.snow]
    for mask in [*bare, *([passes.sheltered] if shelters and passes.sheltered is not None else [])]:
        cover *= 1 - cv2.resize(mask.astype(np.float32), size)
    return [each[..., None] for each in (cover.clip(0, 1), *others)]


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
        frame = with_cg(frame, passes, colour)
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
        """The picture that honours people, shelters, regions and the matte; and where it is the plate."""
        look, size = self._rendering.look, self._rendering.footage.size
        own = np.zeros(size[::-1], np.float32)
        generated = weathered
        if look.finish != "raw" and look.keep_people and passes.classes.subjects:
            snow = passes.weather.snow * (passes.weather.accumulation > 0)
            weathered, own = keep_subjects(plate, weathered, passes.classes, snow)
        scales = _scales(passes, size, shelters=look.finish != "raw")
        if any((scale != 1).any() for scale in scales):
            # The light is read from what the model left as it was, for it may have laid snow in a shelter.
            unchanged = cv2.resize(finished.unchanged, size) * (1 - cv2.resize(passes.classes.sky, size))
            seen, (cover, relight, haze) = seen_around(plate, generated, unchanged), scales
            surface = plate + (seen.undone(weathered) - plate) * cover
            is_directed = (cover != 1) | (relight != 1) | (haze != 1)
            weathered = np.where(is_directed, seen.of(surface, relight, haze).clip(0), weathered)
            own = np.maximum(own, 1 - cover[..., 0])
        if passes.matte is not None:
            matte = cv2.resize(passes.matte, size)
            weathered = (
                weathered
                + (seen_around(plate, weathered, matte).of(plate, haze=0) - weathered) * matte[..., None]
            )
            own = np.maximum(own, matte)
        return weathered, own

    def _record(self, number: int, finished: Finished) -> None:
        record = self._rendering.record
        alignment = {"shift_px": round(finished.shift_px, 2), "matched": round(finished.matched, 3)}
        record.setdefault("alignment", {})[number] = alignment
        record.setdefault("drift", {})[number] = round(finished.drift, 3)
