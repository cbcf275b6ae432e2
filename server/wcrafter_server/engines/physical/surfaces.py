"""The shot's classes and shapes, at the sizes that the engine shades at."""

from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES

from ...base.images import blur, cross, dot, fill, grow, mean_around, mix, resize, shrink, slopes
from .ripples import ripples
from .scene import TONE_FLOOR, Scene

# Radii are shares of the picture.
_SURE = (0.3, 0.7)  # a class's share, from where a surface counts as it to where it wholly does
_UNMIXED = (0.7, 1)  # the same for what is neither sky nor subject
_NORMAL_RADIUS, _JUMP_RADIUS, _EDGE_ON = 0.003, 0.002, (0.3, 0.6)
_FACING_UP = (0.3, 0.85)
_FAR_PIXEL_M, _BEYOND_THE_NEAR, _LOOKED_DOWN_ON = (0.04, 0.12), (0.15, 0.4), (0.03, 0.15)
_MOST_DEVIATIONS = 2.5
_GRAIN_ROUGHNESS, _ABOVE_THE_GRAIN = 0.014, (0.002, 0.016)
_CLUMP_M, _CLUMP = 0.2, (0.0012, 0.003)  # its size, and the least and most of the picture that it takes
_CLUMP_SOFTNESS, _LARGE_CLUMPS = 0.4, (0.1, 0.6)  # the second is their share, far off and nearby
_CLUMP_AREA, _CLUMP_FLOOR = 0.02, 0.012
_GRAIN_RADIUS, _LINE_RADIUS, _FAINTEST_LINE = 0.0008, 0.004, 0.025  # the last is a slope of log tones
_FINE_RADIUS, _BROAD_RADIUS, _FOCUS_RADIUS = 0.0015, 0.008, 0.04
_SHARPNESS = (0.36, 0.2)  # fine contrast over broad, from a sharp picture's to a blurred one's
_TELLING_CONTRAST, _CLEAR_OF_OUTLINES = (0.003, 0.008), (0.02, 0)
_NO_LEAVES = (0.005, 0.002)  # of fine contrast: foliage in focus has more
_KNOWN_RADIUS, _KNOWN_TRUST = 0.04, (0, 0.2)
_RINGING = 0.004  # a camera's sharpening draws a dark line this far round a subject
_SHELTER_EDGE = 0.002
_LAST_OF_THE_COVER = (0, 0.4)  # of a region's multiplier; above this it only thins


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
        smooth = self._scene.rays / blur(self._scene.nearness, _NORMAL_RADIUS)
        normal = cross(*slopes(smooth))
        normal /= np.sqrt(dot(normal, normal)) + 1e-20
        # A jump in depth reads as a surface seen edge-on, whose plane passes through the eye.
        plane_gap, height_gap = np.abs(dot(normal, smooth)), np.abs(smooth[2]) + 1e-6
        is_surface = shrink(smoothstep(*_EDGE_ON, plane_gap / height_gap), _JUMP_RADIUS)
        return fill(np.maximum(normal[2], 0), is_surface + 1e-6)

    @cached_property
    def level(self) -> Array:
        """At the coarse size: what the depth shows to face up, whatever its class."""
        if not self._scene.trust.any():
            return self._scene.trust
        return smoothstep(*_FACING_UP, blur(self.upward, _LINE_RADIUS)) * self._scene.trust**2

    @cached_property
    def from_afar(self) -> Array:
        return resize(self.coarse_afar, self._scene.fine)

    @cached_property
    def tips(self) -> Array:
        """In deviations: what sticks out and so is lit, like blades and twigs. Grain is too faint."""
        scene = self._scene
        tips = np.clip(
            scene.detail / (scene.roughness + _GRAIN_ROUGHNESS), -_MOST_DEVIATIONS, _MOST_DEVIATIONS
        )
        if scene.coarse_subjects.any():
            tips *= 1 - resize(grow(scene.coarse_subjects, _RINGING), scene.fine)
        return tips * smoothstep(*_ABOVE_THE_GRAIN, scene.roughness) * self.seen

    @cached_property
    def clumps(self) -> Array:
        """In deviations: the tops of boughs, stones and tufts, which are lighter than what is just below."""
        scene = self._scene
        small, large = (self._tops(size) for size in _CLUMP)
        nearby = resize(smoothstep(*_CLUMP, _CLUMP_M / max(scene.fine) / scene.pixel_m), scene.fine)
        lighter = mix(
            small, large, np.maximum(mix(*_LARGE_CLUMPS, nearby * (1 - self.from_afar)), self.defocus)
        )
        lighter *= scene.looking_down(self.seen, _CLUMP[1] * max(scene.fine))
        lighter /= blur(np.abs(lighter), _CLUMP_AREA) + _CLUMP_FLOOR
        return np.clip(lighter, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _tops(self, size: float) -> Array:
        soft = mean_around(self._scene.brightness, self.seen, size * _CLUMP_SOFTNESS)
        return soft - self._scene.looking_down(soft, size * max(self._scene.fine))

    @cached_property
    def log_tones(self) -> Array:
        """In which an edge is as strong in shade as in sun."""
        return np.log(blur(self._scene.brightness, _GRAIN_RADIUS) + TONE_FLOOR)

    @cached_property
    def upright(self) -> Array:
        """At the coarse size, from -1 to 1: whether the picture's lines lie level or stand, as trunks do."""
        scene = self._scene
        inside = shrink(self.coarse_seen, _JUMP_RADIUS)  # an outline in front is not a line of what is behind
        down, across = (
            blur(resize(np.square(each), scene.coarse) * inside, _LINE_RADIUS)
            for each in slopes(self.log_tones)
        )
        down += _FAINTEST_LINE**2  # where there are no lines, nothing stands
        return (across - down) / (across + down)

    @cached_property
    def seen(self) -> Array:
        """Where neither the sky nor a subject is."""
        classes = self._scene.frame.classes
        return smoothstep(*_UNMIXED, resize(1 - classes.sky - classes.subject_alpha, self._scene.fine))

    @cached_property
    def coarse_seen(self) -> Array:
        return resize(self.seen, self._scene.coarse)

    @cached_property
    def coarse_log_tones(self) -> Array:
        return resize(self.log_tones, self._scene.coarse)

    @cached_property
    def coarse_afar(self) -> Array:
        """Seen from above and so far off that the picture's detail is paths, hedges and cars."""
        scene = self._scene
        beyond = smoothstep(*_BEYOND_THE_NEAR, 1 / (scene.nearness * scene.layout.typical_m))
        distant = np.maximum(smoothstep(*_FAR_PIXEL_M, scene.pixel_m), scene.layout.aerial * beyond)
        return distant * smoothstep(*_LOOKED_DOWN_ON, scene.dip)

    @cached_property
    def defocus(self) -> Array:
        """1 where the picture has contrast but no fine detail: it is out of focus, or blurred by motion."""
        scene, sharp = self._scene, self._scene.brightness
        soft = blur(sharp, max(_FINE_RADIUS, 1 / max(scene.fine)))
        outlines = blur(np.maximum(scene.coarse_subjects, scene.coarse_sky), _BROAD_RADIUS)
        bands = np.array(
            [resize(np.abs(each), scene.coarse) for each in (sharp - soft, soft - blur(soft, _BROAD_RADIUS))]
        )
        finer, broader = mean_around(bands, smoothstep(*_CLEAR_OF_OUTLINES, outlines), _FOCUS_RADIUS)
        # Paving has no detail to lose, so it tells nothing.
        telling = smoothstep(*_TELLING_CONTRAST, broader) * (1 - scene.share("paved"))
        blurred = smoothstep(*_SHARPNESS, finer / (broader + 1e-4)) * telling
        leafless = smoothstep(*_NO_LEAVES, finer) * scene.share("foliage") * (1 - self.coarse_afar)
        return resize(np.maximum(blurred, leafless) * scene.filmed(scene.coarse, _BROAD_RADIUS), scene.fine)

    @cached_property
    def rings(self) -> Array:
        """The tilt of standing water."""
        return ripples(self._scene)

    @cached_property
    def known(self) -> Array:
        """At the coarse size: 0 where the depth all around is a guess."""
        return smoothstep(*_KNOWN_TRUST, blur(self._scene.trust, _KNOWN_RADIUS))

    @cached_property
    def exposed(self) -> Array:
        """1 where rain and snow reach the surface, and 0 under a shelter, the matte or a bare region."""
        scene, frame = self._scene, self._scene.frame
        exposed = np.ones(scene.fine[::-1], np.float32)
        if frame.sheltered is not None:
            exposed -= resize(blur(resize(frame.sheltered, scene.coarse), _SHELTER_EDGE), scene.fine)
        if scene.recesses is not None:
            covered = resize(scene.recesses.covered, scene.fine) * scene.filmed(scene.fine, _RINGING)
            exposed *= 1 - covered * (1 - self.of("foliage"))
        if frame.matte is not None:
            exposed *= 1 - resize(frame.matte, scene.fine)
        return exposed.clip(0, 1) * smoothstep(*_LAST_OF_THE_COVER, np.asarray(scene.cover_scale, np.float32))
