"""Finds the subjects on keyframes, and follows each from one keyframe to the next."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_erosion, binary_fill_holes
from scipy.optimize import linear_sum_assignment

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.shot.classes import CLASSES

from .detector import Detection, Detector
from .outliner import Outliner
from .outlines import DOUBT, SURE, Box, Outline, in_window, joined, longer_side, widened
from .spans import Hop, Moment, Span
from .surfaces import THINGS

_MOST_SUBJECTS = 16  # the rest of a crowd stays among the surfaces
_LEAST_SIDE = 1 / 50  # of the picture's longer side
_LEAST_BELIEF = 1.1  # the detector's score plus the classifier's chance, for a subject
_CERTAIN_SCORE = 0.98  # at this the detector needs no second opinion
_SAME_SUBJECT = 0.2  # IoU between where a subject was followed to and one that is found
_SAME_THING = 0.7  # a find that lies so far within a surer one is a part of it
_WINDOWS_ON_A_KEY, _WINDOWS_BETWEEN = 3, 1
_MOST_SHRINKING = 8  # a window is at most this many times a subject's size, where there are enough of them
_WINDOW_MARGIN = 0.15
_CLASSIFIER_SAY = 3.0  # in log odds: SAM wavers over a tail or a hat, which the classifier is sure of
_LIMB, _SAME_BODY = 0.12, 0.75  # of its size; and the IoU of two outlines of it
_FIRM = 0.87  # firmness under which an outline may hold background, or may lack a part
_DARK_LEVEL = 90  # of 255
_LOST = 0.35  # mean trust under which the flow is no longer on the subject
_JUMPED = 0.5  # the same for a vehicle, which has over 0.8 wherever the flow follows it
_WELL_FOLLOWED = 0.9  # the same, over which it is believed before a vague outline
_REACHING = 0.03  # of its size: a limb may reach this far beyond where the flow took it
_MEMORY = 0.4  # the weight of the frame before's odds in a new outline's
_FLOW_SUFFICES = 0.985  # mean trust in the flow over a subject
_LEAST_AGREEMENT = 0.5  # IoU with the flow's outline, under which SAM has jumped to something else
_FADE_FRAMES = 3


@dataclass(frozen=True, eq=False)
class Followed:
    kind: str
    outline: Outline


Cast = dict[int, Followed]  # by id


class Follower:
    def __init__(self, detector: Detector, outliner: Outliner) -> None:
        self._detector, self._outliner, self._ids = detector, outliner, itertools.count(1)
        self._cast: Cast = {}

    def follow(self, span: Span, chances: Array) -> list[Cast]:
        """The subjects of each frame of the span, up to its keyframe, of which `chances` are the classes."""
        found = self._found(span.key, chances)
        ahead = self._followed(self._cast, span.forwards)
        arrived = ahead[-1] if ahead else {}
        cast = self._matched(arrived, found)
        for number in cast.keys() & arrived.keys():
            cast[number] = _remembered(cast[number], arrived[number].outline, span.forwards[-1])
        for number, subject in arrived.items():  # the detector may miss it for a while
            covered = sum(subject.outline.shared_area(other.outline) for other in cast.values())
            if covered < subject.outline.area / 2 and _chance_of_a_thing(subject, chances, span.key) > 0.5:
                cast.setdefault(number, subject)
        newcomers = {number: cast[number] for number in cast.keys() - arrived.keys()}
        back = self._followed(newcomers, span.backwards[:-1])[::-1]
        casts = [
            _faded(before, before.keys() - cast.keys(), len(ahead) - frame) | _faded(after, set(after), frame)
            for frame, (before, after) in enumerate(zip(ahead[:-1], back, strict=True), 1)
        ]
        for number in cast.keys() & arrived.keys():
            _ease_into(casts, number, arrived[number].outline, cast[number].outline, span.backwards)
        self._cast = cast
        return [*casts, cast]

    def loses_vehicles(self, back: Hop) -> bool:
        """They are rigid, so where the flow does not fit one, it has jumped and would leave its matte."""
        outlines = (one.outline for one in self._cast.values() if one.kind == "vehicle")
        return any(each.mean_of(back.trust, back.arrival.size) < _JUMPED for each in outlines if each.area)

    def _found(self, key: Moment, chances: Array) -> list[Followed]:
        least_px = _LEAST_SIDE * max(key.size)
        boxed = [(one, _whole_pixels(one)) for one in self._detector(key.picture)]
        boxed = [(one, box) for one, box in boxed if longer_side(box) >= least_px][: 2 * _MOST_SUBJECTS]
        subjects: list[Followed] = []
        outlines = self._outlined(
            key, [(one.kind, box) for one, box in boxed], _WINDOWS_ON_A_KEY, leave_none=True
        )
        for (one, box), outline in zip(boxed, outlines, strict=True):
            assert outline
            near = widened(box, round(_LIMB * longer_side(box)), key.size)
            sure = np.clip(10 * (in_window(chances[CLASSES.index(one.kind)], near, key.size) - 0.85), 0, 1)
            outline = _tidied(one.kind, Outline(near, outline.over(near) + _CLASSIFIER_SAY * sure), key.size)
            subject = Followed(one.kind, outline)
            believed = one.score + _chance_of_a_thing(subject, chances, key) > _LEAST_BELIEF
            repeated = (
                sum(outline.shared_area(other.outline) for other in subjects) >= _SAME_THING * outline.area
            )
            if (believed or one.score > _CERTAIN_SCORE) and not repeated:
                subjects.append(subject)
        return sorted(subjects, key=lambda subject: -subject.outline.area)[:_MOST_SUBJECTS]

    def _matched(self, arrived: Cast, found: list[Followed]) -> Cast:
        overlaps = np.array(
            [
                [old.outline.overlap(new.outline) * (old.kind == new.kind) for old in arrived.values()]
                for new in found
            ]
        ).reshape(len(found), len(arrived))
        pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
        known = {new: list(arrived)[old] for new, old in pairs if overlaps[new, old] > _SAME_SUBJECT}
        return {known.get(index) or next(self._ids): subject for index, subject in enumerate(found)}

    def _followed(self, cast: Cast, steps: Sequence[Hop]) -> list[Cast]:
        """By flow, which loses limbs and quick movers. So those that it fits worst are outlined afresh."""
        casts = []
        for step in steps:
            size = step.arrival.size
            moved = {number: one.outline.carried(step) for number, one in cast.items()}
            moved = {number: outline for number, outline in moved.items() if outline.area}
            trusts = {number: outline.mean_of(step.trust, size) for number, outline in moved.items()}
            worst = [number for number in moved if trusts[number] < _FLOW_SUFFICES]
            worst.sort(key=lambda number: (trusts[number] - _FLOW_SUFFICES) * moved[number].area)
            boxes = [(cast[number].kind, _reached(moved[number], trusts[number], size)) for number in worst]
            for number, fresh in zip(
                worst, self._outlined(step.arrival, boxes, _WINDOWS_BETWEEN), strict=True
            ):
                if fresh and fresh.overlap(moved[number]) > _LEAST_AGREEMENT * trusts[number]:
                    memory = _MEMORY * in_window(step.trust, fresh.box, size) ** 2
                    odds = fresh.odds + memory * moved[number].over(fresh.box)
                    moved[number] = _tidied(cast[number].kind, Outline(fresh.box, odds), size)
                elif trusts[number] < _LOST:
                    del moved[number]
            cast = {number: replace(cast[number], outline=outline) for number, outline in moved.items()}
            casts.append(cast)
        return casts

    def _outlined(
        self, moment: Moment, asked: list[tuple[str, Box]], most_windows: int, leave_none: bool = False
    ) -> list[Outline | None]:
        """Boxes that lie together share a window, the earlier ones first. One that fits in none gets None."""
        boxes, groups = [box for _, box in asked], list[list[int]]()

        def shrinking(group: list[int]) -> float:
            return longer_side(_around(boxes, group)) / min(longer_side(boxes[index]) for index in group)

        for index in range(len(boxes)):
            best = min(groups, key=lambda group: shrinking([*group, index]), default=None)
            is_full = len(groups) == most_windows
            if best and (shrinking([*best, index]) <= _MOST_SHRINKING or (is_full and leave_none)):
                best.append(index)
            elif not is_full:
                groups.append([index])
        outlines: list[Outline | None] = [None] * len(boxes)
        for group in groups:
            box = _around(boxes, group)
            margin_px = round(max(_WINDOW_MARGIN * longer_side(box), 2 * _LEAST_SIDE * max(moment.size)))
            window = left, top, right, bottom = widened(box, margin_px, moment.size)
            # A limb may stick out of its box, so large people and animals get a wider one too.
            limbed = [
                i for i in group if asked[i][0] != "vehicle" and longer_side(boxes[i]) > longer_side(box) / 3
            ]
            wider = [widened(boxes[i], round(_LIMB * longer_side(boxes[i])), moment.size) for i in limbed]
            prompts = np.array([boxes[index] for index in group] + wider) - (left, top, left, top)
            for index, odds in zip(
                group + limbed, self._outliner(moment.picture[top:bottom, left:right], prompts), strict=True
            ):
                first, outline = outlines[index], Outline(window, odds)
                if first is None:
                    outlines[index] = outline
                elif first.overlap(outline) > _SAME_BODY and not _leaks(outline, moment):
                    outlines[index] = Outline(window, np.maximum(first.odds, odds))
        return outlines


def _leaks(outline: Outline, moment: Moment) -> bool:
    """A blurred limb is vague too. But in the dark, where edges are lost, vagueness is the background's."""
    left, top, right, bottom = outline.box
    doubtful = moment.value[top:bottom, left:right][np.abs(outline.odds) < DOUBT]
    return outline.firmness < _FIRM and np.count_nonzero(doubtful < _DARK_LEVEL) > doubtful.size / 2


def _remembered(found: Followed, arrived: Outline, step: Hop) -> Followed:
    """A head that passes before rock of its own tone is still there, where the flow has taken it."""
    outline, size = found.outline, step.arrival.size
    is_followed = arrived.mean_of(step.trust, size) > _WELL_FOLLOWED and outline.overlap(arrived) > _SAME_BODY
    if found.kind == "vehicle" or outline.firmness > _FIRM or not is_followed:
        return found
    box = joined(outline.box, arrived.box)
    return replace(found, outline=Outline(box, np.maximum(outline.over(box), arrived.over(box))))


def _reached(outline: Outline, trust: float, size: Size) -> Box:
    """The worse the flow fits, the farther from it the subject may be."""
    box = outline.tight_box
    return widened(box, round((_REACHING + 0.2 * (1 - trust) ** 2) * longer_side(box)), size)


def _tidied(kind: str, outline: Outline, size: Size) -> Outline:
    """SAM sees through a vehicle's windows. Weather does not."""
    outline = outline.trimmed(size)
    if kind != "vehicle":
        return outline
    inside = binary_erosion(binary_fill_holes(outline.odds > 0), iterations=2)
    return replace(outline, odds=np.where(inside, np.float32(SURE), outline.odds))


def _ease_into(
    casts: list[Cast], number: int, arrived: Outline, found: Outline, backwards: Sequence[Hop]
) -> None:
    """What the keyframe corrects is spread over the frames before it, so that nothing pops."""
    believed = 1.0
    for index, step in zip(reversed(range(len(casts))), backwards, strict=False):
        if not (found.area and arrived.area):
            return
        arrived, found = arrived.carried(step), found.carried(step)
        believed = min(believed, found.mean_of(step.trust, step.arrival.size) ** 2)
        subject, share = casts[index][number], believed * (index + 1) / (len(casts) + 1)
        box = joined(subject.outline.box, found.box)
        odds = subject.outline.over(box) + share * (found.over(box) - arrived.over(box))
        casts[index][number] = replace(subject, outline=Outline(box, odds).trimmed(step.arrival.size))


def _faded(cast: Cast, numbers: set[int], frames_to_absence: int) -> Cast:
    share = max(0.0, 1 - frames_to_absence / _FADE_FRAMES)
    return cast | {n: replace(cast[n], outline=cast[n].outline.faded(share)) for n in numbers}


def _chance_of_a_thing(subject: Followed, chances: Array, key: Moment) -> float:
    return subject.outline.mean_of(chances[THINGS].sum(axis=0), key.size)


def _whole_pixels(detection: Detection) -> Box:
    left, top, right, bottom = detection.box.tolist()
    return int(left), int(top), int(np.ceil(right)), int(np.ceil(bottom))


def _around(boxes: list[Box], group: list[int]) -> Box:
    box = boxes[group[0]]
    for index in group:
        box = joined(box, boxes[index])
    return box
