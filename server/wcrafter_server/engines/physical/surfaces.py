"""The shot's classes and shapes, at the sizes that the engine shades at."""

from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES

from ...base.images import blur, cross, dot, fill, ramp, resize, shrink, slopes
from .scene import Scene

_SURE = (0.3, 0.7)  # a class's share, from where a surface counts as it to where it wholly does


class Surfaces:
    """Maps from 0 to 1, at the fine size unless they say otherwise. They go on behind sky and subjects."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._made: dict[tuple[str, ...], Array] = {}

    def of(self, *names: str) -> Array:
        if names not in self._made:
            share, scene = self._scene.share(*names), self._scene
            is_even = share.max() < _SURE[0] or share.min() > _SURE[1]
            self._made[names] = ramp(
                *_SURE, resize(share, scene.fine) if is_even else scene.guide.refine(share, scene.fine)
            )
        return self._made[names]

    @property
    def ground(self) -> Array:
        return self.of(*GROUND)

    @cached_property
    def coarse_ground(self) -> Array:
        """Where it is seen."""
        scene = self._scene
        return ramp(*_SURE, scene.share(*GROUND)) * (1 - scene.coarse_sky) * (1 - scene.coarse_subjects)

    @cached_property
    def land(self) -> Array:
        """What snow can lie on: neither open water, nor people and vehicles too small to be subjects."""
        return 1 - self.of("water", *SUBJECT_CLASSES)

    @cached_property
    def upward(self) -> Array:
        """The upward part of the surface's normal, at the coarse size."""
        smooth = self._scene.rays / blur(self._scene.nearness, 0.003)
        normal = cross(*slopes(smooth))
        normal /= np.sqrt(dot(normal, normal)) + 1e-20
        # A jump in depth reads as a surface seen edge-on, whose plane passes through the eye.
        plane_gap, height_gap = np.abs(dot(normal, smooth)), np.abs(smooth[2]) + 1e-6
        return fill(np.maximum(normal[2], 0), shrink(ramp(0.3, 0.6, plane_gap / height_gap), 0.002) + 1e-6)

    @cached_property
    def from_afar(self) -> Array:
        """Seen from above and so far off that the picture's detail is paths, hedges and cars."""
        scene = self._scene
        return resize(ramp(0.04, 0.12, scene.pixel_m) * ramp(0.03, 0.15, -scene.directions[2]), scene.fine)

    @cached_property
    def known(self) -> Array:
        """At the coarse size: 0 where the depth all around is a guess."""
        return ramp(0, 0.2, blur(self._scene.trust, 0.04))

    @cached_property
    def exposed(self) -> Array:
        """1 where rain and snow reach the surface, and 0 under a shelter or the artist's matte."""
        scene, frame = self._scene, self._scene.frame
        exposed = np.ones(scene.fine[::-1], np.float32)
        if frame.sheltered is not None:
            exposed -= resize(blur(resize(frame.sheltered, scene.coarse), 0.002), scene.fine)
        if frame.matte is not None:
            exposed *= 1 - resize(frame.matte, scene.fine)
        return exposed.clip(0, 1)
