"""What the timer does in the window: collect jobs, follow edits, and ask after the server. It never waits."""

import time

import bpy
from bpy.types import Scene

from ...core.client.managed_server import SERVER
from ..problems import problem_of
from ..scene.backdrop import hide_picture
from ..scene.live import is_covered, show_particles
from ..scene.paths import takes_folder
from ..scene.takes import list_anchors, list_takes
from ..session import SESSION
from . import Plan, finish_ended, running, start
from .preview import PREVIEWING, refresh_preview

_ASKING = "Asking the server"
_ASK_EVERY_S, _REDRAW_EVERY_S = 2, 0.25


def beat() -> None:
    if bpy.app.is_job_running("RENDER"):  # whose thread owns the data meanwhile
        return
    scene, before = bpy.context.scene, _in_the_sidebar()
    finish_ended()
    if scene.wcrafter.shot.path:
        try:
            _follow_edits(scene)
        except Exception as error:  # Blender would drop the timer, and with it every job's result
            SESSION.problem, SESSION.changed = problem_of(error), False
    now = time.monotonic()
    if SESSION.sidebar_drawn and now - SESSION.asked_at > _ASK_EVERY_S and not running(_ASKING):
        SESSION.sidebar_drawn, SESSION.asked_at = False, now
        start(scene, Plan(_ASKING, lambda _: SERVER.state(), _note_state, quiet=True))
    in_progress = any(not job.plan.quiet for job in SESSION.jobs) and now - SESSION.drawn_at > _REDRAW_EVERY_S
    if in_progress or before != _in_the_sidebar():
        SESSION.drawn_at = now
        _redraw()


def _follow_edits(scene: Scene) -> None:
    playing = any(window.screen.is_animation_playing for window in bpy.context.window_manager.windows)
    previewing = scene.wcrafter.view in ("PREVIEW", "CONTROL")
    if previewing and playing and SESSION.previewed:
        SESSION.previewed = None
        hide_picture(scene)
    looked_at = scene.session_uid, is_covered(scene), playing or scene.frame_current
    if SESSION.changed or looked_at != SESSION.looked_at:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        SESSION.looked_at, SESSION.preview_due = looked_at, True
        show_particles(scene, depsgraph, after_edit=True)
        if SESSION.listed != (folder := (scene.session_uid, takes_folder(scene))):
            SESSION.listed = folder
            list_takes(scene)
            list_anchors(scene)
        _settle()
    if previewing and SESSION.preview_due and not playing and not running(PREVIEWING):
        SESSION.preview_due = False
        try:
            refresh_preview(scene)
        finally:
            _settle()


def _settle() -> None:
    """Reading the weather touches Blender's data, which must not count as the next edit."""
    bpy.context.view_layer.update()
    SESSION.changed = False


def _note_state(scene: Scene, state: str) -> None:
    SESSION.server_state = state


def _in_the_sidebar() -> object:
    titles = [job.plan.title for job in SESSION.jobs if job.plan.title != _ASKING]
    return titles, SESSION.server_state, SESSION.problem, dict(SESSION.scene_problems)


def _redraw() -> None:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    for area in areas:
        for region in area.regions:
            if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                region.tag_redraw()
