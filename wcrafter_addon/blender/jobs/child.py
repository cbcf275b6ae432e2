"""The long work that needs bpy. The window has a second Blender do it, so its arguments are plain JSON."""

import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ...core.base.children import ChildProcess
from ...core.base.home import home
from ...core.base.progress import Progress
from ..online import ADDON
from ..scene import paths
from ..scene.baking import bake_scene, draw_scene_passes
from ..scene.cg import write_cg_picture
from ..scene.own_scene import write_scene_shot

_ACTIONS: dict[str, Callable[..., Any]] = {
    "bake": bake_scene,
    "render_cg": write_cg_picture,
    "draw_passes": draw_scene_passes,
    "write_shot": write_scene_shot,
}


def in_scene(scene: Scene, stage: str, action: str, beside: bool) -> Callable[..., Any]:
    """What runs the action: here or, `beside` the window, in a child Blender on the scene as it is now."""
    if not beside:
        return partial(_ACTIONS[action], scene)
    folder = tempfile.TemporaryDirectory(prefix="wcrafter-", ignore_cleanup_errors=True)
    snapshot = Path(folder.name) / "scene.blend"
    scripts = (text for text in bpy.data.texts if text.use_module)  # drivers and operators may need them
    bpy.context.view_layer.update()
    bpy.data.libraries.write(str(snapshot), {scene, *scripts}, path_remap="ABSOLUTE")
    autoexec = "--enable-autoexec" if _runs_scripts() else "--disable-autoexec"
    command = [bpy.app.binary_path, "--background", autoexec, "--addons", ADDON, str(snapshot)]
    order = {"action": action, "scene": scene.name, "blend": bpy.data.filepath}

    def run(progress: Progress, **arguments: Any) -> Any:
        log = home() / "blender.log"
        log.write_bytes(b"")
        with (
            folder,
            ChildProcess([*command, "--command", "wcrafter", "child"], "The second Blender", log) as child,
        ):
            return child.call(f"{__name__}:carry_out", {**order, **arguments}, progress, stage)

    return run


def carry_out(progress: Progress, action: str, scene: str, blend: str, **arguments: Any) -> Any:
    """In the child."""
    paths.rebase(blend, "")
    return _ACTIONS[action](bpy.data.scenes[scene], progress, **arguments)


def _runs_scripts() -> bool:
    """Whether this Blender trusts its file. It does not say, so in doubt the answer is no."""
    preferences, given = bpy.context.preferences, set(sys.argv)
    excluded = (each.path if each.use_glob else f"{each.path}*" for each in preferences.autoexec_paths)
    if bpy.app.autoexec_fail or given & {"-Y", "--disable-autoexec"}:
        return False
    if given & {"-y", "--enable-autoexec"}:
        return True
    return bool(preferences.filepaths.use_scripts_auto_execute) and not any(
        fnmatch(bpy.data.filepath, pattern) for pattern in excluded
    )
