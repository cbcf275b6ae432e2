"""What the timer does in the window: collect jobs, follow edits, and ask after the server. It never waits."""

import time

import bpy
from bpy.types import Scene

from ...core.client.managed_server import SERVER
from ..problems import problem_of
from ..scene.backdrop import hide_picture
from ..scene.corrections import horizon_of
from ..scene.live import follow_masks, is_covered, show_particles
from ..scene.paths import takes_folder
from ..scene.takes import list_anchors, list_takes
from ..session import SESSION
from . import Plan, finish_ended, running, start
from .preview import PICTURED, PREVIEWING, refresh_preview

_ASKING = "Asking the server"
_ASK_EVERY_S, _REDRAW_EVERY_S = 2, 0.25


def beat() -> None:
    if bpy.app.is_job_running("RENDER"):  # whose thread owns the data meanwhile
        return
    scene, before = bpy.context.scene, _in_the_sidebar()
    finish_ended()
    if scene.wcrafter.shot.path and not SESSION.dragging:
        _keep_the_addon_enabled()
        try:
            _follow_edits(scene)
        except Exception as error:  # Blender would drop the timer, and with it every job's result
            SESSION.problem, SESSION.changed = problem_of(error), False
    now = time.monotonic()
    if SESSION.sidebar_drawn and now - SESSION.asked_at > _ASK_EVERY_S and not running(_ASKING):
        SESSION.sidebar_drawn, SESSION.asked_at = False, now
        start(scene, Plan(_ASKING, lambda _: SERVER.state(), _note_state, quiet=True))
    in_progress = any(not job.plan.quiet for job in SESSION.jobs) and now - SESSION.drawn_at > _REDRAW_EVERY_S
    if in_progress or SESSION.overlay_changed or before != _in_the_sidebar():
        SESSION.drawn_at = now
        _redraw()


def _follow_edits(scene: Scene) -> None:
    playing = any(window.screen.is_animation_playing for window in bpy.context.window_manager.windows)
    previewing = scene.wcrafter.view in PICTURED
    if previewing and playing and SESSION.previewed:
        SESSION.previewed = SESSION.analysis = None
        hide_picture(scene)
    looked_at = scene.session_uid, is_covered(scene), playing or scene.frame_current
    if SESSION.changed or looked_at != SESSION.looked_at:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        SESSION.looked_at, SESSION.preview_due = looked_at, True
        show_particles(scene, depsgraph, after_edit=True)
        live = SESSION.fields.get(scene.session_uid)
        SESSION.horizon, SESSION.overlay_changed = live and horizon_of(scene, live.shot), True
        if SESSION.listed != (folder := (scene.session_uid, takes_folder(scene))):
            SESSION.listed = folder
            list_takes(scene)
            list_anchors(scene)
        _settle()
    elif follow_masks(scene, playing):  # in a beat of its own, so that neither holds the window long
        show_particles(scene, bpy.context.evaluated_depsgraph_get(), after_edit=not playing)
        _settle()
    if previewing and SESSION.preview_due and not playing and not running(PREVIEWING):
        SESSION.preview_due = False
        try:
            refresh_preview(scene)
        finally:
            _settle()


def _keep_the_addon_enabled() -> None:
    """Blender saves its preferences only as it quits. Until then, `blender -b` would not have the add-on."""
    preferences, is_due, SESSION.preferences_due = bpy.context.preferences, SESSION.preferences_due, False
    saves_itself = preferences.use_preferences_save and not bpy.app.use_userpref_skip_save_on_exit
    if is_due and saves_itself and preferences.is_dirty:
        bpy.ops.wm.save_userpref()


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
    stale = [("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW"), *[("VIEW_3D", "WINDOW")] * SESSION.overlay_changed]
    SESSION.overlay_changed = False
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    for area in areas:
        for region in area.regions:
            if (area.type, region.type) in stale:
                region.tag_redraw()
