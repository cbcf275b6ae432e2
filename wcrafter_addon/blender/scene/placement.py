"""The scene's shot, and where it stands.

The weather's world is the ground object's own space: down is its -Z and a metre is its unit. The rig
carries the shot's camera and points. Moving either corrects the shot, and rewrites no file.
"""

import json
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...core.base.arrays import Array
from ...core.base.digests import stamp
from ...core.base.errors import WCrafterError
from ...core.shot import CAMERAS, GEOMETRY, INDEX, Shot, open_shot
from .paths import resolved
from .properties import FORMAT_VERSION


def check_format(scene: Scene) -> None:
    if scene.wcrafter.format_version > FORMAT_VERSION:
        raise WCrafterError(
            f"The scene {scene.name!r} was saved by a newer WCrafter (format "
            f"{scene.wcrafter.format_version}; this one reads up to {FORMAT_VERSION}). Update the add-on."
        )


def shot_of(scene: Scene) -> Shot:
    """The scene's shot, placed as the ground object says."""
    shot = saved_shot(scene)
    if was_adjusted(scene, shot):
        raise WCrafterError.coded("shot_changed", shot=shot.folder)
    return shot.placed(placement_of(scene))


def saved_shot(scene: Scene) -> Shot:
    """The scene's shot, placed as its folder says."""
    check_format(scene)
    stored = scene.wcrafter.shot
    if not stored.path:
        raise WCrafterError.coded("no_shot", scene=scene.name)
    folder = resolved(stored.path)
    if not (folder / INDEX).is_file():
        raise WCrafterError.coded("shot_missing", shot=folder)
    parts = (folder / name for name in (INDEX, CAMERAS, GEOMETRY))
    shot = _opened(folder, tuple(stamp(part) for part in parts if part.exists()))
    if not is_built_from(scene, shot):
        raise WCrafterError.coded("shot_changed", shot=folder)
    return shot


def placement_of(scene: Scene) -> Array:
    """The scene's own solver_to_world."""
    return blender_to_world(scene) @ _similarity(scene.wcrafter.shot.rig) @ _solver_to_rig(scene)


def is_built_from(scene: Scene, shot: Shot) -> bool:
    return is_that_shot(shot, scene.wcrafter.shot.content, scene.wcrafter.shot.fingerprint)


def is_that_shot(shot: Shot, content: str, format_1_fingerprint: str) -> bool:
    """Format 1 knew a shot only by a checksum of its cameras' file."""
    if content:
        return content == shot.content
    file = shot.folder / CAMERAS
    return file.is_file() and format_1_fingerprint == f"{zlib.crc32(file.read_bytes()):08x}"


def opened_at(scene: Scene, shot: Shot) -> Array:
    """The solver_to_world that the shot had when the scene opened it."""
    stored = scene.wcrafter.shot
    if stored.opened_at:
        return np.array(json.loads(stored.opened_at))
    return shot.solver_to_world if stored.own_camera else _solver_to_rig(scene)  # format 1


def was_adjusted(scene: Scene, shot: Shot) -> bool:
    """Whether its folder places it otherwise now, as after `wcrafter adjust`."""
    return not np.array_equal(opened_at(scene, shot), shot.solver_to_world)


def same_placement(one: Array, other: Array) -> bool:
    """As nearly as Blender's floats can hold one."""
    return bool(np.allclose(one @ np.linalg.inv(other), np.eye(4), atol=1e-4))


def remember(scene: Scene, shot: Shot, placed_at: Array) -> None:
    stored = scene.wcrafter.shot
    stored.content, stored.opened_at, stored.fingerprint = shot.content, json.dumps(placed_at.tolist()), ""
    scene.wcrafter.format_version = FORMAT_VERSION
    _opened.cache_clear()


def upgrade(scene: Scene) -> None:
    """From format 1. A scene whose shot is not there stays as it is, and works as it did."""
    if not scene.wcrafter.shot.content:
        with suppress(WCrafterError, OSError):
            shot = saved_shot(scene)
            remember(scene, shot, opened_at(scene, shot))


def frame_in(scene: Scene, shot: Shot) -> int:
    """The shot's nearest frame. Rounded, so that the sub-frames of motion blur all get the same one."""
    return int(min(max(round(scene.frame_float), shot.frames[0]), shot.frames[-1]))


def blender_to_world(scene: Scene) -> Array:
    return np.linalg.inv(_similarity(scene.wcrafter.shot.ground))


def place_shot(scene: Scene, solver_to_world: Array) -> None:
    """Turn the rig, so that Blender's own Z is up; under the artist's own camera, turn the ground instead."""
    stored = scene.wcrafter.shot
    rig_to_world = solver_to_world @ np.linalg.inv(_solver_to_rig(scene))
    if stored.rig:
        stored.rig.matrix_world = Matrix(rig_to_world.tolist())
    if stored.ground:
        stored.ground.matrix_world = Matrix() if stored.rig else Matrix(np.linalg.inv(rig_to_world).tolist())


def _solver_to_rig(scene: Scene) -> Array:
    return np.array(json.loads(scene.wcrafter.shot.solver_to_rig))


def _similarity(each: Object | None) -> Array:
    """An object's matrix, with the one scale that a world can have."""
    matrix = np.eye(4)
    if each:
        # Not matrix_world where it can be helped: that is stale until the scene is next evaluated.
        matrix = np.array(each.matrix_world if each.parent or each.constraints else each.matrix_basis, float)
        left, _, right = np.linalg.svd(matrix[:3, :3])
        if np.linalg.det(matrix[:3, :3]) < 1e-18:
            raise WCrafterError(f"{each.name} is flattened or mirrored. Give it a positive scale.")
        # A flat grid shows no Z scale, so X and Y decide.
        matrix[:3, :3] = left @ right * np.sqrt(np.prod(np.linalg.norm(matrix[:3, :2], axis=0)))
    return matrix


@lru_cache(maxsize=16)
def _opened(folder: Path, stamps: object) -> Shot:
    """The viewport asks on every frame, which is too often to look at each of the shot's files."""
    return open_shot(folder)
