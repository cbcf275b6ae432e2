"""Particles as named attributes, each an array whose last axis runs over the particles."""

from types import SimpleNamespace

import numpy as np

from ..base.arrays import Array


class Particles(SimpleNamespace):
    """An operator may set attributes of its own; newborn particles get zeros for them."""

    id: Array
    birth_frame: Array
    is_snow: Array
    diameter_mm: Array
    response_s: Array  # how long it takes to follow the air: its fall speed over g
    onset_severity: Array  # it is drawn above this severity
    rank: Array  # and above this density
    reach_m: Array  # and within this distance of the camera
    chance: Array  # uniform from 0 to 1, for operators to vary particles by

    position: Array  # (3, n) metres in the world
    velocity: Array  # (3, n) m/s
    acceleration: Array  # (3, n) m/s², summed by the forces of one step
    air_grip: Array  # 1/s, set by drag: the acceleration that each m/s of air gives

    # Only on the frame that is shown:
    fade: Array
    surface_z: Array  # the height of what it lands on
    landed_fade: Array  # the fade that it had before it landed; 0 while it is in the air
    is_splash: Array

    def __len__(self) -> int:
        return len(self.id)

    def select(self, which: Array) -> "Particles":
        indices = np.flatnonzero(which)
        return Particles(**{name: values.take(indices, axis=-1) for name, values in vars(self).items()})

    def renew(self, retired: int, newborn: "Particles") -> None:
        """Drop the `retired` oldest and append the newborn."""
        for name, values in vars(self).items():
            added = vars(newborn).get(name)
            if added is None:
                added = np.zeros((*values.shape[:-1], len(newborn)), values.dtype)
            setattr(self, name, np.concatenate([values[..., retired:], added], axis=-1))
