"""`scene.wcrafter.regions` as core's regions, and back. Their keys name them by place in the list."""

import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import FCurve, Scene

from ...core.base.errors import WCrafterError
from ...core.weather.controls import MULTIPLIERS
from ...core.weather.regions import Region
from . import paths
from .animation import as_setting, as_typed, curves_of, evaluated_at, set_keys, stand_in
from .properties import MASK_PROPERTIES

PATH = "wcrafter.regions"
DRAWN_IN_BLENDER = "Blender mask: "


def in_use(scene: Scene) -> list[Any]:
    """One whose mask is yet to be chosen does nothing."""
    return [item for item in scene.wcrafter.regions if item.enabled and _has_mask(item)]


def regions_of(scene: Scene, frames: range | None = None) -> tuple[Region, ...]:
    """With their animation over `frames`, or else as they are now."""
    items = in_use(scene)
    names = [[name for name in MULTIPLIERS if getattr(item, f"use_{name}")] for item in items]
    wanted = [item.path_from_id(name) for item, used in zip(items, names, strict=True) for name in used]
    settings = iter(_sampled(scene, wanted, frames or range(1), animated=bool(frames)))
    return tuple(
        Region(
            _mask_of(item),
            item.invert,
            "" if item.treat_as == "NONE" else item.treat_as,
            float(as_typed(item.distance)),
            {name: next(settings) for name in used},
        )
        for item, used in zip(items, names, strict=True)
    )


def token_of(item: Any) -> str:
    """By which it is found again, whatever its place and its name are by then."""
    item.token = item.token or secrets.token_hex(4)
    return str(item.token)


def place_of(scene: Scene, token: str) -> int | None:
    return next((index for index, item in enumerate(scene.wcrafter.regions) if item.token == token), None)


def selected_mask(scene: Scene) -> tuple[Region, ...]:
    """The selected region, if it has a mask, without what it does."""
    index = scene.wcrafter.region_index
    chosen = (item for item in scene.wcrafter.regions[index : index + 1] if _has_mask(item))
    return tuple(Region(_mask_of(item), item.invert) for item in chosen)


def _has_mask(item: Any) -> bool:
    return bool(getattr(item, MASK_PROPERTIES[item.source]))


def _mask_of(item: Any) -> str:
    if item.source == "MASK":
        return f"{DRAWN_IN_BLENDER}{item.mask.name}"
    if item.source == "SUBJECT":
        return f"subject {item.subject}"
    return str(paths.resolved(item.images) if item.source == "IMAGES" else item.of_class)


def _sampled(
    scene: Scene, wanted: list[str], frames: range, animated: bool
) -> list[float | dict[int, float]]:
    rows = [[scene.path_resolve(path) for path in wanted]] * len(frames)
    if animated and wanted and (_curves(scene) or (scene.animation_data and scene.animation_data.nla_tracks)):
        with stand_in(scene) as copy:
            evaluated = (copy.evaluated_get(evaluated_at(copy, frame)) for frame in frames)
            rows = [[each.path_resolve(path) for path in wanted] for each in evaluated]
    return [as_setting(frames, column) for column in as_typed(rows).T]


def add_region(scene: Scene, region: Region) -> Any:
    settings = scene.wcrafter
    item, settings.region_index = settings.regions.add(), len(settings.regions) - 1
    item.name = Path(region.mask).name.partition(".")[0].title()
    if region.is_drawn:
        item.source, item.images = "IMAGES", paths.stored(Path(region.mask))
    elif region.subject:
        item.source, item.subject = "SUBJECT", region.subject
    else:
        item.of_class = region.mask
    item.invert, item.treat_as, item.distance = region.invert, region.treat_as or "NONE", region.distance
    for name, setting in region.multipliers.items():
        setattr(item, name, region.multiplier(name, scene.frame_current))
        if isinstance(setting, dict):
            frames = sorted(setting)
            set_keys(scene, item.path_from_id(name), frames, np.array([setting[frame] for frame in frames]))
    return item


def set_regions(scene: Scene, regions: Iterable[Region]) -> None:
    arrange(scene, [])
    for region in regions:
        add_region(scene, region)


def arrange(scene: Scene, order: Sequence[int]) -> None:
    """Keeps the regions at these places, in this order, each with its keys and drivers."""
    regions, now = scene.wcrafter.regions, list(range(len(scene.wcrafter.regions)))
    for place, index in enumerate(order):
        regions.move(now.index(index), place)
        now.insert(place, now.pop(now.index(index)))
    while len(regions) > len(order):
        regions.remove(len(order))
    for owner, curve, index in _curves(scene):
        if index in order:
            curve.data_path = curve.data_path.replace(f"[{index}]", f"[{order.index(index)}]", 1)
        else:
            owner.remove(curve)


def refuse_blender_masks(regions: Iterable[Region]) -> None:
    for region in regions:
        if region.mask.startswith(DRAWN_IN_BLENDER):
            raise WCrafterError(
                f"A preset cannot hold the {region.mask}. Untick that region, or give it images instead."
            )


def _curves(scene: Scene) -> list[tuple[Any, FCurve, int]]:
    """Each with the collection that holds it, and its region's place."""
    owners = (curves_of(scene), scene.animation_data.drivers) if scene.animation_data else ()
    found = (
        (owner, curve, re.match(rf"{PATH}\[(\d+)]", curve.data_path)) for owner in owners for curve in owner
    )
    return [(owner, curve, int(match[1])) for owner, curve, match in found if match]
