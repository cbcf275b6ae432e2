"""Shelters, holdouts, CG, shapes and masks, read from the scene as the passes want them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import bpy
import numpy as np
from bpy.types import Collection, Depsgraph, DepsgraphObjectInstance, Object, Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.shot import Shot
from ...core.weather.regions import Region
from ...core.weather.timeline import Obstacles, no_obstacles
from .animation import evaluated_at, stand_in
from .cg import cg_objects, cg_renderer, has_solids, lamps_of, shots_objects
from .mattes import has_matte, matte_reader, region_mask_reader
from .meshes import is_solid, owner_of, surfaces, transformed, triangles_of
from .placement import blender_to_world
from .properties import COLLECTIONS


def mark_obstacles(scene: Scene, kind: str, objects: Iterable[Object]) -> None:
    """Add objects, with their children, to one of the scene's COLLECTIONS."""
    unfit = ("CAMERA",) if kind == "cg" else ("CAMERA", "LIGHT")
    family = {member for each in objects for member in (each, *each.children_recursive)}
    solids = [each for each in family if each.type not in unfit and each not in shots_objects(scene)]
    if not solids:
        raise WCrafterError(
            f"Select the objects first.{' A plane where the roof is will do.' * (kind == 'shelters')}"
        )
    if not getattr(scene.wcrafter, kind):
        setattr(scene.wcrafter, kind, bpy.data.collections.new(f"Weather {COLLECTIONS[kind]}"))
        scene.collection.children.link(getattr(scene.wcrafter, kind))
    collection = getattr(scene.wcrafter, kind)
    for each in set(solids) - set(collection.objects):
        collection.objects.link(each)
        stands_for_footage = kind == "shapes" or (kind != "cg" and not each.material_slots)
        if each.type == "MESH" and stands_for_footage:
            each.display_type = "WIRE"


def collection_triangles(scene: Scene, collection: Collection | None, depsgraph: Depsgraph) -> Array | None:
    """In the weather's world. None where there are none."""
    if not collection:
        return None
    shot = scene.wcrafter.shot
    members = set(collection.all_objects) - {shot.particles, shot.cloud}
    return _triangles(scene, (each for each in surfaces(depsgraph) if owner_of(each) in members))


def _cg_triangles(scene: Scene, depsgraph: Depsgraph) -> Array | None:
    members = cg_objects(scene)

    def is_seen(instance: DepsgraphObjectInstance) -> bool:
        owner = instance.parent or instance.object
        is_stand_in = owner.is_shadow_catcher or owner.is_holdout
        return owner.original in members and is_solid(instance) and not (owner.hide_render or is_stand_in)

    return _triangles(scene, filter(is_seen, surfaces(depsgraph))) if members else None


def _triangles(scene: Scene, instances: Iterable[DepsgraphObjectInstance]) -> Array | None:
    parts = list(map(triangles_of, instances))
    return transformed(np.concatenate(parts), blender_to_world(scene)) if sum(map(len, parts)) else None


@contextmanager
def obstacle_reader(
    scene: Scene, shot: Shot, regions: Sequence[Region] = (), rendered: range = range(0)
) -> Iterator[Callable[[int], Obstacles]]:
    """Reads any frame without moving the playhead. Objects count even where they are hidden or excluded.

    The CG is rendered only for the frames `rendered`.
    """
    settings = scene.wcrafter
    groups = filter(None, (getattr(settings, kind) for kind in COLLECTIONS))
    members = {each for group in groups for each in group.all_objects}
    members -= {settings.shot.particles, settings.shot.cloud}
    if not members and not has_matte(scene) and not any(region.is_drawn for region in regions):
        yield no_obstacles
        return
    with ExitStack() as stack:
        matte_at = stack.enter_context(matte_reader(scene, shot))
        masks_at = stack.enter_context(region_mask_reader(regions, shot))
        copy = stack.enter_context(stand_in(scene, members))
        picture_at = stack.enter_context(cg_renderer(scene, shot)) if rendered and has_solids(scene) else None
        for each in members:
            if each.hide_viewport and not each.library:
                each.hide_viewport = False
                stack.callback(setattr, each, "hide_viewport", True)

        @lru_cache(maxsize=4)
        def obstacles_at(frame: int) -> Obstacles:
            is_rendered, frame = frame in rendered, min(max(frame, shot.frames[0]), shot.frames[-1])
            picture = picture_at(frame) if picture_at and is_rendered else None
            depsgraph = evaluated_at(copy, frame)
            shelters, holdouts, shapes = (
                collection_triangles(scene, each, depsgraph)
                for each in (settings.shelters, settings.holdouts, settings.shapes)
            )
            cg, lamps = _cg_triangles(scene, depsgraph), lamps_of(scene, depsgraph)
            return Obstacles(shelters, holdouts, matte_at(frame), masks_at(frame), cg, picture, shapes, lamps)

        yield obstacles_at
