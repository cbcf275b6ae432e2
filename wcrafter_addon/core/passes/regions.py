"""What regions make of a frame's classes and depth. Masks are floats at the classes' size."""

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array, resize_linear
from ..base.errors import WCrafterError
from ..shot import Geometry
from ..shot.camera import Camera
from ..shot.classes import CLASSES, GROUND, LOOSE, SUBJECT_CLASSES, SURFACES, Classes
from ..weather.regions import CLASS_MASKS, Region

_FIRST_OWN_SUBJECT = 1_000_000  # ids that recognition never reaches
_SAME_THING = 0.5  # the overlap, over the union, from which a drawn mask is of a subject
_LEVEL_CLASSES = (*GROUND, "water")
_GAP_AROUND_SUBJECTS = 0.015  # of the width: what a mask that was drawn round them leaves out
_GUESSED = 0.5  # the confidence under which depth gives way to the ground's plane

Masked = Sequence[tuple[Region, Array]]


def masked(regions: Sequence[Region], classes: Classes, drawn: Array | None) -> Masked:
    """A class is the shot's own, whatever earlier regions have made of it."""
    pictures = iter(() if drawn is None else drawn)

    def mask_of(region: Region) -> Array:
        if region.subject:
            return classes.subject_matte(region.subject)
        if not region.is_drawn:
            return classes.matte(*CLASS_MASKS[region.mask])
        if (picture := next(pictures, None)) is None:
            raise WCrafterError(f"The mask {region.mask} has not been read into the timeline's obstacles.")
        return resize_linear(picture / np.float32(255), classes.size)

    masks = (mask_of(region).clip(0, 1).astype(np.float32) for region in regions)
    return [
        (region, 1 - mask if region.invert else mask) for region, mask in zip(regions, masks, strict=True)
    ]


def multiplier_map(regions: Masked, name: str, frame: int) -> Array | None:
    """None where it would be 1 throughout."""
    scale: Array = np.ones((), np.float32)
    for region, mask in regions:
        if name in region.multipliers:
            scale = scale + (np.float32(region.multiplier(name, frame)) - scale) * mask
    return scale if (scale != 1).any() else None


def treated_classes(classes: Classes, regions: Masked) -> Classes:
    for index, (region, mask) in enumerate(regions):
        if region.treat_as:
            classes = _treated(classes, region, mask, _FIRST_OWN_SUBJECT + index)
    return classes


def _treated(classes: Classes, region: Region, mask: Array, own_id: int) -> Classes:
    sky, surfaces, hints = (classes.stored[name] / np.float32(255) for name in ("sky", "surfaces", "hints"))
    alpha, slots, subjects = classes.subject_alpha, classes.stored["subject_slots"], classes.subjects
    if region.treat_as in SUBJECT_CLASSES and len(subjects) + 1 < LOOSE:
        subjects = [*subjects, (own_id, region.treat_as)]
        slots = np.where((mask > 0) & (mask >= alpha), len(subjects), slots)
        return Classes.of(sky, surfaces, np.maximum(alpha, mask), slots, subjects, hints)
    # Someone who walks in front of a pond stays there. A statue that was taken for a person does not.
    meant = [
        number for number, _ in subjects if not region.is_drawn or is_of(mask, classes.subject_matte(number))
    ]
    alpha = alpha - np.minimum(classes.subject_matte(*meant), mask)
    if region.treat_as == CLASSES[0]:
        return Classes.of(np.maximum(sky, mask), surfaces, alpha, slots, subjects, hints)
    mask = np.maximum(mask, np.minimum(*beside_subjects(mask, alpha, _GAP_AROUND_SUBJECTS)))
    share = resize_linear(mask, (surfaces.shape[2], surfaces.shape[1]))
    surfaces *= 1 - share
    surfaces[SURFACES.index(region.treat_as)] += share
    return Classes.of(np.maximum(sky - mask, 0), surfaces, alpha, slots, subjects, hints)


def beside_subjects(image: Array, alpha: Array, reach: float) -> list[Array]:
    """Twice the image: within `reach` of a subject, a share of the width, it has what is left or right."""
    is_near, pixels = alpha > 0, max(1, round(reach * alpha.shape[1]))
    for axis in (0, 1):
        counts = np.cumsum(np.moveaxis(is_near, axis, 0), axis=0, dtype=np.int32)
        counts = np.pad(np.pad(counts, ((pixels + 1, 0), (0, 0))), ((0, pixels), (0, 0)), "edge")
        is_near = np.moveaxis(counts[2 * pixels + 1 :] > counts[: -2 * pixels - 1], 0, axis)
    columns, last = np.arange(image.shape[1]), image.shape[1] - 1
    left = np.maximum.accumulate(np.where(is_near, 0, columns), axis=1)
    right = np.minimum.accumulate(np.where(is_near, last, columns)[:, ::-1], axis=1)[:, ::-1]
    return [np.take_along_axis(image, side, axis=1) for side in (left, right)]


def is_of(mask: Array, subject: Array) -> bool:
    return bool(np.minimum(mask, subject).sum() > _SAME_THING * np.maximum(mask, subject).sum())


def treated_geometry(geometry: Geometry, camera: Camera, classes: Classes, regions: Masked) -> Geometry:
    """`classes` are the treated ones, whose subjects keep their depth in front of a region."""
    depth, confidence = geometry.depth, geometry.confidence
    for index, (region, mask) in enumerate(regions):
        if not (region.treat_as or region.distance):
            continue
        others = (number for number, _ in classes.subjects if number != _FIRST_OWN_SUBJECT + index)
        in_front = [number for number in others if not is_of(mask, classes.subject_matte(number))]
        uncovered = mask - classes.subject_matte(*in_front) if region.is_drawn else mask
        inside = resize_linear(uncovered, geometry.size) > 0.5
        if region.treat_as == CLASSES[0]:
            depth = np.where(inside, np.inf, depth)
        elif region.distance:
            depth, confidence = np.where(inside, region.distance, depth), np.maximum(confidence, inside)
        else:
            depth = np.where(inside, _solid(depth, confidence, camera.resized(geometry.size), region), depth)
    return Geometry(depth.astype(np.float32), confidence.astype(np.float32), geometry.moving)


def _solid(depth: Array, confidence: Array, camera: Camera, region: Region) -> Array:
    """What was sky goes to the back of the scene, and what is now ground lies down unless it was measured."""
    is_sky = np.isinf(depth)
    back_m = depth.max(initial=1, where=~is_sky)
    solid = np.where(is_sky, back_m, depth)
    if region.treat_as not in _LEVEL_CLASSES or camera.position[2] <= 0:
        return solid
    falls = -(camera.rays() @ camera.rotation)[..., 2]
    on_the_plane = np.minimum(camera.position[2] / np.maximum(falls, 1e-9), back_m)
    return np.where((is_sky | (confidence < _GUESSED)) & (falls > 0), on_the_plane, solid)
