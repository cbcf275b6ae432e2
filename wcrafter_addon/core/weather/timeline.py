"""The timeline: every control at every frame of a shot, whether Blender or a preset animated it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.frames import format_frames
from ..base.messages import Message
from .controls import CONTROLS, Weather
from .match import TakeMatch
from .regions import Region, checked_region

MASK_SIDE_PX = 960  # the longest, of mattes and regions' masks
DEFAULT_STACK = ("emit", "gravity", "wind", "turbulence", "drag", "flutter", "integrate", "collide", "splash")


@dataclass(frozen=True, eq=False)
class Obstacles:
    """What the artist has put in the weather's way at one frame."""

    shelters: Array | None = None  # (n, 3, 3) world triangles; nothing falls or settles below them
    holdouts: Array | None = None  # (n, 3, 3) world triangles; they hide the particles behind them
    matte: Array | None = None  # (height, width) float32 over the picture, any size; 1 keeps the weather off
    region_masks: Array | None = None  # (n, height, width) uint8, of the regions that are drawn, in order
    cg: Array | None = None  # (n, 3, 3) world triangles of the objects that are put into the footage
    cg_picture: Array | None = None  # (height, width, 4) float16: their render, linear and premultiplied
    shapes: Array | None = None  # (n, 3, 3) world triangles that give things in the footage their depth
    lamps: Array | None = None  # (n, 13), as passes.lamps has them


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
    # The first and last key of each control whose keys all miss these frames.
    missed_keys: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    regions: tuple[Region, ...] = ()  # later ones lie over earlier ones
    sky_image: str = ""  # an absolute path; empty for the generated cloud
    match: TakeMatch | None = None  # of the take that this one must cut together with
    heading: float = (
        0  # the compass bearing of the world's +Y, in degrees; the wind and the sky are turned by it
    )
    notes: tuple[str, ...] = ()  # warnings about the scene that it was read from

    @property
    def warnings(self) -> list[Message]:
        return [*map(Message.of, self.notes)] + [
            Message.coded(
                "keys_miss", control=name, keys=f"{first}-{last}", frames=format_frames(self.frames)
            )
            for name, (first, last) in sorted(self.missed_keys.items())
        ]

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
            "sky_image": self.sky_image,
            "match": self.match and vars(self.match),
            "heading": self.heading,
            "notes": list(self.notes),
            "missed_keys": {name: list(span) for name, span in self.missed_keys.items()},
            "regions": [region.to_json() for region in self.regions],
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
        missed = {name: (first, last) for name, (first, last) in content.get("missed_keys", {}).items()}
        stack, sky_image = tuple(content["stack"]), content.get("sky_image", "")
        regions = tuple(map(checked_region, content.get("regions", ())))
        match = TakeMatch.from_json(content["match"]) if content.get("match") else None
        heading, notes = float(content.get("heading", 0)), tuple(content.get("notes", ()))
        return cls(
            frames,
            values,
            content["seed"],
            stack,
            no_obstacles,
            missed,
            regions,
            sky_image,
            match,
            heading,
            notes,
        )


def keys_that_miss(keys: Mapping[str, Collection[int]], frames: range) -> dict[str, tuple[int, int]]:
    """Of each control's keyed frames, as keys from 1 miss a plate from 1001."""
    return {
        name: (min(at), max(at))
        for name, at in keys.items()
        if len(at) > 1 and (max(at) < frames[0] or min(at) > frames[-1])
    }
