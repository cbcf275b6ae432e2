"""The timeline: every control at every frame of a shot, whether Blender or a preset animated it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array
from .controls import CONTROLS, Weather

DEFAULT_STACK = ("emit", "gravity", "wind", "turbulence", "drag", "flutter", "integrate", "collide", "splash")


@dataclass(frozen=True, eq=False)
class Obstacles:
    """What the artist has put in the weather's way at one frame."""

    shelters: Array | None = None  # (n, 3, 3) world triangles; nothing falls or settles below them
    holdouts: Array | None = None  # (n, 3, 3) world triangles; they hide the particles behind them
    matte: Array | None = None  # (height, width) float32 over the picture, any size; 1 keeps the weather off


def no_obstacles(frame: int) -> Obstacles:
    return Obstacles()


@dataclass(frozen=True, eq=False)
class Timeline:
    """Covers the whole shot even when part of it is rendered, so that parts join exactly."""

    frames: range
    values: Mapping[str, Array]  # every control, one value a frame
    seed: int = 0
    stack: tuple[str, ...] = DEFAULT_STACK  # the particle operators that run, in order
    obstacles: Callable[[int], Obstacles] = no_obstacles

    def at(self, frame: int) -> Weather:
        """Before and after the timeline, its ends hold."""
        index = min(max(frame - self.frames[0], 0), len(self.frames) - 1)
        return Weather(**{name: float(values[index]) for name, values in self.values.items()})

    def to_json(self) -> dict[str, Any]:
        """All but the obstacles. A control that does not change is one number."""
        return {
            "first_frame": self.frames[0],
            "last_frame": self.frames[-1],
            "seed": self.seed,
            "stack": list(self.stack),
            "controls": {
                name: values.tolist() if np.ptp(values) else float(values[0])
                for name, values in self.values.items()
            },
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Timeline":
        frames = range(content["first_frame"], content["last_frame"] + 1)
        values = {
            name: np.full(len(frames), content["controls"].get(name, control.default), np.float64)
            for name, control in CONTROLS.items()
        }
        return cls(frames, values, content["seed"], tuple(content["stack"]))
