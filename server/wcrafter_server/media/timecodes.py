"""Frame rates, SMPTE timecodes, and counting frames on from one."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from wcrafter_addon.core.base.errors import WCrafterError

_TEXT = re.compile(r"(\d+):(\d+):(\d+)([:;.])(\d+)")
_STORED_RATE = 30  # the most frames a second that SMPTE ST 12's bits can count; faster ones count in pairs


@dataclass(frozen=True)
class Timecode:
    hours: int
    minutes: int
    seconds: int
    frame: int
    drop_frame: bool = False

    @classmethod
    def parse(cls, text: str | None) -> "Timecode | None":
        match = _TEXT.fullmatch(text or "")
        return (
            cls(int(match[1]), int(match[2]), int(match[3]), int(match[5]), match[4] != ":")
            if match
            else None
        )

    def __str__(self) -> str:
        mark = ";" if self.drop_frame else ":"
        return f"{self.hours:02}:{self.minutes:02}:{self.seconds:02}{mark}{self.frame:02}"

    def later(self, frames: int, rate: Fraction) -> "Timecode":
        """Drop-frame skips the first numbers of nine minutes in ten. Midnight wraps."""
        base = max(1, round(rate))
        dropped = base // 15 if self.drop_frame else 0
        minutes = 60 * self.hours + self.minutes
        count = (
            (60 * minutes + self.seconds) * base + self.frame - dropped * (minutes - minutes // 10) + frames
        )
        tens, rest = divmod(count, 600 * base - 9 * dropped)
        count += dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped))
        seconds, frame = divmod(count, base)
        return Timecode(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, frame, self.drop_frame)

    def as_stored(self, rate: Fraction) -> "Timecode":
        """As EXR and DPX headers hold it."""
        return replace(self, frame=self.frame // frames_per_count(rate))

    @property
    def packed(self) -> int:
        """In SMPTE's binary-coded decimals."""
        return (
            int(f"{self.hours:02}{self.minutes:02}{self.seconds:02}{self.frame:02}", 16)
            | self.drop_frame << 6
        )

    @classmethod
    def unpacked(cls, bits: int) -> "Timecode | None":
        digits = f"{bits & 0x3F7F7F3F:08x}"
        if not digits.isdigit():  # all ones stand for none
            return None
        hours, minutes, seconds, frame = (int(digits[at : at + 2]) for at in (0, 2, 4, 6))
        return cls(hours, minutes, seconds, frame, bool(bits & 1 << 6))


def exact_rate(fps: float | Fraction) -> Fraction:
    """23.976 and 29.97 stand for 24000/1001 and 30000/1001."""
    if not 0.01 <= fps <= 10_000:
        raise WCrafterError(f"A frame rate of {float(fps):g} is outside 0.01 to 10000.")
    if isinstance(fps, Fraction):
        return fps
    broadcast = Fraction(round(fps * 1.001) * 1000, 1001)
    if fps > 20 and abs(broadcast - fps) < 0.005:
        return broadcast
    return Fraction(fps).limit_denominator(1001)


def frames_per_count(rate: Fraction) -> int:
    return max(1, -(-round(rate) // _STORED_RATE))


@dataclass(frozen=True)
class Slate:
    """What a file says of its place in the edit."""

    timecode: Timecode | None = None
    rate: Fraction | None = None
    reel: str | None = None
