"""One frame as the engine understands it: the picture, with the shot's rough depth fitted to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.weather.controls import Weather
from wcrafter_addon.core.weather.wind import wind_travel

from .images import (
    EdgeGuide,
    blur,
    dot,
    ease,
    fill,
    grow,
    luminance,
    median,
    ramp,
    resize,
    size_of,
    to_pixels,
    to_planes,
)
from .survey import Layout, Light

_TRUST = {"blender": 1.0, "import": 0.9, "da3": 0.8, "measured": 0.35, "guessed": 0.0}


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps come at three sizes: the picture's, `fine` for textures, and `coarse` for smooth fields."""

    picture: Array  # linear planes
    frame: PassFrame
    light: Light
    layout: Layout

    @property
    def seed(self) -> int:
        return self.frame.passes.timeline.seed

    @property
    def seconds(self) -> float:
        shot = self.frame.passes.shot
        return (self.frame.number - shot.frames[0]) / float(shot.fps)

    @cached_property
    def wind_travel_m(self) -> Array:
        """(3,): how far the air has moved."""
        passes = self.frame.passes
        return wind_travel(passes.timeline, passes.shot.fps, self.frame.number)

    @property
    def weather(self) -> Weather:
        return self.frame.weather

    @property
    def size(self) -> Size:
        return size_of(self.picture)

    @property
    def fine(self) -> Size:
        return fit_within(self.size, 960)

    @property
    def coarse(self) -> Size:
        return fit_within(self.size, 480)

    @cached_property
    def gloom(self) -> float:
        """How far the cloud has closed, from 0 to 1. It is nearly shut by the time that light rain falls."""
        return self.weather.overcast * ease(0, 0.3, self.weather.severity)

    @property
    def white(self) -> float:
        """The luminance that is 1 in `tones`. At night it stays high enough not to magnify the grain."""
        return max(self.light.white, 0.2)

    @cached_property
    def tones(self) -> Array:
        """The picture on a roughly perceptual scale on which white is 1, at any exposure."""
        tones = self.picture * np.float32(1 / self.white)
        return np.sqrt(np.clip(tones, 0, 1.5, out=tones), out=tones)

    @cached_property
    def fine_tones(self) -> Array:
        return resize(self.tones, self.fine)

    @cached_property
    def coarse_tones(self) -> Array:
        return resize(self.fine_tones, self.coarse)

    @cached_property
    def guide(self) -> EdgeGuide:
        return EdgeGuide((self.coarse_tones, self.fine_tones, self.tones), radius=0.007, softness=0.025)

    @cached_property
    def camera(self) -> Camera:
        """At the coarse size, as are the maps below unless they say otherwise."""
        return self.frame.camera.resized(self.coarse)

    @cached_property
    def eye(self) -> Array:
        return self.camera.position.astype(np.float32)[:, None, None]

    @cached_property
    def rays(self) -> Array:
        """In the world, scaled so that depth times a ray reaches the surface."""
        return np.einsum(
            "ji,j...->i...", self.camera.rotation.astype(np.float32), to_planes(self.camera.rays())
        )

    @cached_property
    def directions(self) -> Array:
        return self.rays / np.sqrt(dot(self.rays, self.rays))

    @cached_property
    def rough_sky(self) -> Array:
        return self._empty - self._unmodelled

    @cached_property
    def _empty(self) -> Array:
        return resize(self.frame.geometry.sky.astype(np.float32), self.coarse)

    @cached_property
    def _unmodelled(self) -> Array:
        """An artist's scene may be only a floor under the footage. Then not all that is empty is sky."""
        if self.frame.passes.shot.report.depth_source != "blender" or not self._empty.any():
            return np.zeros_like(self._empty)
        from ...solve.sky import sky_mask, sky_seeds

        picture, empty = to_pixels(np.minimum(self.coarse_tones * 255, 255)).astype(np.uint8), self._empty > 0
        solid = self._empty * ~sky_mask(picture, sky_seeds(picture, empty), empty)
        busy = solid * ramp(0.008, 0.02, resize(self.roughness, self.coarse))
        return solid * ease(0.03, 0.1, float(busy.sum() / self._empty.sum()))

    @cached_property
    def _only_a_sketch(self) -> float:
        return ease(0, 0.06, float(self._unmodelled.mean()))

    @cached_property
    def rough_moving(self) -> Array:
        return resize(self.frame.geometry.moving.astype(np.float32), self.coarse)

    @cached_property
    def trust(self) -> Array:
        """How far the depth's shapes are believed over the picture's colours."""
        geometry, source = self.frame.geometry, self.frame.passes.shot.report.depth_source
        return resize(geometry.confidence.astype(np.float32), self.coarse) * (
            _TRUST[source] * (1 - self._only_a_sketch)
        )

    @cached_property
    def nearness(self) -> Array:
        """1 / depth, which is linear across a plane. Under the sky it continues what is beside it."""
        geometry = self.frame.geometry
        if geometry.sky.all():
            return np.full(self.coarse[::-1], 1 / self.layout.typical_m, np.float32)
        nearness = fill(1 / np.maximum(geometry.depth, 1e-3), (~geometry.sky).astype(np.float32))
        # What was not modelled stands as a wall at the back of the scene.
        return np.maximum(resize(nearness, self.coarse), self._only_a_sketch / (1.5 * self.layout.far_m))

    @cached_property
    def fine_position(self) -> Array:
        """The x and y of the still surface, at the fine size. Behind what moves, it is the ground."""
        ground_nearness = np.minimum(self.rays[2] / -max(float(self.eye[2, 0, 0]), 1e-3), self.nearness)
        behind = (grow(self.rough_moving, 0.002) > 0) & (ground_nearness > 0.02 * self.nearness)
        # Rays and nearness interpolate exactly across a plane; positions do not.
        nearness = resize(np.where(behind, ground_nearness, self.nearness), self.fine)
        return self.eye[:2] + resize(self.rays[:2], self.fine) / nearness

    @cached_property
    def pixel_m(self) -> Array:
        """How wide a fine pixel is where it meets the surface."""
        return 1 / (self.nearness * float(self.frame.camera.resized(self.fine).intrinsics[0, 0]))

    @cached_property
    def brightness(self) -> Array:
        """At the fine size, on the scale of `tones`."""
        return luminance(self.fine_tones)

    @cached_property
    def detail(self) -> Array:
        """At the fine size: how much lighter than its surround each spot is. Road paint leaves no halo."""
        return blur(self.brightness, max(0.0007, 0.75 / max(self.fine))) - median(self.brightness, 0.01)

    @cached_property
    def roughness(self) -> Array:
        """At the fine size: the usual size of that detail, which tells grass and rubble from paving."""
        return blur(median(np.abs(self.detail), 0.016), 0.004)
