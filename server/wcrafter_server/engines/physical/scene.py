"""One frame as the engine understands it: the picture, with the shot's maps fitted to it."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within, resize_nearest, smoothstep
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.weather.controls import Weather
from wcrafter_addon.core.weather.wind import wind_travel

from ...base.edges import EdgeGuide
from ...base.images import (
    blend,
    blur,
    dot,
    ease,
    fill,
    grow,
    luminance,
    median,
    pixel_grid,
    resize,
    sample,
    shifted,
    size_of,
    to_planes,
)
from ...media.sky_image import SkyImage, open_sky_image
from .light import DIMMEST_WHITE, Light, lamps_in
from .recesses import Recesses, find_recesses
from .rims import Rims
from .survey import Layout

TONE_FLOOR = 0.04  # added to tones before they are compared, so that noise in the blacks is no shape
NEAREST_M, FLATTEST_DIP = 1e-3, 0.01
SKY_DEPTH_M = 1e4
_FINE_PX, _COARSE_PX = 960, 480
_BRIGHTEST_TONE = 1.5  # squared
_GUIDE_RADIUS, _GUIDE_SOFTNESS = 0.007, 0.025  # radii are shares of the picture
_GRAIN_RADIUS, _LEAST_GRAIN_PX, _DETAIL_RADIUS, _ROUGHNESS_RADII = 0.0007, 0.75, 0.01, (0.016, 0.004)
_CLOSING = (0, 0.3)  # of the severity
_INSIDE_A_SUBJECT = 0.9
_CHOKE = (0.3, 1)  # the faint rim of a matte is mostly what was behind it
_LIMB_GAIN = 1.2  # but a blurred limb is faint throughout
_COVERED = (0.2, 0.6)  # of the accumulation
_ON_THE_GROUND = 0.2  # nearness is within this share of the ground's
_STEEPEST_VIEW = 0.5  # looking further down than this cosine, down is less and less a way across the picture
_MELTING = 1.3
_TRUST = {"blender": 1.0, "import": 0.9, "da3": 0.8, "measured": 0.35, "guessed": 0.0}


def pure_or_purest(pure: Array, matte: Array) -> Array:
    """Weights for `fill`, which fall back on the densest part of a matte that is nowhere pure."""
    return np.minimum(pure + 1e-4 * np.square(np.square(matte)) + 1e-10, 1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps come at three sizes: the picture's, `fine` for textures, and `coarse` for smooth fields."""

    picture: Array  # linear planes
    frame: PassFrame
    light: Light
    layout: Layout
    _shares: dict[tuple[str, ...], Array] = field(default_factory=dict)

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

    @cached_property
    def sky_image(self) -> SkyImage | None:
        return open_sky_image(self.frame.passes.timeline.sky_image)

    @property
    def size(self) -> Size:
        return size_of(self.picture)

    @property
    def fine(self) -> Size:
        return fit_within(self.size, _FINE_PX)

    @property
    def coarse(self) -> Size:
        return fit_within(self.size, _COARSE_PX)

    @cached_property
    def gloom(self) -> float:
        """How far the cloud has closed, from 0 to 1. It is nearly shut by the time that light rain falls."""
        return self.weather.overcast * ease(*_CLOSING, self.weather.severity)

    @property
    def snow_depth(self) -> float:
        """From 0 to 1. Rain among the snow melts most of it."""
        return self.weather.accumulation * self.weather.snow**_MELTING

    def scale(self, name: str, size: Size) -> Array | None:
        """One of the regions' multipliers. None where it is 1 throughout."""
        scale = self.frame.scale(name)
        return None if scale is None else resize(scale, size)

    @cached_property
    def relight_scale(self) -> Array | None:
        """At the picture's size."""
        return self.scale("relight", self.size)

    @cached_property
    def clouded(self) -> Array | float:
        """At the picture's size: the share of the new sky that the regions let in."""
        return 1.0 if self.relight_scale is None else np.minimum(self.relight_scale, 1)

    @cached_property
    def cover_scale(self) -> Array | float:
        """At the fine size."""
        scale = self.scale("cover", self.fine)
        return 1.0 if scale is None else scale

    @property
    def local_snow_depth(self) -> Array | float:
        """At the fine size."""
        return self.snow_depth * self.cover_scale

    @property
    def white(self) -> float:
        """The luminance that is 1 in `tones`."""
        return max(self.light.white, DIMMEST_WHITE)

    @cached_property
    def tones(self) -> Array:
        """The picture on a roughly perceptual scale on which white is 1, at any exposure."""
        tones = self.picture * np.float32(1 / self.white)
        return np.sqrt(np.clip(tones, 0, _BRIGHTEST_TONE, out=tones), out=tones)

    @cached_property
    def fine_tones(self) -> Array:
        return resize(self.tones, self.fine)

    @cached_property
    def coarse_tones(self) -> Array:
        return resize(self.fine_tones, self.coarse)

    @cached_property
    def guide(self) -> EdgeGuide:
        return EdgeGuide((self.coarse_tones, self.fine_tones, self.tones), _GUIDE_RADIUS, _GUIDE_SOFTNESS)

    @cached_property
    def camera(self) -> Camera:
        """At the coarse size, as are the maps below unless they say otherwise."""
        return self.frame.camera.resized(self.coarse)

    @cached_property
    def eye(self) -> Array:
        return self.camera.position.astype(np.float32)[:, None, None]

    @property
    def eye_height_m(self) -> float:
        return max(float(self.eye[2, 0, 0]), NEAREST_M)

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
    def dip(self) -> Array:
        """The sine of the angle below the horizon; 0 above it."""
        return np.clip(-self.directions[2], 0, 1)

    def share(self, *names: str) -> Array:
        """Of these classes among the surfaces, which go on behind the sky and the subjects."""
        if names not in self._shares:
            self._shares[names] = resize(self.frame.classes.surface(*names), self.coarse)
        return self._shares[names]

    @cached_property
    def coarse_sky(self) -> Array:
        return resize(self.frame.classes.sky, self.coarse)

    @cached_property
    def coarse_subjects(self) -> Array:
        return resize(self.frame.classes.subject_alpha, self.coarse)

    @cached_property
    def people(self) -> Array:
        return self._subjects_of("person")

    @cached_property
    def animals(self) -> Array:
        return self._subjects_of("animal")

    def _subjects_of(self, kind: str) -> Array:
        classes = self.frame.classes
        if all(each != kind for _, each in classes.subjects):
            return np.zeros_like(self.coarse_subjects)
        return resize(classes.subject_matte(kind), self.coarse)

    @cached_property
    def subjects(self) -> Array:
        """At the picture's size."""
        if not self.coarse_subjects.any():
            return np.zeros(self.size[::-1], np.float32)
        matte = self.frame.classes.subject_alpha
        matte = smoothstep(*_CHOKE, matte * resize(1 + _LIMB_GAIN * self.rims.limbs, size_of(matte)))
        matte *= 1 - resize(self.rims.background(self.fine_tones), size_of(matte))
        return resize(matte, self.size)

    @cached_property
    def rims(self) -> Rims:
        return Rims(self.coarse_subjects, self.coarse_tones, ease(*_COVERED, self.weather.accumulation))

    @cached_property
    def recesses(self) -> Recesses | None:
        tones = luminance(self.coarse_tones)
        telling = self.light.daylight * (1 - self.layout.aerial)  # from the air, a dark wall is only in shade
        walls = self.share("structure") * self.filmed(self.coarse)
        return find_recesses(tones, walls, self.coarse_sky, telling)

    def filmed(self, size: Size, margin: float = 0) -> Array | float:
        """0 on the artist's objects, of which nothing needs guessing from the picture."""
        objects = self.frame.modelled
        return 1 - grow(resize(objects.matte, size), margin) if objects else 1.0

    @cached_property
    def far_land(self) -> Array:
        return resize(self.frame.classes.hint("far"), self.coarse)

    def on_subjects(self, image: Array, own: Array) -> None:
        """In place, gives the subjects in a full-size map their `own` values, from one of any size."""
        if self.coarse_subjects.any():
            blend(image, own, self.subjects)

    @cached_property
    def lamps(self) -> Array:
        """At the picture's size."""
        return lamps_in(self.picture, self.light)

    @cached_property
    def _fine_grid(self) -> list[Array]:
        return pixel_grid(self.fine)

    def looking_down(self, image: Array, distance_px: Array | float) -> Array:
        """At the fine size: what lies that far below each pixel, as gravity goes."""
        down = -self.camera.rotation[:2, 2]
        right, below = (down / max(float(np.linalg.norm(down)), _STEEPEST_VIEW)).tolist()
        if not isinstance(distance_px, np.ndarray):
            return shifted(image, right * distance_px, below * distance_px)
        columns, rows = self._fine_grid
        return sample(
            image, cv2.scaleAdd(distance_px, right, columns), cv2.scaleAdd(distance_px, below, rows)
        )

    @cached_property
    def trust(self) -> Array:
        """How far the depth's small shapes are believed."""
        geometry, source = self.frame.geometry, self.frame.passes.shot.report.depth_source
        return resize(geometry.confidence.astype(np.float32), self.coarse) * _TRUST[source]

    @cached_property
    def _seen_nearness(self) -> Array:
        return resize_nearest(1 / np.maximum(self.frame.geometry.depth, NEAREST_M), self.coarse)

    @cached_property
    def nearness(self) -> Array:
        """1 / depth, which is linear across a plane. It goes on behind the sky and the subjects."""
        geometry = self.frame.geometry
        hidden = resize_nearest(self.frame.classes.stored["subject_alpha"], geometry.size) > 0
        if (geometry.sky | hidden).all():
            return np.full(self.coarse[::-1], 1 / self.layout.typical_m, np.float32)
        return resize(
            fill(1 / np.maximum(geometry.depth, NEAREST_M), 1 - (geometry.sky | hidden).astype(np.float32)),
            self.coarse,
        )

    @cached_property
    def subject_nearness(self) -> Array:
        """The subjects', continued around them."""
        inside = pure_or_purest(self.coarse_subjects > _INSIDE_A_SUBJECT, self.coarse_subjects)
        return np.maximum(fill(self._seen_nearness, inside), 1 / SKY_DEPTH_M)

    @cached_property
    def fine_position(self) -> Array:
        """The x and y of the still surface, at the fine size."""
        # Ground that a subject hides in part is laid exactly, or its snow would swim beside the outline.
        ground_nearness = self.rays[2] / -self.eye_height_m
        is_ground = (self.coarse_subjects > 0) & (
            np.abs(ground_nearness / self.nearness - 1) < _ON_THE_GROUND
        )
        # Rays and nearness interpolate exactly across a plane; positions do not.
        nearness = resize(np.where(is_ground, ground_nearness, self.nearness), self.fine)
        return self.eye[:2] + resize(self.rays[:2], self.fine) / nearness

    @cached_property
    def road_position(self) -> Array:
        """The same, across the road and along it."""
        return self.layout.road.place(self.fine_position)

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
        return blur(self.brightness, max(_GRAIN_RADIUS, _LEAST_GRAIN_PX / max(self.fine))) - median(
            self.brightness, _DETAIL_RADIUS
        )

    @cached_property
    def roughness(self) -> Array:
        """At the fine size: the usual size of that detail, which tells grass and rubble from paving."""
        return blur(median(np.abs(self.detail), _ROUGHNESS_RADII[0]), _ROUGHNESS_RADII[1])
