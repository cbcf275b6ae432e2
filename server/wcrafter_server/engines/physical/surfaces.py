"""The shot's classes and shapes, at the sizes that the engine shades at."""

from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES

from ...base.images import blur, cross, dot, fill, mix, resize, shrink, slopes
from .ripples import ripples
from .scene import Scene

_CLUMP_M, _CLUMP = 0.2, (0.0016, 0.0036)  # its size, and the least and most of the picture that it takes
_SHARPNESS = (0.36, 0.2)  # fine contrast over broad, from a sharp picture's to a blurred one's
_TELLING_CONTRAST = (0.003, 0.008)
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
            self._made[names] = smoothstep(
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
        return smoothstep(*_SURE, scene.share(*GROUND)) * (1 - scene.coarse_sky) * (1 - scene.coarse_subjects)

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
        return fill(
            np.maximum(normal[2], 0), shrink(smoothstep(0.3, 0.6, plane_gap / height_gap), 0.002) + 1e-6
        )

    @cached_property
    def from_afar(self) -> Array:
        """Seen from above and so far off that the picture's detail is paths, hedges and cars."""
        scene = self._scene
        beyond = smoothstep(0.15, 0.4, 1 / (scene.nearness * scene.layout.typical_m))
        distant = np.maximum(smoothstep(0.04, 0.12, scene.pixel_m), scene.layout.aerial * beyond)
        return resize(distant * smoothstep(0.03, 0.15, -scene.directions[2]), scene.fine)

    @cached_property
    def tips(self) -> Array:
        """In deviations: what sticks out and so is lit, like blades and twigs. Grain is too faint."""
        scene = self._scene
        return (
            np.clip(scene.detail / (scene.roughness + 0.014), -2.5, 2.5)
            * smoothstep(0.002, 0.016, scene.roughness)
            * self.seen
        )

    @cached_property
    def clumps(self) -> Array:
        """In deviations: the tops of boughs, stones and tufts, which are lighter than what is just below."""
        scene = self._scene
        seen = self.seen + 1e-3
        small, large = (self._tops(scene.brightness * seen, seen, size) for size in _CLUMP)
        nearby = smoothstep(*_CLUMP, _CLUMP_M / max(scene.fine) / scene.pixel_m)
        share = resize(nearby, scene.fine) * (1 - self.from_afar)
        lighter = mix(small, large, np.maximum(0.15 + 0.55 * share, self.defocus))
        lighter *= scene.looking_down(seen, _CLUMP[1] * max(scene.fine))
        return np.clip(lighter / (1.2 * blur(np.abs(lighter), 0.02) + 0.012), -2.5, 2.5)

    def _tops(self, brightness: Array, seen: Array, size: float) -> Array:
        soft = blur(brightness, size / 2.5) / blur(seen, size / 2.5)
        return soft - self._scene.looking_down(soft, size * max(self._scene.fine))

    @cached_property
    def seen(self) -> Array:
        """Where neither the sky nor a subject is."""
        classes = self._scene.frame.classes
        return smoothstep(0.7, 1, resize(1 - classes.sky - classes.subject_alpha, self._scene.fine))

    @cached_property
    def defocus(self) -> Array:
        """1 where the picture has contrast but no fine detail: it is out of focus, or blurred by motion."""
        scene = self._scene
        sharp = scene.brightness
        soft = blur(sharp, max(0.0015, 1 / max(scene.fine)))
        finer, broader = (
            resize(np.abs(band), scene.coarse) for band in (sharp - soft, soft - blur(soft, 0.008))
        )
        behind = (
            smoothstep(0.98, 1, 1 - blur(np.maximum(scene.coarse_subjects, scene.coarse_sky), 0.008)) + 1e-3
        )
        finer, broader = (blur(band * behind, 0.04) / blur(behind, 0.04) for band in (finer, broader))
        # Paving has no detail to lose, so it tells nothing.
        telling = smoothstep(*_TELLING_CONTRAST, broader) * (1 - scene.share("paved"))
        return resize(smoothstep(*_SHARPNESS, finer / (broader + 1e-4)) * telling, scene.fine)

    @cached_property
    def rings(self) -> tuple[Array, Array]:
        """The tilt of standing water, and the flecks where drops strike."""
        return ripples(self._scene)

    @cached_property
    def known(self) -> Array:
        """At the coarse size: 0 where the depth all around is a guess."""
        return smoothstep(0, 0.2, blur(self._scene.trust, 0.04))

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
