"""An artist tries one frame again and again, and decoding up to it can cost more than its weather."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from . import Footage, Frame


def remembering(footage: Footage) -> Footage:
    """The same footage, for a render of one frame. What it decodes is kept for this process's next."""
    return cast(Footage, _Remembering(str(footage.path), footage.fingerprint, footage))


@dataclass(frozen=True)
class _Remembering:
    name: str
    fingerprint: str
    footage: Footage = field(compare=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.footage, name)

    def read(self, frames: range) -> Iterator[Frame]:
        for number, pixels, alpha in _frames(self, frames):
            yield Frame(number, pixels.copy(), None if alpha is None else alpha.copy())


@lru_cache(maxsize=1)
def _frames(source: _Remembering, frames: range) -> list[Frame]:
    return list(source.footage.read(frames))
