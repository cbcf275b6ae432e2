"""What movies, stills and sequences have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import frames_within
from wcrafter_addon.core.shot.bars import NO_BARS, Bars

from .colour import Colour
from .fields import FirstField
from .pixels import as_float, as_integers, split_alpha
from .profiles import Chunks
from .timecodes import Slate

MAX_SIDE = 16_384
MAX_MEGAPIXELS = 70
MAX_FRAMES = 100_000


class Frame(NamedTuple):
    number: int
    pixels: Array  # float32 (height, width, 3) RGB, as encoded
    alpha: Array | None  # float32 (height, width)


def refuse_too_large(path: Path, size: Size) -> None:
    if max(size) > MAX_SIDE or size[0] * size[1] > MAX_MEGAPIXELS * 1e6:
        raise WCrafterError(
            f"{path} is {size[0]}x{size[1]}; the limit is {MAX_MEGAPIXELS} megapixels and {MAX_SIDE} a side."
        )


def refuse_too_long(path: Path, frame_count: int) -> None:
    if frame_count > MAX_FRAMES:
        raise WCrafterError(f"{path} has more than {MAX_FRAMES:,} frames, the limit. Cut it into shots.")


@dataclass(eq=False)
class Footage(ABC):
    path: Path
    files: list[Path]  # the movie, or each frame's file in order
    size: Size  # upright
    frames: range
    fps: Fraction
    pixel_aspect: float  # a pixel's width over its height
    colour: Colour
    sample_type: str  # numpy's name for what holds a value without loss: uint8, uint16, float16 or float32
    has_alpha: bool
    chunks: Chunks  # its colour tags
    named_space: str | None = field(default=None, kw_only=True)  # where the tags did not decide `colour`
    first_field: FirstField | None = field(default=None, kw_only=True)  # None: it is progressive
    bars: Bars = field(default=NO_BARS, kw_only=True)  # that have been cut off its frames
    # The fingerprints that frames must have when they are read, as their shot recorded them.
    expected: dict[int, str] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        """Upright RGB or RGBA pictures; integers span their type's range."""

    @abstractmethod
    def fingerprint(self, number: int) -> str:
        """Of the stored bytes that make that frame. Asking in order is quickest."""

    @abstractmethod
    def slate(self, number: int) -> Slate:
        """With that frame's timecode."""

    @property
    def interpretation(self) -> tuple[object, ...]:
        """All that decides the pictures besides the frames' own bytes."""
        return self.frames, self.fps, self.pixel_aspect, self.colour.name, self.colour.recipe

    def verify(self, number: int) -> None:
        if number in self.expected and self.fingerprint(number) != self.expected[number]:
            file = self.files[min(number - self.frames.start, len(self.files) - 1)]
            raise WCrafterError.coded("footage_changed", frame=number, footage=file)

    def _pictures(self, numbers: list[int]) -> Iterator[tuple[int, Array]]:
        for picture, number in zip(self._decode(numbers), numbers, strict=True):
            self.verify(number)
            yield number, picture

    def _checked(self, numbers: Iterable[int] | None) -> list[int]:
        wanted = list(self.frames if numbers is None else map(int, numbers))
        if wanted:
            frames_within(range(min(wanted), max(wanted) + 1), self.frames, "footage")
        return wanted

    def read(self, frames: range | None = None) -> Iterator[Frame]:
        for number, picture in self._pictures(self._checked(frames)):
            pixels, alpha = split_alpha(picture)
            yield Frame(number, as_float(pixels), None if alpha is None else as_float(alpha))

    def previews(self, size: Size, numbers: Iterable[int] | None = None) -> Iterator[Array]:
        """uint8 RGB as a display would show it, for solvers and models."""
        filter_ = cv2.INTER_AREA if size[0] <= self.size[0] else cv2.INTER_CUBIC
        for _, picture in self._pictures(self._checked(numbers)):
            pixels = split_alpha(picture)[0]
            if self.first_field and size != self.size:  # scaling would turn a comb's teeth into ripples
                pixels = cv2.GaussianBlur(pixels if pixels.dtype == "uint8" else as_float(pixels), (1, 3), 0)
            if pixels.dtype == "uint8" and self.colour.name == "sRGB":
                yield cv2.resize(pixels, size, interpolation=filter_)
            else:
                small = cv2.resize(as_float(pixels), size, interpolation=filter_)
                yield as_integers(self.colour.to_display(small), "uint8")
