"""What operators know besides the particles: the shot as a whole, and the frame that is being stepped to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.arrays import Array
from ..shot import Shot
from ..shot.camera import Camera
from ..weather.controls import Weather
from ..weather.timeline import Timeline
from ..weather.wind import wind_travel, wind_velocity
from .survey import Survey, survey
from .volume import Volume

_LIFE_S = 2.5
_LIFE_FRAMES = (5, 120)  # enough to fade in and out; few enough to replay while scrubbing


@dataclass(frozen=True, eq=False)
class Stage:
    shot: Shot
    timeline: Timeline

    @cached_property
    def survey(self) -> Survey:
        return survey(self.shot)

    @cached_property
    def volume(self) -> Volume:
        return Volume(self.shot.picture.cameras)

    @cached_property
    def life_frames(self) -> int:
        return int(np.clip(round(_LIFE_S * self.shot.fps), *_LIFE_FRAMES))


@dataclass(frozen=True, eq=False)
class Step:
    """Frames before the shot's first are stepped too, so that it opens on settled weather."""

    stage: Stage
    frame: int

    @property
    def dt_s(self) -> float:
        return float(1 / self.stage.shot.fps)

    @property
    def time_s(self) -> float:
        return (self.frame - self.stage.shot.frames[0]) * self.dt_s

    @cached_property
    def weather(self) -> Weather:
        return self.stage.timeline.at(self.frame)

    @cached_property
    def camera_index(self) -> int:
        frames = self.stage.shot.frames
        return min(max(self.frame - frames[0], 0), len(frames) - 1) if self.weather.camera_projection else 0

    @property
    def camera(self) -> Camera:
        return self.stage.shot.cameras[self.camera_index]

    @property
    def down(self) -> Array:
        """(3, 1) unit vector along gravity."""
        down = (0, 0, -1) if self.weather.gravity_alignment else self.stage.shot.cameras[0].rotation[1]
        return np.array(down, np.float32)[:, None]

    @cached_property
    def wind(self) -> Array:
        """(3, 1) m/s, with its gusts."""
        return wind_velocity(self.stage.timeline, self.stage.shot.fps, self.frame).astype(np.float32)[:, None]

    @property
    def air_travel_m(self) -> Array:
        """(3, 1): how far the wind has carried the eddies."""
        return wind_travel(self.stage.timeline, self.stage.shot.fps, self.frame).astype(np.float32)[:, None]
