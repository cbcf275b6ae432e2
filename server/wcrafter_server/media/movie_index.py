"""When each of a movie's frames is shown, found without decoding any."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from wcrafter_addon.core.errors import WCrafterError

from .footage import refuse_too_long


@dataclass(frozen=True)
class MovieIndex:
    time_base: Fraction
    stamps: list[int]  # one a frame, ascending, in time_base
    # Where decoding can begin, as places in `stamps`. None: the file's stamps cannot be trusted to
    # identify frames, which are then counted from the start.
    keyframes: list[int] | None
    fps: Fraction  # the average, where it varies
    variable_rate: bool

    def seconds(self, place: int) -> Fraction:
        """When a frame begins on the movie's own clock; one place past the last is the movie's end."""
        if self.variable_rate and place < len(self.stamps):
            return self.stamps[place] * self.time_base
        return self.stamps[0] * self.time_base + place / self.fps


def index_movie(container: InputContainer, stream: av.VideoStream, path: Path) -> MovieIndex:
    refuse_too_long(path, stream.frames)
    shown, keys, stored, end = [], [], 0, Fraction(0)
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, (packet.pts + (packet.duration or 0)) * packet.time_base)
        if packet.stream_index != stream.index or not packet.size or packet.is_corrupt:
            continue
        stored += 1
        refuse_too_long(path, stored)
        if packet.is_keyframe:
            keys.append(packet.pts)
        if (
            keys and not packet.is_discard
        ):  # an edit list discards frames that are only there to decode others
            shown.append(packet.pts)
    _refuse_cut_off(container, stream, path, stored, end)
    nominal = Fraction(stream.guessed_rate or stream.average_rate or 24)
    reordered_avi = container.format.name == "avi" and stream.codec_context.has_b_frames
    if None in shown or None in keys or reordered_avi or len(set(shown)) < len(shown):
        return MovieIndex(1 / nominal, list(range(len(shown))), None, nominal, False)
    # Frames that lead the first keyframe refer to pictures that were cut away.
    stamps = sorted(stamp for stamp in shown if stamp >= keys[0])  # type: ignore[operator, type-var]
    time_base = stream.time_base or 1 / nominal
    keyframes = sorted(set(np.searchsorted(stamps, keys).tolist()))  # type: ignore[arg-type]
    return MovieIndex(time_base, stamps, keyframes, *_rate(stamps, time_base, nominal))  # type: ignore[arg-type]


def _rate(stamps: list[int], time_base: Fraction, nominal: Fraction) -> tuple[Fraction, bool]:
    if len(stamps) < 2:
        return nominal, False
    places = (np.array(stamps) - stamps[0]) * float(time_base * nominal)
    if np.abs(places - np.arange(len(stamps))).max() < 0.25:
        return nominal, False
    return ((len(stamps) - 1) / ((stamps[-1] - stamps[0]) * time_base)).limit_denominator(1001), True


def _refuse_cut_off(
    container: InputContainer, stream: av.VideoStream, path: Path, stored: int, end: Fraction
) -> None:
    """A cut-off file still plays, so hold what is there against what its header promises."""
    kind = container.format.name
    if kind.startswith("mov") and stored < len(stream.index_entries):
        raise WCrafterError(f"{path} is cut off: it holds {stored} of its {stream.frames} frames.")
    promised = (container.duration or 0) / av.time_base
    if kind == "avi" and stream.time_base:
        promised = float(stream.frames * stream.time_base)
    if kind.startswith(("matroska", "avi")) and promised - end > 1.5 / (stream.guessed_rate or 24) + 0.05:
        raise WCrafterError(f"{path} is cut off: it ends at {float(end):.2f} of its {promised:.2f} seconds.")
