"""An artist tries one frame again and again, and decoding up to it can cost more than its weather."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from . import Footage, Frame

_last: dict[object, Frame] = {}


def remembering(footage: Footage) -> Footage:
    """The same footage, for a render of one frame. What it decodes is kept for this process's next."""
    return cast(Footage, _Remembering(footage))


@dataclass(frozen=True)
class _Remembering:
    footage: Footage

    def __getattr__(self, name: str) -> Any:
        return getattr(self.footage, name)

    def read(self, frames: range) -> Iterator[Frame]:
        for number in frames:
            self.footage.verify(number)
            key = self.footage.path, number, self.footage.fingerprint(number), self.footage.interpretation
            if key not in _last:
                _last.clear()
                (_last[key],) = self.footage.read(range(number, number + 1))
            _, pixels, alpha = _last[key]
            yield Frame(number, pixels.copy(), None if alpha is None else alpha.copy())
