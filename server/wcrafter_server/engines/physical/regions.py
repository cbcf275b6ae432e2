"""Which pixels are ground and which are things that move. Depth proposes, and colour decides."""

from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from .images import blur, cross, dot, fill, grow, luminance, mix, ramp, resize, shrink, slopes
from .palette import Palette
from .scene import Scene


class Regions:
    """Maps from 0 to 1, at the fine size unless they say otherwise."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    @cached_property
    def _palette(self) -> Palette:
        return Palette(self._scene.coarse_tones)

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
    def cluttered(self) -> Array:
        """At the coarse size: texture too large to be grass, so houses and trees that depth missed."""
        scene = self._scene
        contrast = resize(scene.roughness / (blur(scene.brightness, 0.01) + 0.1), scene.coarse)
        return ramp(0.035, 0.085, contrast) * ramp(0.03, 0.1, scene.pixel_m) * (1 - scene.trust**2)

    @cached_property
    def coarse_moving(self) -> Array:
        scene = self._scene
        mask = scene.rough_moving
        if not mask.any():
            return mask
        near, exact = blur(mask, 0.006), ramp(0.9, 1, scene.trust)
        core = mask * ramp(0.45, 0.9, near) + 0.05 * mask
        around = (1 - grow(mask, 0.003)) * ramp(0, 0.15, blur(mask, 0.025))
        inside, outside = (self._palette.share_like(each) / (each.mean() + 1e-6) for each in (core, around))
        by_colour = np.clip(np.log((inside + 0.004) / (outside + 0.004)), -4, 2.5)
        by_place = mix(
            np.minimum(9 * (near - 0.4), 2 + 2 * ramp(0.8, 1, blur(mask, 0.012))), 20 * (mask - 0.5), exact
        )
        moving = blur(ramp(-1.2, 1.2, by_place + by_colour), 0.001)
        backdrop = np.maximum(self._masked_grass, self._soft_shadows(1 - np.maximum(mask, moving)))
        return np.minimum(moving, 1 - backdrop * (1 - exact))

    @cached_property
    def _masked_grass(self) -> Array:
        """Where a moving mask lies in grass, what is green in it is more of that grass."""
        mask = self._scene.rough_moving
        if not mask.any():
            return mask
        red, green, blue = blur(self._scene.coarse_tones, 0.002)
        greenish = ramp(0.015, 0.07, np.minimum(green - blue, 2 * (green - 0.93 * red)) / (green + 0.08))
        lawn = greenish * self._facing * self._steep_view
        around = blur(lawn * (1 - mask), 0.06) / (blur(1 - mask, 0.06) + 1e-3)
        return ramp(0.15, 0.6, blur(greenish, 0.002)) * ramp(0.45, 0.7, around) * grow(mask, 0.006)

    def _soft_shadows(self, outside: Array) -> Array:
        """A mask of what moves takes in its shadow. The ground is followed into it up to the first edge."""
        tones = blur(self._scene.coarse_tones, 0.0015)
        down, across = slopes(tones)
        passable = ramp(0.03, 0.016, np.sqrt(dot(down, down) + dot(across, across)))
        around = fill(tones, shrink(outside, 0.002) + 1e-6) + 0.02
        ratio = (tones + 0.02) / around
        passable *= (
            ramp(0.25, 0.12, ratio.max(axis=0) - ratio.min(axis=0))
            * ramp(0.3, 0.8, ratio[1])
            * ramp(1.3, 1.1, ratio[1])
        )
        reached = np.minimum(outside, passable)
        for _ in range(max(self._scene.coarse) // 24):
            reached = np.minimum(grow(reached, 0), passable)
        return reached

    @cached_property
    def still(self) -> Array:
        """0 on cars, people and animals that move."""
        if not self.coarse_moving.any():
            return np.ones(self._scene.fine[::-1], np.float32)
        return ramp(0.7, 0.25, self._scene.guide.refine(self.coarse_moving, self._scene.fine))

    @cached_property
    def known(self) -> Array:
        """At the coarse size: 0 where the depth all around is a guess."""
        return ramp(0, 0.2, blur(self._scene.trust, 0.04))

    @cached_property
    def _facing(self) -> Array:
        return ramp(0.55, 0.88, blur(self.upward, 0.003))

    @cached_property
    def _steep_view(self) -> Array:
        """Measured depth smears trees and walls into slopes, which shows least far off and at a low angle."""
        return ramp(0.0, 0.07, -self._scene.directions[2])

    @cached_property
    def ground_colour(self) -> Array:
        """At the coarse size: the log odds that a pixel's colour is the ground's and not a thing's."""
        scene, solid = self._scene, 1 - self._scene.rough_sky
        usual_trust = float((scene.trust * solid).sum() / (solid.sum() + 1))
        sure = self._facing * mix(self._steep_view, 1, scene.trust) * (1 - 0.6 * self.cluttered)
        sure *= (
            solid * (1 - self.coarse_moving) * ramp(0.55, 0.9, (scene.trust + 0.01) / (usual_trust + 0.01))
        )
        level, other = self._palette.share_like(sure), self._palette.share_like(solid - sure)
        # A patch of a colour that the ground hardly has is something that stands on it.
        foreign = grow(shrink(ramp(0.012, 0.002, level / (float(sure.mean()) + 1e-3)), 0.002), 0.002)
        # With only a guess to go by, what is nearly black is more often a coat or a tyre than the ground,
        # unless the whole picture is that dark.
        tone = blur(luminance(scene.coarse_tones), 0.002)
        black = ramp(0.3, 0.2, tone) * ramp(0.7, 0.55, tone / (float(tone.mean()) + 1e-3)) * (1 - self.known)
        odds = np.clip(np.log((level + 2e-4) / (np.abs(other) + 2e-4)), -3.5, 3.5)
        return odds - 4 * foreign * (1 - self.cluttered) - 5 * black

    @cached_property
    def coarse_ground(self) -> Array:
        """Still surfaces that face up."""
        scene = self._scene
        measured = 4 * self._facing + 2 * self._steep_view - 4.2
        guessed = 1.2 * self._facing + 1.0 * self._steep_view - 2.8
        by_shape = mix(guessed, measured, self.known) - 2.2 * self.cluttered
        by_shape += 12 * self._masked_grass
        odds = mix(by_shape + self.ground_colour, 8 * (self._facing - 0.5), scene.trust**2)
        return blur(ramp(-1.6, 1.6, odds), 0.0012) * (1 - scene.rough_sky) * (1 - self.coarse_moving)

    @cached_property
    def ground(self) -> Array:
        return ramp(0.15, 0.85, self._scene.guide.refine(self.coarse_ground, self._scene.fine)) * self.still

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

    @cached_property
    def greenery(self) -> Array:
        """How much like leaves or grass the colour is."""
        red, green, blue = blur(self._scene.coarse_tones, 0.0015)
        leafy = ramp(0.02, 0.11, np.minimum(green - blue, 1.5 * (green - 0.92 * red)) / (green + 0.08))
        return resize(leafy * self._scene.light.daylight, self._scene.fine)
