"""The long work that needs bpy. The window has a second Blender do it, so its arguments are plain JSON."""

import json
from collections.abc import Callable
from pathlib import Path

import bpy

from ..core.base.tasks import work_as_child
from . import paths
from .baking import bake_scene, draw_scene_passes
from .own_scene import write_scene_shot
from .session import SESSION

ACTIONS: dict[str, Callable[..., None]] = {
    "bake": bake_scene,
    "draw_passes": draw_scene_passes,
    "write_shot": write_scene_shot,
}


def carry_out(order_file: Path) -> None:
    order = json.loads(order_file.read_text("utf-8"))
    SESSION.sampling = True  # nobody looks at this Blender's particles
    paths.rebase(order["blend"], "")
    scene, action = bpy.data.scenes[order["scene"]], ACTIONS[order["action"]]
    work_as_child(lambda progress: action(scene, progress, **order["arguments"]), Path(order["status"]))
