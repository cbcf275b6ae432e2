"""What Blender calls by itself. Each returns at once for a scene that has no shot."""

import threading
from importlib import import_module

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Scene

from .scene import paths
from .session import SESSION

_BUSY_S, _IDLE_S = 0.03, 0.25
_SHADING = (bpy.types.Material, bpy.types.Light, bpy.types.World)
_MATTERING = (Scene, bpy.types.Action, bpy.types.Object, bpy.types.Collection, bpy.types.Mask, *_SHADING)
_drawing: list[object] = []


def _import_core() -> None:
    for name in ("client.managed_server", "passes", "pass_files"):
        import_module(f"..core.{name}", __package__)


_importing = threading.Thread(target=_import_core, daemon=True)  # it takes longer than the window may wait


@persistent
def frame_changed(scene: Scene, depsgraph: Depsgraph) -> None:
    if scene.wcrafter.shot.path and not SESSION.sampling:
        from .scene.live import show_particles

        show_particles(scene, depsgraph)


@persistent
def data_changed(scene: Scene, depsgraph: Depsgraph) -> None:
    shot = scene.wcrafter.shot
    if not shot.path or SESSION.sampling:
        return
    updated = [update.id for update in depsgraph.updates]
    SESSION.shading_edits += any(isinstance(each, _SHADING) for each in updated)
    SESSION.mask_edits += any(isinstance(each, bpy.types.Mask) for each in updated)
    written_here = (shot.particles, shot.particles and shot.particles.data)
    if any(each.original not in written_here and isinstance(each, _MATTERING) for each in updated):
        SESSION.changed = True
    if SESSION.changed and bpy.app.background:  # where no timer runs
        from .scene.live import show_particles

        SESSION.changed = False
        show_particles(scene, depsgraph, after_edit=True)


@persistent
def data_replaced(*_: object) -> None:
    """After loading, undo and redo, nothing that was kept of the old data holds."""
    SESSION.fields.clear()
    SESSION.written.clear()
    SESSION.scene_problems.clear()
    SESSION.changed, SESSION.previewed, SESSION.rendered_cg = True, None, (None, None)
    for scene in bpy.data.scenes:
        if scene.wcrafter.shot.path and not scene.library:
            from .scene.placement import upgrade
            from .scene.takes import list_anchors, list_takes

            upgrade(scene)
            list_takes(scene)
            list_anchors(scene)


@persistent
def before_saving(target: str) -> None:
    if target:
        paths.rebase(bpy.data.filepath, target)


@persistent
def after_saving(target: str) -> None:
    if target and target != bpy.data.filepath:  # it was a copy, or it failed
        paths.rebase(target, bpy.data.filepath)
    SESSION.preferences_due = True


def draw_overlay() -> None:
    if SESSION.hint or bpy.context.scene.wcrafter.view == "ANALYSIS":
        from .overlay import draw

        draw()


def tick() -> float:
    """The add-on's one timer."""
    has_shot = bpy.context.scene and bpy.context.scene.wcrafter.shot.path
    if not (has_shot or SESSION.jobs or SESSION.sidebar_drawn):
        return _IDLE_S
    if not _importing.ident:
        _importing.start()
    if _importing.is_alive():
        return _BUSY_S
    from .jobs.heartbeat import beat

    beat()
    return _BUSY_S


_HANDLERS = (
    ("frame_change_post", frame_changed),
    ("depsgraph_update_post", data_changed),
    ("load_post", data_replaced),
    ("undo_post", data_replaced),
    ("redo_post", data_replaced),
    ("save_pre", before_saving),
    ("save_post", after_saving),
    ("save_post_fail", after_saving),
)


def register() -> None:
    for event, handler in _HANDLERS:
        getattr(bpy.app.handlers, event).append(handler)
    SESSION.changed = True
    bpy.app.timers.register(tick, persistent=True)
    if not bpy.app.background:
        _drawing.append(bpy.types.SpaceView3D.draw_handler_add(draw_overlay, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    while _drawing:
        bpy.types.SpaceView3D.draw_handler_remove(_drawing.pop(), "WINDOW")
    for event, handler in _HANDLERS:
        getattr(bpy.app.handlers, event).remove(handler)
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
