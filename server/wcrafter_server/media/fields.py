"""Interlaced video: which field comes first, and packets that hold one field each."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Literal

import av

FirstField = Literal["top", "bottom"]
_LONGEST_FIELD = 0.75  # of a frame's time


def first_field(frame: av.VideoFrame) -> FirstField | None:
    """PyAV does not show the frame's flag, but a filter reads it."""
    if not frame.interlaced_frame:
        return None
    try:
        _filtered(frame, "select", "eq(interlace_type,TOPFIRST)")
    except BlockingIOError:
        return "bottom"
    return "top"


def marked(frame: av.VideoFrame, first: FirstField) -> av.VideoFrame:
    return _filtered(frame, "setfield", "tff" if first == "top" else "bff")


def _filtered(frame: av.VideoFrame, name: str, arguments: str) -> av.VideoFrame:
    graph = av.filter.Graph()
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
    tags = f"colorspace={frame.colorspace}:range={frame.color_range}"
    source = graph.add("buffer", f"{shape}:{tags}:time_base={frame.time_base or 1}")
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def interlaced_period(stream: av.VideoStream, opening: Sequence[av.VideoFrame]) -> Fraction | None:
    """A frame's time in seconds, where packets may hold fields. A container may state the fields' rate."""
    if stream.codec_context.name != "h264" or not any(frame.interlaced_frame for frame in opening):
        return None
    stamps = sorted({frame.pts for frame in opening if frame.pts is not None})
    if len(stamps) > 1 and stream.time_base:
        return min(after - before for before, after in pairwise(stamps)) * stream.time_base
    return 1 / Fraction(stream.codec_context.framerate or stream.guessed_rate or 1)


def by_frame(packets: Iterable[av.Packet], period: Fraction | None) -> Iterator[list[av.Packet]]:
    """One packet, or two fields. A camcorder chooses between them frame by frame."""
    frame: list[av.Packet] = []
    for packet in packets:
        if period and len(frame) == 1 and 0 < _seconds_between(frame[0], packet) < _LONGEST_FIELD * period:
            frame.append(packet)
            continue
        if frame:
            yield frame
        frame = [packet]
    if frame:
        yield frame


def _seconds_between(first: av.Packet, second: av.Packet) -> Fraction:
    ticks = first.duration or 0 if first.pts is None or second.pts is None else second.pts - first.pts
    return ticks * first.time_base
