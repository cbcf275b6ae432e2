"""Each frame's classes. The networks see keyframes, and what lies between follows the motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within, smoothstep
from wcrafter_addon.core.shot.classes import CLASSES, GROUND, HINTS, LOOSE, Classes

from ..base.edges import EdgeGuide
from ..base.images import fill, mix, resize, size_of, to_planes
from .classifier import Classifier
from .cords import Glimpse, cords
from .detector import Detector
from .outliner import Outliner
from .outlines import SURE, Outline, widened
from .sky_matte import sky_matte
from .spans import Moment, Span, spans
from .subjects import Cast, Follower
from .surfaces import (
    Carried,
    at_size,
    behind_subjects,
    carried,
    continued,
    from_logs,
    logs,
    normalised,
    on_edges,
    warped,
    without_stray_sky,
)

MATTE_PIXELS = 960 * 560
_BEFORE_WEIGHT, _AFTER_WEIGHT = 1.0, 0.7  # of the keyframes on either side, against a keyframe's own
_EDGE_PX = 2  # the colours within this of an outline say how much of a pixel is the subject's
_EDGE_SOFTNESS = 0.03
_LEAST_WITH_CORDS = 0.003  # of the picture: a smaller subject's shadow is as thin as a lead
_HINT_SIDE_PX = 120


@dataclass(frozen=True, eq=False)
class _Seen:
    """A span once the networks have seen it. The lists have an entry for each frame up to its keyframe."""

    span: Span
    chances: Array  # of the keyframe, behind its subjects
    hints: Array
    casts: list[Cast]
    from_before: list[Carried]
    from_key: list[Carried]  # begins a frame earlier, at the keyframe before


class Recogniser:
    def __init__(self) -> None:
        self._classifier, self._detector, self._outliner = Classifier(), Detector(), Outliner()

    def __call__(self, pictures: Iterable[Array], fps: float) -> Iterator[Classes]:
        """Takes one shot's frames in order, as uint8 RGB. A few spans are held at a time."""
        before = None
        for seen, chances, after in _steadied(self._seen(pictures, fps)):
            key, maps = (
                seen.span.key,
                np.concatenate([on_edges(without_stray_sky(chances), seen.span.key.small), seen.hints]),
            )
            for index, step in enumerate(seen.span.forwards[:-1]):
                assert before is not None
                (back, back_trust), (on, on_trust) = carries = (
                    seen.from_before[index],
                    seen.from_key[index + 1],
                )
                share = (index + 1) / len(seen.casts)
                share_of_key = on_trust * share / (on_trust * share + back_trust * (1 - share))
                between = mix(warped(before[1], back), warped(maps, on), share_of_key)
                yield _classes(
                    step.arrival,
                    between,
                    seen.casts[index],
                    list(zip((before[0], key), carries, strict=True)),
                )
            others = [(before[0], seen.from_before[-1])] if before else []
            others += [(after.span.key, after.from_key[0])] if after else []
            yield _classes(key, maps, seen.casts[-1], others)
            before = key, maps

    def _seen(self, pictures: Iterable[Array], fps: float) -> Iterator[_Seen]:
        follower = Follower(self._detector, self._outliner)
        hidden: list[Array] = []
        for span in spans(pictures, fps, follower.loses_vehicles):
            like = span.key.small[..., 0]
            chances, hints = self._classifier(span.key.picture)
            chances, hints = at_size(chances, like), resize(hints, size_of(like))
            casts = follower.follow(span, chances)
            hidden = [*hidden[-1:], *(_hidden_by(cast, span.key.size, like) for cast in casts)]
            from_before = list(carried(span.forwards, hidden[1:]))
            from_key = list(carried(span.backwards, hidden[:-1][::-1]))[::-1]
            yield _Seen(
                span,
                behind_subjects(chances, hidden[-1]),
                continued(hints, hidden[-1]),
                casts,
                from_before,
                from_key,
            )


def _steadied(all_seen: Iterator[_Seen]) -> Iterator[tuple[_Seen, Array, _Seen | None]]:
    """Each keyframe's chances, weighed with its neighbours' so that a doubtful surface does not waver."""
    present, before = next(all_seen), None
    for after in chain(all_seen, [None]):
        total, weight = logs(present.chances), np.ones_like(present.chances[0])
        votes = [] if before is None else [(before, *present.from_before[-1], _BEFORE_WEIGHT)]
        votes += [(logs(after.chances), *after.from_key[0], _AFTER_WEIGHT)] if after else []
        for vote, places, trust, say in votes:
            total += warped(vote, places) * (trust * say)
            weight += trust * say
        before = total / weight
        yield present, from_logs(before), after
        if after:
            present = after


def _hidden_by(cast: Cast, size: Size, like: Array) -> Array:
    hidden = np.zeros(size[::-1], np.float32)
    for subject in cast.values():
        left, top, right, bottom = subject.outline.box
        hidden[top:bottom, left:right][subject.outline.odds > 0] = 1
    return resize(hidden, (like.shape[1], like.shape[0]))


def _classes(moment: Moment, maps: Array, cast: Cast, others: list[Glimpse]) -> Classes:
    chances, hints = np.split(maps, [len(CLASSES)])
    alpha, slots = np.zeros(moment.size[::-1], np.float32), np.zeros(moment.size[::-1], np.uint8)
    for slot, subject in enumerate(cast.values(), 1):
        outline = subject.outline
        left, top, right, bottom = box = widened(outline.box, _EDGE_PX, moment.size)
        window = np.s_[top:bottom, left:right]
        own = _alpha(Outline(box, outline.over(box)), moment.picture[window])
        slots[window][own > alpha[window]] = slot
        alpha[window] = np.minimum(alpha[window] + own, 1)
    ground = chances[[CLASSES.index(name) for name in GROUND]].sum(axis=0)
    for slot, subject in enumerate(cast.values(), 1):
        if subject.kind != "vehicle" and subject.outline.area > _LEAST_WITH_CORDS * alpha.size:
            (left, top, right, bottom), own = cords(subject.outline, moment, others, ground)
            window = np.s_[top:bottom, left:right]
            slots[window][(own > 0) & (alpha[window] == 0)] = slot + LOOSE
            alpha[window] = np.maximum(alpha[window], own)
    solid = 1 - chances[0]
    surfaces = normalised(fill(normalised(chances[1:]), smoothstep(0, 0.3, solid) + 1e-6))
    sky = sky_matte(moment.picture, dict(zip((*CLASSES, *HINTS), maps, strict=True)))
    subjects = [(number, subject.kind) for number, subject in cast.items()]
    return Classes.of(
        sky, surfaces, alpha, slots, subjects, resize(hints, fit_within(moment.size, _HINT_SIDE_PX))
    )


def _alpha(outline: Outline, window: Array) -> Array:
    colours = to_planes(window) / np.float32(255)
    size = window.shape[1], window.shape[0]
    guide = EdgeGuide([colours], _EDGE_PX / max(size), _EDGE_SOFTNESS)
    fitted = smoothstep(0.1, 0.8, guide.refine(smoothstep(-3, 3, outline.odds), size))
    return np.maximum(fitted, smoothstep(0.8 * SURE, SURE, outline.odds))
