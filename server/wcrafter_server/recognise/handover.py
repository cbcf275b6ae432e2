"""Footage as the arguments of a child process, which opens it again."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from ..media import Footage, open_footage

Handed = dict[str, Any]


def handed_over(footage: Footage) -> Handed:
    return {"path": str(footage.path.absolute()), "fps": str(footage.fps), "space": footage.named_space}


def reopened(footage: Handed) -> Footage:
    return open_footage(Path(footage["path"]), fps=Fraction(footage["fps"]), colour_space=footage["space"])
