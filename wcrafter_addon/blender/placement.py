"""The scene's shot, and where it stands.

The weather's world is the ground object's own space: down is its -Z and a metre is its unit. The rig
carries the shot's camera and points. Moving either corrects the shot, and rewrites no file.
"""

import json
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ..core.base.arrays import Array
from ..core.base.errors import WCrafterError
from ..core.shot import INDEX, Shot, open_shot
from .paths import resolved
from .properties import FORMAT_VERSION


class NoShot(WCrafterError):
    def __init__(self, scene: Scene) -> None:
        super().__init__(f"The scene {scene.name!r} has no shot. Import footage or open a shot first.")


class ShotMissing(WCrafterError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The shot {folder} is not there. If it has moved, open it from its new place.")


class ShotChanged(WCrafterError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The shot {folder} has other cameras than when it was opened. Reload it.")


def check_format(scene: Scene) -> None:
    if scene.wcrafter.format_version > FORMAT_VERSION:
        raise WCrafterError(
            f"The scene {scene.name!r} was saved by a newer WCrafter (format "
            f"{scene.wcrafter.format_version}; this one reads up to {FORMAT_VERSION}). Update the add-on."
        )


def shot_of(scene: Scene) -> Shot:
    """The scene's shot, placed as the ground object says."""
    check_format(scene)
    stored = scene.wcrafter.shot
    if not stored.path:
        raise NoShot(scene)
    folder = resolved(stored.path)
    if not (folder / INDEX).is_file():
        raise ShotMissing(folder)
    shot = open_shot(folder)
    if fingerprint(shot) != stored.fingerprint:
        raise ShotChanged(folder)
    return shot.placed(blender_to_world(scene) @ _similarity(stored.rig) @ _solver_to_rig(scene))


def frame_in(scene: Scene, shot: Shot) -> int:
    """The shot's nearest frame. Rounded, so that the sub-frames of motion blur all get the same one."""
    return int(min(max(round(scene.frame_float), shot.frames[0]), shot.frames[-1]))


def fingerprint(shot: Shot) -> str:
    file = shot.folder / "cameras.npz"
    if not file.is_file():
        raise WCrafterError(f"The shot {shot.folder} has lost its {file.name}. Solve it again.")
    return _checksum(file, file.stat().st_mtime_ns)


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
def _checksum(file: Path, modified_ns: int) -> str:
    return f"{zlib.crc32(file.read_bytes()):08x}"
