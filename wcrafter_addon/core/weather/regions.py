"""Regions: the artist's say over parts of the picture. Like keyframes, they belong to the weather."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from ..base.errors import WCrafterError
from ..shot.classes import CLASSES, GROUND
from .controls import MOST_MULTIPLIER, MULTIPLIERS

# By what may be named in place of images.
CLASS_MASKS = {**{name: (name,) for name in CLASSES}, "ground": GROUND}
_SUBJECT = re.compile(r"subject *([1-9][0-9]*)")
_DISTANCES_M = (0.01, 10_000)


@dataclass(frozen=True)
class Region:
    mask: str  # a key of CLASS_MASKS, "subject N", or what it is drawn by, such as its images' absolute path
    invert: bool = False
    treat_as: str = ""  # a class
    distance: float = 0  # in metres along the lens's axis; 0 leaves the shot's
    # Each a value, or values by frame. One that is left out stays as earlier regions have made it.
    multipliers: Mapping[str, float | dict[int, float]] = field(default_factory=dict)

    @property
    def subject(self) -> int:
        """Its id; 0 for another kind of mask."""
        return int(match[1]) if (match := _SUBJECT.fullmatch(self.mask)) else 0

    @property
    def is_drawn(self) -> bool:
        return self.mask not in CLASS_MASKS and not self.subject

    def multiplier(self, name: str, frame: int) -> float:
        setting = self.multipliers[name]
        if not isinstance(setting, dict):
            return setting
        frames, values = zip(*sorted(setting.items()), strict=True)
        return float(np.interp(frame, frames, values))

    def to_json(self) -> dict[str, object]:
        """As a preset has it, without what is left at its default."""
        given = {name: each for name, each in vars(self).items() if each and name != "multipliers"}
        return given | dict(self.multipliers)


def checked_region(table: object, located: Callable[[str], str] = str) -> Region:
    """From a preset's table. `located` makes a path absolute."""
    if not isinstance(table, Mapping):
        raise WCrafterError("Write each region as a [[regions]] table.")
    names = ["mask", "invert", "treat_as", "distance", *MULTIPLIERS]
    if unknown := [name for name in table if name not in names]:
        raise WCrafterError(f"A region has no setting named {unknown[0]!r}. It has {', '.join(names)}.")
    mask, treat_as, invert = table.get("mask"), table.get("treat_as", ""), table.get("invert", False)
    if not isinstance(mask, str) or not mask.strip() or "\0" in mask:
        raise WCrafterError(
            f"A region needs a mask: images, a subject as 'subject 1', or one of {', '.join(CLASS_MASKS)}."
        )
    if treat_as != "" and _word(treat_as) not in CLASSES:
        raise WCrafterError(f"treat_as must be one of {', '.join(CLASSES)}, not {treat_as!r}.")
    if not isinstance(invert, bool):
        raise WCrafterError(f"invert must be true or false, not {invert!r}.")
    return Region(
        located(mask) if Region(_word(mask)).is_drawn else _word(mask),
        invert,
        _word(treat_as),
        _number("distance", table["distance"], *_DISTANCES_M) if "distance" in table else 0,
        {name: _multiplier(name, table[name]) for name in MULTIPLIERS if name in table},
    )


def _word(text: object) -> str:
    return str(text).strip().lower()


def _multiplier(name: str, value: object) -> float | dict[int, float]:
    if not isinstance(value, Mapping) or not value:
        return _number(name, value, 0, MOST_MULTIPLIER)
    try:
        return {int(frame): _number(name, key, 0, MOST_MULTIPLIER) for frame, key in value.items()}
    except ValueError:
        raise WCrafterError(f"The keyframes of {name} need whole frame numbers, not {list(value)}.") from None


def _number(name: str, value: object, least: float, most: float) -> float:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise WCrafterError(f"A region's {name} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)
