"""The footage in spans from one keyframe to the next, with the motion between its frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size

from ..base.flow import colour_distance, flow_size, inside, look_up, matches, pixel_centres

SMALL_PIXELS = 480 * 270
_MISFIT_LEVELS = 14  # of 255: a match this far off in colour is half believed
_FEWEST_FRAMES, _MOST_FRAMES, _LONGEST_S = 4, 24, 0.8  # between keyframes
_MOST_LOST = 0.06  # the share of the picture that flow may lose between keyframes
_UPHEAVAL = 0.2  # losing this much, as when a lorry passes close by, they come twice as often
_UNRELATED = 0.4  # losing this much at once, frames are separate photos, and each is a keyframe


@dataclass(frozen=True, eq=False)
class Moment:
    picture: Array  # uint8 RGB

    @property
    def size(self) -> Size:
        return self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def value(self) -> Array:
        return cv2.max(cv2.max(self.picture[..., 0], self.picture[..., 1]), self.picture[..., 2])

    @cached_property
    def small(self) -> Array:
        return cv2.resize(self.picture, flow_size(self.size, SMALL_PIXELS), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class Hop:
    """From a frame to its neighbour in time. The maps are small, and lie over the frame arrived at."""

    arrival: Moment
    shift: Array  # (height, width, 2): to where each pixel was, in small pixels
    trust: Array  # from 0 to 1


@dataclass(frozen=True, eq=False)
class Span:
    """A shot's first span is its first keyframe alone."""

    key: Moment  # at its end
    forwards: list[Hop]  # from the keyframe before to this one
    backwards: list[Hop]  # and back again


def spans(pictures: Iterable[Array], fps: float, loses: Callable[[Hop], bool]) -> Iterator[Span]:
    """`loses` is asked of each first hop back to a keyframe. If so, the frame after that is one too."""
    moments = map(Moment, pictures)
    last = next(moments)
    yield Span(last, [], [])
    longest = np.clip(round(_LONGEST_S * fps), _FEWEST_FRAMES, _MOST_FRAMES)
    forwards: list[Hop] = []
    backwards: list[Hop] = []
    for moment in moments:
        forwards.append(_step(last, moment))
        backwards.insert(0, _step(moment, last))
        last, lost = moment, [float(np.mean(step.trust < 0.5)) for step in forwards]
        due = len(forwards) >= _FEWEST_FRAMES and sum(lost) > _MOST_LOST
        due |= len(forwards) >= _FEWEST_FRAMES // 2 and sum(lost) > _UPHEAVAL
        due |= len(forwards) == 1 and loses(backwards[0])
        if due or len(forwards) == longest or lost[-1] > _UNRELATED:
            yield Span(moment, forwards, backwards)
            forwards, backwards = [], []
    if forwards:
        yield Span(last, forwards, backwards)


def _step(start: Moment, arrival: Moment) -> Hop:
    places = matches(arrival.small, start.small)
    seen, found = (cv2.blur(picture, (3, 3)) for picture in (arrival.small, look_up(start.small, places)))
    misfit = cv2.blur(colour_distance(seen, found), (3, 3)) / _MISFIT_LEVELS
    return Hop(
        arrival, places - pixel_centres(places.shape[:2]), inside(places) / (1 + np.square(misfit * misfit))
    )
