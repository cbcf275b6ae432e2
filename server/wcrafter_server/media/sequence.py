"""Footage that is one image file a frame."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.digests import file_digest
from wcrafter_addon.core.base.errors import WCrafterError

from .colour import Colour
from .footage import Footage, refuse_too_long
from .images import load_image
from .profiles import Chunks

DEFAULT_FPS = Fraction(24)


@dataclass(eq=False)
class Sequence(Footage):
    attributes: dict[str, Any]  # the first frame's
    chunks: Chunks
    _fingerprints: dict[int, str] = field(default_factory=dict, init=False)

    def fingerprint(self, number: int) -> str:
        if number not in self._fingerprints:
            self._fingerprints[number] = file_digest(self.files[number - self.frames.start])
        return self._fingerprints[number]

    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        for number in numbers:
            file = self.files[number - self.frames.start]
            samples = load_image(file).samples
            height, width = samples.shape[:2]
            if (width, height) != self.size:
                raise WCrafterError(
                    f"{file} is {width}x{height}, but {self.files[0].name} is {self.size[0]}x{self.size[1]}."
                )
            if not np.can_cast(samples.dtype, self.sample_type):
                raise WCrafterError(
                    f"{file} has more bits than {self.files[0].name}. Export all frames alike."
                )
            yield samples


def open_sequence(path: Path, frames: range, files: list[Path], colour: Colour | None) -> Sequence:
    refuse_too_long(path, len(files))
    first = load_image(files[0])
    height, width, channels = first.samples.shape
    return Sequence(
        path=path,
        files=files,
        size=(width, height),
        frames=frames,
        fps=DEFAULT_FPS,
        pixel_aspect=float(first.attributes.get("pixelAspectRatio", 1)),
        colour=colour or first.colour(files[0]),
        sample_type=first.samples.dtype.name,
        has_alpha=channels == 4,
        attributes=first.attributes,
        chunks=first.chunks,
    )
