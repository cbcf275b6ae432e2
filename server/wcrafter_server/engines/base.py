"""What every engine is given and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.protocol import DiffusionOptions

from ..media import Footage

# What an engine may leave in `Rendering.extras`. A take that replaces this one removes them.
EXTRA_FILES = ("**/anchor.png", "**/reference.png", "**/generated.*.mp4")


@dataclass(frozen=True)
class Rendering:
    footage: Footage
    passes: Passes  # with the shot, the timeline and the frames to render
    look: DiffusionOptions
    layers: bool  # whether to fill Rendered.layers
    cache: Path  # where stages keep results under a hash of their inputs, an entry each; any may be evicted
    extras: Path  # a folder, not made yet, for files that belong to the take, such as its anchor
    progress: Progress
    record: dict[str, Any] = field(
        default_factory=dict
    )  # the engine adds what the take's manifest should say
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rendered:
    number: int
    pixels: Array  # float32 (height, width, 3), encoded like the footage's
    alpha: Array | None  # the footage's own
    layers: dict[str, Array] = field(default_factory=dict)  # float32 with 1, 3 or 4 channels, in linear light


class Engine(Protocol):
    def render(self, rendering: Rendering) -> Iterator[Rendered]:
        """Yield the passes' frames, in order."""
