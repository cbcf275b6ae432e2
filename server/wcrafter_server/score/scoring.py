"""Lines a take up with its footage, and takes each measure."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.base.frames import format_frames, frames_within, parse_frames
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.weather.match import MANIFEST_VERSION

from ..engines.diffusion.vlm import Vlm
from ..media import Footage, open_footage
from ..media.contact_sheet import spread
from ..media.movie import Movie
from ..pipeline.manifests import manifest_path
from .flicker import FLICKER_SIDE_PX, Flicker, flicker
from .rating import rating
from .similarity import Embedder, Similarity, compare

CLEAR_TEXT = "a photo taken on a clear day"
WEATHER_TEXTS = {weather: f"a photo taken in heavy {weather}" for weather in ("rain", "snow", "fog")}
_MODEL_SIDE_PX = 1920  # the models' own processors scale further
_LEAST_SIDE_PX = 32  # that optical flow works on
_RATED_FRAMES = 3


@dataclass(frozen=True)
class Comparison:
    footage: Footage
    take: Footage
    frames: range  # the footage's, one for each of the take's
    weather: str | None  # by the take's manifest

    def _previews(self, longest_px: int, places: list[int]) -> Iterator[tuple[Array, Array]]:
        width, height = fit_within(self.footage.size, longest_px)
        size = max(width, _LEAST_SIDE_PX), max(height, _LEAST_SIDE_PX)
        before = self.footage.previews(size, (self.frames[place] for place in places))
        after = self.take.previews(size, (self.take.frames[place] for place in places))
        return zip(before, after, strict=True)

    def _samples(self, count: int) -> list[tuple[Array, Array]]:
        return list(self._previews(_MODEL_SIDE_PX, spread(range(len(self.frames)), count)))

    def flicker(self, progress: Progress = unreported) -> Flicker | None:
        def reported() -> Iterator[tuple[Array, Array]]:
            for place, pair in enumerate(self._previews(FLICKER_SIDE_PX, list(range(len(self.frames))))):
                progress("Measuring flicker", place / len(self.frames))
                yield pair

        return flicker(reported())

    def similarity(self, embedder: Embedder, texts: tuple[str, str], samples: int = 8) -> Similarity:
        before, after = zip(*self._samples(samples), strict=True)
        return compare(embedder.pictures(before), embedder.pictures(after), embedder.texts(texts))

    def rating(self, vlm: Vlm, text: str) -> float:
        return rating(vlm, [after for _, after in self._samples(_RATED_FRAMES)], text)


def line_up(
    footage_path: Path, take_path: Path, frames: range | None = None, colour_space: str | None = None
) -> Comparison:
    """A sequence keeps its numbers; a movie counts from 1, so its manifest or `frames` must place it."""
    take = open_footage(take_path)
    file = manifest_path(take_path, take.frames)
    manifest = read_document(file, MANIFEST_VERSION, "manifest") if file.is_file() else {}
    colour_space = colour_space or manifest.get("footage_options", {}).get("colour_space")
    footage = open_footage(footage_path, colour_space=colour_space)
    # A take keeps its footage's encoding, unless that went between a float and an integer format.
    take_floats, footage_floats = (each.sample_type.startswith("float") for each in (take, footage))
    if take_floats == footage_floats or not (take_floats or footage.colour.is_linear):
        take.colour = footage.colour
    if frames is None and "frames" in manifest:
        frames = parse_frames(manifest["frames"])
    if frames is None:
        numbered = not isinstance(take, Movie) and len(take.frames) != len(footage.frames)
        frames = take.frames if numbered else footage.frames
    frames = frames_within(frames, footage.frames, "footage")
    if len(frames) != len(take.frames):
        raise WCrafterError(
            f"{take_path} has {len(take.frames)} frames, but the footage's {format_frames(frames)} are "
            f"{len(frames)}. Say with --frames which of them it was made from."
        )
    return Comparison(footage, take, frames, _weather(manifest))


def _weather(manifest: dict[str, Any]) -> str | None:
    controls = manifest.get("timeline", {}).get("controls")
    if not controls:
        return None
    if not np.any(controls["density"]) and np.any(controls["fog"]):
        return "fog"
    return "snow" if np.mean(controls["snow"]) > 0.5 else "rain"
