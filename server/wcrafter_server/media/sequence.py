"""Footage that is one image file a frame."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.digests import file_digest
from wcrafter_addon.core.base.errors import WCrafterError

from .colour import Colour
from .footage import Footage, refuse_too_long
from .images import load_image
from .timecodes import Slate, Timecode, frames_per_count

DEFAULT_FPS = Fraction(24)


@dataclass(eq=False)
class Sequence(Footage):
    first_slate: Slate  # as it is stored
    dpx_header: bytes  # the first frame's, if that is a DPX
    _fingerprints: dict[int, str] = field(default_factory=dict, init=False)

    def fingerprint(self, number: int) -> str:
        if number not in self._fingerprints:
            self._fingerprints[number] = file_digest(self.files[number - self.frames.start])
        return self._fingerprints[number]

    def slate(self, number: int) -> Slate:
        rate = self.first_slate.rate or (None if self.fps == DEFAULT_FPS else self.fps)
        timecode = self._start and self._start.later(number - self.frames.start, rate or self.fps)
        return replace(self.first_slate, timecode=timecode, rate=rate)

    @cached_property
    def _start(self) -> Timecode | None:
        """Above 30 a second, some programs count each frame, and others count pairs as SMPTE does."""
        first, step = self.first_slate.timecode, frames_per_count(self.first_slate.rate or self.fps)
        if not first or step == 1:
            return first
        codes = [load_image(file).slate.timecode for file in self.files[: step + 1]]
        if len(set(codes)) == len(codes):
            return first
        return replace(first, frame=first.frame * step + max(0, step - codes.count(first)))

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
        fps=first.slate.rate or DEFAULT_FPS,
        pixel_aspect=float(first.attributes.get("pixelAspectRatio", 1)),
        colour=colour or first.colour(files[0]),
        sample_type=first.samples.dtype.name,
        has_alpha=channels == 4,
        first_slate=first.slate,
        dpx_header=first.dpx_header,
        chunks=first.chunks,
    )
