"""Which live particles the footage's own things, the matte and the regions keep out of sight."""

import numpy as np
from bpy.types import Scene

from ...core.base.arrays import Array, Size, fit_within, resize_linear, resize_nearest
from ...core.base.keyed_random import uniform
from ...core.field.particles import Particles
from ...core.passes.regions import masked, multiplier_map
from ...core.shot import Geometry, Shot
from ...core.shot.classes import Classes, classes_from_geometry
from ...core.weather.regions import Region
from .mattes import has_matte, matte_reader, region_mask_reader
from .regions import DRAWN_IN_BLENDER, regions_of

_MAP_PX, _DICE_SEED = 240, 5
_NEAREST_M = 0.3  # with no defocus, a nearer one would be a slab across the picture
_CLEARLY_BEHIND = 1.05  # of the footage's depth, on which splashes stand


def kept_share(scene: Scene, shot: Shot, frame: int) -> Array | None:
    """Over the picture. It may load and render images, which only the timer may do."""
    regions, size = _thinning(scene), fit_within(shot.size, _MAP_PX)
    if not regions and not has_matte(scene):
        return None
    with matte_reader(scene, shot) as matte_at, region_mask_reader(regions, shot) as masks_at:
        matte, masks = matte_at(frame), masks_at(frame)
    scale = multiplier_map(masked(regions, _small_classes(shot, frame, size), masks), "particles", frame)
    kept = np.ones(size[::-1], np.float32) if scale is None else scale
    return kept if matte is None else kept * (1 - resize_linear(matte, size))


def _small_classes(shot: Shot, frame: int, size: Size) -> Classes:
    """At their own size they would hold the window too long."""
    if classes := shot.classes(frame):
        sharp = ("sky", "subject_alpha", "subject_slots")
        return Classes(
            {**classes.stored, **{name: resize_nearest(classes.stored[name], size) for name in sharp}}
        )
    small = (resize_nearest(each, size) for each in vars(shot.geometry(frame)).values())
    return classes_from_geometry(shot.camera(frame), Geometry(*small))


def needs_a_render(scene: Scene) -> bool:
    """A Blender mask does, which is too slow for playing."""
    drawn_here = (region.mask.startswith(DRAWN_IN_BLENDER) for region in _thinning(scene))
    return bool(scene.wcrafter.matte.mask) or any(drawn_here)


def _thinning(scene: Scene) -> tuple[Region, ...]:
    return tuple(region for region in regions_of(scene) if "particles" in region.multipliers)


def in_sight(particles: Particles, shot: Shot, frame: int, kept: Array | None, by_depth: bool) -> Particles:
    """Those outside the picture all stay."""
    camera = shot.camera(frame).resized((1, 1))
    points = camera.to_camera(particles.position.T)
    ahead = np.flatnonzero(points[:, 2] > 0)
    places = camera.to_pixels(points[ahead])
    inside = ((places >= 0) & (places < 1)).all(axis=1)
    ahead, places, shown = ahead[inside], places[inside], np.ones(len(points), bool)

    def at(image: Array) -> Array:
        columns, rows = (places * image.shape[::-1]).astype(np.intp).T
        return image[rows, columns]

    shown[ahead] = points[ahead, 2] > _NEAREST_M
    if by_depth:
        shown[ahead] &= points[ahead, 2] < _CLEARLY_BEHIND * at(shot.geometry(frame).depth)
    if kept is not None:
        shown[ahead] &= uniform(_DICE_SEED, particles.id[ahead], 1)[0] < at(kept)
    return particles.select(shown)
