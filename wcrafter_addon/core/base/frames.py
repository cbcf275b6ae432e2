"""Frame ranges, inclusive at both ends, and sizes, as users type them."""

import re

from .errors import WCrafterError


def parse_frames(text: str) -> range:
    match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", text)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise WCrafterError(f"{text!r} is not a frame range. Write FIRST-LAST, such as 1-81, or one frame.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def format_frames(frames: range) -> str:
    return f"{frames[0]}-{frames[-1]}"


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def frames_within(wanted: range | None, available: range, what: str) -> range:
    """`wanted`, or all that is available when nothing was asked for."""
    if wanted is None:
        return available
    if wanted[0] < available[0] or wanted[-1] > available[-1]:
        raise WCrafterError(
            f"Frames {format_frames(wanted)} are outside the {what}, which has {format_frames(available)}."
        )
    return wanted


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*x\s*(\d+)\s*", text.lower())):
        raise WCrafterError(f"{text!r} is not a size. Write WxH, such as 832x480.")
    return int(match[1]), int(match[2])
