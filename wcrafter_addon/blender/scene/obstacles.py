"""Shelters, holdouts and the matte, read from the scene as the passes want them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import bpy
import numpy as np
from bpy.types import Collection, Depsgraph, Object, Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.shot import Shot
from ...core.weather.regions import Region
from ...core.weather.timeline import Obstacles, no_obstacles
from .animation import evaluated_at, stand_in
from .mattes import has_matte, matte_reader, region_mask_reader
from .meshes import owner_of, surfaces, transformed, triangles_of
from .placement import blender_to_world


def mark_obstacles(scene: Scene, kind: str, objects: Iterable[Object]) -> None:
    """Add objects to the scene's "shelters" or "holdouts"."""
    solids = [
        each
        for each in objects
        if each.type not in ("CAMERA", "LIGHT") and each != scene.wcrafter.shot.ground
    ]
    if not solids:
        raise WCrafterError("Select the objects first. A plane where the roof is will do.")
    if not getattr(scene.wcrafter, kind):
        setattr(scene.wcrafter, kind, bpy.data.collections.new(f"Weather {kind.title()}"))
        scene.collection.children.link(getattr(scene.wcrafter, kind))
    collection = getattr(scene.wcrafter, kind)
    for each in set(solids) - set(collection.objects):
        collection.objects.link(each)
        if each.type == "MESH" and not each.material_slots:  # it only stands for something in the footage
            each.display_type = "WIRE"


def collection_triangles(scene: Scene, collection: Collection | None, depsgraph: Depsgraph) -> Array | None:
    """In the weather's world. None where there are none."""
    if not collection:
        return None
    shot = scene.wcrafter.shot
    members = set(collection.all_objects) - {shot.particles, shot.cloud}
    parts = [triangles_of(instance) for instance in surfaces(depsgraph) if owner_of(instance) in members]
    if not sum(map(len, parts)):
        return None
    return transformed(np.concatenate(parts), blender_to_world(scene))


@contextmanager
def obstacle_reader(
    scene: Scene, shot: Shot, regions: Sequence[Region] = ()
) -> Iterator[Callable[[int], Obstacles]]:
    """Reads any frame without moving the playhead. Objects count even where they are hidden or excluded."""
    settings = scene.wcrafter
    members = {
        each for group in (settings.shelters, settings.holdouts) if group for each in group.all_objects
    }
    members -= {settings.shot.particles, settings.shot.cloud}
    if not members and not has_matte(scene) and not any(region.is_drawn for region in regions):
        yield no_obstacles
        return
    with ExitStack() as stack:
        matte_at = stack.enter_context(matte_reader(scene, shot))
        masks_at = stack.enter_context(region_mask_reader(regions, shot))
        copy = stack.enter_context(stand_in(scene, members))
        for each in members:
            if each.hide_viewport and not each.library:
                each.hide_viewport = False
                stack.callback(setattr, each, "hide_viewport", True)

        @lru_cache(maxsize=4)
        def obstacles_at(frame: int) -> Obstacles:
            frame = min(max(frame, shot.frames[0]), shot.frames[-1])
            depsgraph = evaluated_at(copy, frame)
            shelters = collection_triangles(scene, settings.shelters, depsgraph)
            return Obstacles(
                shelters,
                collection_triangles(scene, settings.holdouts, depsgraph),
                matte_at(frame),
                masks_at(frame),
            )

        yield obstacles_at
