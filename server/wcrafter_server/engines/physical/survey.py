"""What holds for more than one frame: the light, and the size of the scene.

Both come from fixed frames of the shot, so a frame is the same whichever range it is rendered in.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, resize_nearest
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.weather.controls import Weather

from ...base.images import REC709, colour, ease, luminance, mix, to_planes
from ...media import Footage

DAYLIGHT_UNDER_CLOUD = colour(0.95, 1.0, 1.05)
_SECONDS_BETWEEN_READINGS = 2
# From a picture's typical luminance to that of white under its light. A day scene that is dark is mostly
# made of dark things; below that it is the light that has gone.
_TYPICAL_TO_WHITE = np.log([(1e-6, 0.015, 0.045, 0.09, 0.4, 400), (4e-6, 0.06, 0.35, 0.85, 1, 1000)])


@dataclass(frozen=True)
class Light:
    white: float  # linear luminance of a white surface in the open
    cast: Array  # (3, 1, 1), the picture's average colour at unit luminance
    albedo: float  # the typical luminance of what is not sky, over `white`

    @property
    def daylight(self) -> float:
        """From 0 at night to 1 by day."""
        return ease(0.07, 0.45, self.white)

    def ambient(self, weather: Weather) -> Array:
        """A white surface under the cloud: cool by day, and at night the colour of the lamps."""
        return (
            self.white
            * weather.ambient_light
            * mix(mix(1.0, self.cast, 0.6), DAYLIGHT_UNDER_CLOUD, self.daylight)
        )

    def towards(self, other: "Light", share: float) -> "Light":
        white = self.white ** (1 - share) * other.white**share
        return Light(white, mix(self.cast, other.cast, share), float(mix(self.albedo, other.albedo, share)))


def measure_light(picture: Array, solid: Array | None = None) -> Light:
    brightness = np.maximum(luminance(picture), 0)
    capped = np.minimum(brightness, np.percentile(brightness, 90))  # lamps are not the ambient light
    typical = max(float(np.sqrt(capped).mean()) ** 2, 1e-6)
    average = (np.maximum(picture, 0) * (capped / (brightness + 1e-9))).mean(axis=(1, 2)) + 1e-6
    white = float(np.exp(np.interp(np.log(typical), *_TYPICAL_TO_WHITE)))
    surfaces = np.average(np.sqrt(capped), weights=None if solid is None else solid + 1e-6) ** 2
    return Light(white, colour(*average / (REC709 @ average)), float(surfaces) / white)


def lights(footage: Footage, shot: Shot, frames: range) -> Iterator[Light]:
    """One for each of `frames`, eased between readings on a fixed grid, so it follows dusk or a tunnel."""
    step = max(1, round(_SECONDS_BETWEEN_READINGS * shot.fps))
    origin = shot.frames[0]
    grid = range(origin + (frames[0] - origin) // step * step, frames[-1] + step, step)
    readings = _readings(footage, shot, sorted({min(number, shot.frames[-1]) for number in grid}))
    before = after = next(readings)
    for frame in frames:
        while after[0] < frame:
            before, after = after, next(readings)
        if frame == after[0]:
            yield after[1]
        else:
            yield before[1].towards(after[1], ease(before[0], after[0], frame))


def _readings(footage: Footage, shot: Shot, numbers: list[int]) -> Iterator[tuple[int, Light]]:
    encoding, size = footage.colour, fit_within(footage.size, 128)
    known = _readings_so_far(footage.interpretation, shot.identity)
    keys = {number: (number, footage.fingerprint(number)) for number in numbers}
    missing = [number for number in numbers if keys[number] not in known]
    previews = footage.previews(size, missing)
    for number in numbers:
        footage.verify(number)
        if number in missing:
            display = next(previews) / np.float32(255)
            solid = ~resize_nearest(shot.geometry(number).sky, size)
            known[keys[number]] = measure_light(
                to_planes(encoding.to_linear(encoding.from_display(display))), solid
            )
        yield number, known[keys[number]]


@lru_cache(maxsize=4)
def _readings_so_far(interpretation: tuple, shot_identity: str) -> dict[tuple[int, str], Light]:
    """Kept between renders, because each still preview would seek to the same frames."""
    return {}


@dataclass(frozen=True)
class Layout:
    typical_m: float  # the median distance of what is in view
    far_m: float  # all but the most distant seventh of it is nearer than this
    road: Array  # (2,) the direction of a vehicle that carries the camera, as long as it is sure: 0 to 1

    @property
    def driving(self) -> float:
        return float(np.linalg.norm(self.road))


def measure_layout(shot: Shot) -> Layout:
    numbers = {shot.frames[round(share * (len(shot.frames) - 1))] for share in (0, 0.25, 0.5, 0.75, 1)}
    depths = np.concatenate([shot.geometry(number).depth[::4, ::4].ravel() for number in sorted(numbers)])
    solid = depths[np.isfinite(depths)]

    path = np.array([camera.position for camera in shot.cameras])
    travel = path[-1, :2] - path[0, :2]
    distance = float(np.linalg.norm(travel)) + 1e-9
    straightness = distance / (float(np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1).sum()) + 1e-9)
    heights_a_second = distance * float(shot.fps) / len(path) / max(float(np.median(path[:, 2])), 0.1)
    driving = ease(1.5, 3.5, heights_a_second) * ease(0.93, 0.99, straightness)
    typical_m, far_m = np.percentile(solid, [50, 86]).tolist() if solid.size else (50.0, 50.0)
    return Layout(typical_m, far_m, travel / distance * driving)
