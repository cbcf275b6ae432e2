"""Finds the black bars round a picture, and reads the picture without them.

A bar is level black up to one straight, sudden edge. A night is as dark, but ends in no such line.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.bars import NO_BARS, Bars

from .footage import Footage, Frame
from .timecodes import Slate

_SAMPLED_FRAMES = 8
_SMALLEST_SIDE_PX = 32
# In levels of 255, as a display shows them. Limited range that is read as full has its black at 16.
_PALEST_BLACK, _MOST_TINT, _NOISE = 32, 8, 2.5
_SMOOTHED_PX = 9  # along the edge, against grain
_RINGING = 0.2  # of an edge's contrast: what compression throws into the bar beside it
_OUTSIDE_PX, _INSIDE_PX, _FURTHER_PX = 2, 1, 6  # from an edge, which scaling may have softened
_LIT = 0.75  # of the picture's level: a dimmer row is the bar's soft edge
_LEAST_BARE = 0.55  # of a bar; the rest may be subtitles or a logo
_LEAST_BARE_IF_WHOLE, _WHOLE_EDGE = 0.3, 0.85  # an unbroken edge vouches for a bar that is full of text
_LEAST_BARE_UNSEEN, _SAME_BLACK = 0.9, 1  # for a bar that shows no edge
_CLEAR_EDGE, _FAINT_EDGE = 0.5, 0.2  # of its length. A faint one counts if another mirrors it
_LEAST_SPAN = 0.5  # of its length, from the first place where it shows to the last
_WIDEST_OF_TWO, _WIDEST_ALONE = 0.42, 0.25  # of the frame


def find_bars(footage: Footage, frames: range) -> Bars:
    """Those that all of these frames have."""
    places = np.linspace(0, len(frames) - 1, _SAMPLED_FRAMES).round().astype(int)
    numbers = sorted({frames[place] for place in places})
    mean = np.zeros((*footage.size[::-1], 3), np.float32)
    for picture in footage.previews(footage.size, numbers):
        mean += picture
    mean /= len(numbers)
    bars = NO_BARS
    while min((rest := mean[bars.inside]).shape[:2]) >= _SMALLEST_SIDE_PX:  # bars may lie within bars
        (top, bottom), (left, right) = _opposite(rest), _opposite(rest.swapaxes(0, 1))
        if not (more := Bars(left, top, right, bottom)):
            break
        bars += more
    return bars


class _Side(NamedTuple):
    """For each width that a bar might have."""

    edge: Array  # the share of the length that has an edge there; 0 where it is not black up to there
    bare: Array  # the share that is black, up to there
    first_lit: Array  # the width, with a soft edge counted in
    black: float


def _opposite(image: Array) -> tuple[int, int]:
    """The widths of the bars at its top and its bottom."""
    sides = _side(image), _side(image[::-1])
    first, second = (_innermost(side, side.edge >= _CLEAR_EDGE) for side in sides)
    if first and second:
        return first, second
    if width := first or second:
        other = sides[bool(first)]
        is_alike = abs(sides[0].black - sides[1].black) < _SAME_BLACK
        if is_alike and other.bare[max(0, width - _OUTSIDE_PX)] >= _LEAST_BARE_UNSEEN:
            return width, width  # the picture is too dark on that side to show its edge
        return (first, second) if width <= _WIDEST_ALONE * len(image) else (0, 0)
    faint = [side.edge >= _FAINT_EDGE for side in sides]
    return _innermost(sides[0], faint[0] & faint[1]), _innermost(sides[1], faint[0] & faint[1])


def _innermost(side: _Side, is_edge: Array) -> int:
    """A subtitle's baseline is an edge too, but lies further out."""
    return int(side.first_lit[np.flatnonzero(is_edge)[-1]]) if is_edge.any() else 0


def _side(image: Array) -> _Side:
    count = int(_WIDEST_OF_TWO * len(image))
    edge, first_lit, black = np.zeros(count), np.arange(count), np.median(image[0], axis=0)
    if black.max() > _PALEST_BLACK or np.ptp(black) > _MOST_TINT:
        return _Side(edge, np.zeros(len(image)), first_lit, np.inf)
    rows = np.ascontiguousarray(image[: count + _FURTHER_PX])
    grey = cv2.blur(cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY), (_SMOOTHED_PX, 1))
    level = float(np.median(grey[:_OUTSIDE_PX]))
    light = np.abs(grey - level)
    bare = np.cumsum((light <= _NOISE).mean(axis=1)) / np.arange(1, len(light) + 1)
    for width in np.flatnonzero(bare[: count - _OUTSIDE_PX] >= _LEAST_BARE_IF_WHOLE) + _OUTSIDE_PX:
        outside, inside = light[width - _OUTSIDE_PX], light[width + _INSIDE_PX]
        steps = (inside > _NOISE) & (outside < _RINGING * inside) & (2 * inside > light[width + _FURTHER_PX])
        least = _FAINT_EDGE if bare[width - _OUTSIDE_PX] >= _LEAST_BARE else _WHOLE_EDGE
        if steps.mean() >= least and np.ptp(np.flatnonzero(steps)) >= _LEAST_SPAN * len(steps):
            across = light[width - _OUTSIDE_PX : width + _INSIDE_PX + 1, steps] / inside[steps]
            first_lit[width] += np.argmax(np.median(across, axis=1) > _LIT) - _OUTSIDE_PX
            edge[width] = steps.mean()
    return _Side(edge, bare, first_lit, level)


def without_bars(footage: Footage, bars: Bars) -> Footage:
    if not bars:
        return footage
    shared = {field.name: getattr(footage, field.name) for field in fields(Footage)}
    shared.update(size=bars.picture_size(footage.size), bars=bars)
    return _WithoutBars(**shared, whole=footage)


@dataclass(eq=False)
class _WithoutBars(Footage):
    whole: Footage

    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        return (np.ascontiguousarray(picture[self.bars.inside]) for picture in self.whole._decode(numbers))

    def read(self, frames: range | None = None) -> Iterator[Frame]:
        """Through the whole footage's own reading, which may remember a frame."""
        for number, pixels, alpha in self.whole.read(frames):
            inside = self.bars.inside
            yield Frame(number, pixels[inside].copy(), None if alpha is None else alpha[inside].copy())

    def fingerprint(self, number: int) -> str:
        return self.whole.fingerprint(number)

    def slate(self, number: int) -> Slate:
        return self.whole.slate(number)

    @property
    def interpretation(self) -> tuple[object, ...]:
        return *self.whole.interpretation, self.bars
