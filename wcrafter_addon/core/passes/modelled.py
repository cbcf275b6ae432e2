"""The artist's own objects in a frame: CG, merged with the footage by depth, and shapes that stand for it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, resize_linear, resize_nearest, smoothstep
from ..shot import Geometry
from ..shot.camera import Camera
from ..shot.classes import GROUND, SURFACES, Classes
from ..shot.raster import triangle_depth
from ..weather.timeline import Obstacles
from .regions import beside_subjects, is_of

# Of the footage's depth over an object's: it hides the object only when it is clearly nearer.
_HIDING, _HIDING_AS_THE_FLOOR = (0.99, 0.96), (1.0, 0.995)
_SUNK_M = 0.01
_HOLDS_SNOW = (0.45, 0.6, 0.75)  # upward parts of a normal, from which a face holds each further third
_SAME_FACE = 1.002  # of two depths
_RIM_PX = 2  # a render's soft edge reaches this far past a depth map's
_SUBJECT_RIM = 0.004  # of the width: a subject's depth may reach this far past its matte
_MOSTLY = 0.6  # of a vehicle's matte: a shape that covers more stands for that vehicle
_NOT_GROUND, _ROUGHNESS = (
    (0.7, 0.3),
    0.5,
)  # of the ground's share; and of a subject's size, a shape's overhang
_BLACK = 1e-3  # what a shadow catcher renders has alpha and no colour


@dataclass(frozen=True, eq=False)
class Modelled:
    """Maps are at the classes' size."""

    matte: Array  # where an object is seen
    rendered: Array  # the part of that which is CG
    upward: Array  # from 0 to 1: how level it is there
    height_m: Array  # of that surface, over the ground
    unhidden: Array  # what the footage leaves of the rendered CG, with its shadows, hair and soft edges
    shadow: Array  # that it casts on a shadow catcher
    classes: Classes  # the frame's, with the objects in them
    geometry: Geometry


def merge(obstacles: Obstacles, camera: Camera, geometry: Geometry, classes: Classes) -> Modelled:
    camera, depth = camera.resized(classes.size), resize_nearest(geometry.depth, classes.size)
    (shape_depth, shape_up), (cg_depth, cg_up) = (
        _seen(each, camera) for each in (obstacles.shapes, obstacles.cg)
    )
    ground = resize_linear(classes.surface(*GROUND, "water"), classes.size)
    shape = _shaped(shape_depth, depth, classes, ground)
    depth = np.where(shape > 0.5, shape_depth, depth)

    rimmed = _nearest_around(cg_depth)
    reach = np.where(np.isfinite(rimmed), rimmed, cg_depth.max(initial=0, where=np.isfinite(cg_depth)))
    still = np.maximum(*beside_subjects(depth, classes.subject_alpha, _SUBJECT_RIM))
    heights_m = camera.unproject(np.where(np.isfinite(rimmed), rimmed, 1))[..., 2]
    hidden = _hidden(still, rimmed, heights_m, ground) * (1 - classes.sky)
    unhidden = (1 - hidden) * (1 - _subjects_before(reach, depth, classes))
    opaque, shadow = _opaque_and_shadow(obstacles.cg_picture, np.isfinite(cg_depth))
    cg = opaque * unhidden

    matte, is_cg = np.maximum(cg, shape), cg > 0.5 * shape
    own_depth = np.where(is_cg, cg_depth, np.where(np.isfinite(shape_depth), shape_depth, 1))
    return Modelled(
        matte.astype(np.float32),
        cg.astype(np.float32),
        np.where(is_cg, cg_up, shape_up),
        camera.unproject(own_depth)[..., 2],
        unhidden.astype(np.float32),
        shadow,
        _as_structure(classes, np.maximum(cg, shape * (1 - classes.subject_alpha)), cg),
        _with_depth(geometry, own_depth, matte),
    )


def _shaped(shape_depth: Array, depth: Array, classes: Classes, ground: Array) -> Array:
    """What the shapes stand for. They are only roughly it, so all else that they overlap stays as it is."""
    is_shape = np.isfinite(shape_depth)
    behind = (1 - classes.sky) * smoothstep(*_NOT_GROUND, ground)
    thing, stood_for = np.zeros_like(behind), []
    for number, kind in classes.subjects if is_shape.any() else ():
        matte = classes.subject_matte(number)
        if is_of(is_shape, matte) or (kind == "vehicle" and (matte * is_shape).sum() > _MOSTLY * matte.sum()):
            stood_for.append(number)
            thing += matte
            behind[tuple(_widened(np.flatnonzero(matte.any(axis=axis))) for axis in (1, 0))] = 0
    return (
        is_shape * np.maximum(thing, behind) * (1 - _subjects_before(shape_depth, depth, classes, stood_for))
    )


def _widened(places: Array) -> slice:
    overhang = round(_ROUGHNESS * len(places))
    return slice(max(places[0] - overhang, 0), places[-1] + overhang + 1)


def _subjects_before(its_depth: Array, depth: Array, classes: Classes, but: Collection[int] = ()) -> Array:
    """Each by its own sharp matte and its one distance."""
    before = np.zeros_like(depth)
    for matte in (classes.subject_matte(number) for number, _ in classes.subjects if number not in but):
        before += matte * (np.median(depth[matte >= matte.max() / 2]) < its_depth)
    return before.clip(0, 1)


def _opaque_and_shadow(picture: Array | None, is_solid: Array) -> tuple[Array, Array]:
    """Leaves and fences are cards with holes in them."""
    if picture is None:
        return is_solid, np.zeros(is_solid.shape, np.float32)
    seen = resize_nearest(picture, (is_solid.shape[1], is_solid.shape[0])).astype(np.float32)
    return is_solid * seen[..., 3], seen[..., 3] * ~is_solid * (seen[..., :3].max(axis=2) < _BLACK)


def _seen(triangles: Array | None, camera: Camera) -> tuple[Array, Array]:
    """Their depth, and how level they are."""
    if triangles is None:
        return np.full(camera.size[::-1], np.inf, np.float32), np.zeros(camera.size[::-1], np.float32)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    towards_us = np.sign(((camera.position - triangles[:, 0]) * normals).sum(axis=1))
    rises = towards_us * normals[:, 2] / (np.linalg.norm(normals, axis=1) + 1e-20)
    depth = triangle_depth(triangles, camera)
    level = [triangle_depth(triangles[rises > least], camera) < depth * _SAME_FACE for least in _HOLDS_SNOW]
    return depth, np.mean(level, axis=0, dtype=np.float32)


def _nearest_around(depth: Array) -> Array:
    """Continues a depth map a little past its outline."""
    wider = depth
    for axis in (0, 1):
        wider = np.min([np.roll(wider, step, axis) for step in range(-_RIM_PX, _RIM_PX + 1)], axis=0)
    return np.where(np.isfinite(depth), depth, wider)


def _hidden(still: Array, depth: Array, heights_m: Array, ground: Array) -> Array:
    """The ground's depth is too rough to cut off what stands on it, so it hides only what is sunk."""
    ratio = np.where(np.isfinite(depth), still / np.where(np.isfinite(depth), depth, 1), 1).clip(0, 1)
    is_sunk = (heights_m < -_SUNK_M) * smoothstep(*_HIDING_AS_THE_FLOOR, ratio)
    return np.where(ground > 0.5, is_sunk, smoothstep(*_HIDING, ratio))


def _as_structure(classes: Classes, matte: Array, cg: Array) -> Classes:
    sky, surfaces, hints = (classes.stored[name] / np.float32(255) for name in ("sky", "surfaces", "hints"))
    share = resize_linear(matte, (surfaces.shape[2], surfaces.shape[1]))
    surfaces *= 1 - share
    surfaces[SURFACES.index("structure")] += share
    alpha = np.minimum(classes.subject_alpha, 1 - cg)
    hints *= 1 - resize_linear(matte, (hints.shape[2], hints.shape[1]))
    return Classes.of(
        sky * (1 - cg), surfaces, alpha, classes.stored["subject_slots"], classes.subjects, hints
    )


def _with_depth(geometry: Geometry, depth: Array, matte: Array) -> Geometry:
    inside = resize_nearest(matte, geometry.size) > 0.5
    return Geometry(
        np.where(inside, resize_nearest(depth, geometry.size), geometry.depth).astype(np.float32),
        np.maximum(geometry.confidence, inside),
        geometry.moving,
    )
