"""When each of a movie's frames is shown, found without decoding any."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wcrafter_addon.core.base.errors import WCrafterError

from .fields import by_frame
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
    seeks_exactly: bool = False  # to whole packets, as containers with an index of their own do
    interlaced_period: Fraction | None = None  # where a packet may hold one field

    def keyframe_before(self, place: int) -> int:
        keyframes = self.keyframes or [0]
        return keyframes[max(0, bisect_right(keyframes, place) - 1)]

    def seconds(self, place: int) -> Fraction:
        """When a frame begins on the movie's own clock; one place past the last is the movie's end."""
        if self.variable_rate and place < len(self.stamps):
            return self.stamps[place] * self.time_base
        return self.stamps[0] * self.time_base + place / self.fps


class _Packet(NamedTuple):
    stamp: Any  # None where the file gives none
    is_keyframe: bool
    is_discard: bool  # by an edit list: it is there only to decode others


def index_movie(
    container: InputContainer, stream: av.VideoStream, path: Path, period: Fraction | None
) -> MovieIndex:
    refuse_too_long(path, stream.frames // 2 if period else stream.frames)
    kind, context = container.format.name.split(",")[0], stream.codec_context
    entries: Any = stream.index_entries if kind == "mov" else []
    length = path.stat().st_size
    if lost := sum(entry.pos + entry.size > length for entry in entries):
        raise WCrafterError(
            f"{path} is cut off: it holds {len(entries) - lost} of its {len(entries)} frames."
        )
    if entries and context.codec.intra_only:  # ProRes and its like are too large to read through
        packets = [_Packet(entry.timestamp, True, entry.is_discard) for entry in entries]
    else:
        packets = _read_through(container, stream, path, kind, period)
    packets = list(dropwhile(lambda packet: not packet.is_keyframe, packets))
    keys = [packet.stamp for packet in packets if packet.is_keyframe]
    shown = [packet.stamp for packet in packets if not packet.is_discard]

    nominal = Fraction(stream.guessed_rate or stream.average_rate or 24)
    if period and round(period * nominal) == 2:  # that is the fields' rate
        nominal /= 2
    guessed = kind == "mpeg" or (kind == "avi" and context.has_b_frames)
    if guessed or None in shown or None in keys or len(set(shown)) < len(shown):
        return MovieIndex(1 / nominal, list(range(len(shown))), None, nominal, False, False, period)
    # Frames that lead the first keyframe refer to pictures that were cut away.
    stamps = sorted(stamp for stamp in shown if stamp >= keys[0])
    time_base = stream.time_base or 1 / nominal
    keyframes = sorted({bisect_left(stamps, key) for key in keys})
    return MovieIndex(
        time_base, stamps, keyframes, *_rate(stamps, time_base, nominal), kind in ("mov", "matroska"), period
    )


def _read_through(
    container: InputContainer, stream: av.VideoStream, path: Path, kind: str, period: Fraction | None
) -> list[_Packet]:
    packets, end = [], 0.0

    def own_packets() -> Iterator[av.Packet]:
        nonlocal end
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream_index == stream.index and packet.size:
                yield packet

    for packet, *_ in by_frame(own_packets(), period):
        packets.append(_Packet(packet.pts, packet.is_keyframe, packet.is_discard))
        refuse_too_long(path, len(packets))
    # A cut-off file still plays, so hold what is there against what its header promises.
    promised = {
        "matroska": (container.duration or 0) / av.time_base,
        "avi": stream.frames * float(stream.time_base or 0),
        "mxf": (stream.duration or 0) * float(stream.time_base or 0),
    }.get(kind, 0)
    if promised - end > 1.5 / (stream.guessed_rate or 24) + 0.05:
        raise WCrafterError(f"{path} is cut off: it ends at {end:.2f} of its {promised:.2f} seconds.")
    return packets


def _rate(stamps: list[int], time_base: Fraction, nominal: Fraction) -> tuple[Fraction, bool]:
    if len(stamps) < 2:
        return nominal, False
    places = (np.array(stamps) - stamps[0]) * float(time_base * nominal)
    if np.abs(places - np.arange(len(stamps))).max() < 0.25:
        return nominal, False
    return ((len(stamps) - 1) / ((stamps[-1] - stamps[0]) * time_base)).limit_denominator(1001), True
