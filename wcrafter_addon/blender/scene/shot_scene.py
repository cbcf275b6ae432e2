"""A shot as a scene: its camera with the footage behind it, its points, the ground and the particles."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Object, Scene
from mathutils import Matrix

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.shot import Shot, open_shot
from ..problems import fix_for, worded
from ..session import SESSION
from . import backdrop, nodes, paths, placement
from .cameras import animate_camera
from .meshes import write_points
from .takes import list_takes
from .weather import prepare_scene

_ROLES = ("particles", "ground", "cloud", "camera", "rig")
_COLLECTION = "WCrafter "
_POINT_ANGLE = 0.003  # radians that a point spans from the nearest camera
_SRGB = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_SRGB < 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4).astype(np.float32)


def build_scene(scene: Scene, shot: Shot, own_camera: bool = False) -> None:
    """Keeps the weather and the artist's objects. A shot that is opened again also keeps its place."""
    stored = scene.wcrafter.shot
    # Read first, so that a damaged shot leaves the scene as it was.
    placement.check_format(scene)
    cameras, cloud, _ = shot.cameras, shot.cloud(), shot.content
    same_shot = placement.is_built_from(scene, shot)
    own_camera |= same_shot and stored.own_camera
    same_place = same_shot and own_camera == stored.own_camera and not placement.was_adjusted(scene, shot)
    kept_ground = stored.ground and (same_place or (own_camera and stored.own_camera and not same_shot))
    prepare_scene(scene)
    scene.wcrafter.view = "LIVE"
    if stored.own_camera and not own_camera:
        stored.camera = None  # it is the artist's
    if shot.colour_space and not same_shot:
        stored.colour_space = ""  # it was named for other footage
    if not same_shot and shot.footage != _footage_shown(scene):
        stored.heading = 0
    stored.path, stored.own_camera = paths.stored(shot.folder), own_camera
    placement.remember(scene, shot, shot.solver_to_world)
    stored.solver_to_rig = json.dumps((np.eye(4) if own_camera else shot.solver_to_world).tolist())
    stored.first_frame, stored.last_frame = shot.frames[0], shot.frames[-1]
    _claim_objects(scene, shot)

    warnings = list(shot.report.warnings)
    ground = _object(scene, "ground", _ground_grid)
    if not kept_ground:
        ground.matrix_world = Matrix(np.linalg.inv(shot.solver_to_world).tolist()) if own_camera else Matrix()
    if own_camera:
        stored.rig, stored.camera = None, scene.camera
    else:
        rig = _object(scene, "rig", lambda name: None)
        if not same_place:
            rig.matrix_world = Matrix()
        camera = scene.camera = _object(scene, "camera", bpy.data.cameras.new, rig)
        camera.animation_data_clear()
        camera.data.animation_data_clear()
        error_px = animate_camera(scene, camera, shot)
        if error_px > 0.1:
            warnings.append(
                f"The pixels change shape during the shot, which Blender's camera cannot follow: it is up to "
                f"{error_px:.1f} px off. Takes use the shot's own cameras."
            )
        eyes = np.array([each.position for each in cameras[:: max(1, len(cameras) // 4)]], np.float32)
        _fill_cloud(_object(scene, "cloud", bpy.data.meshes.new, rig), cloud.points, cloud.colours, eyes)
        _match_footage(scene, shot, keep_range=same_shot)
    _set_up_particles(_object(scene, "particles", bpy.data.meshes.new, ground))
    ground.hide_render, ground.display_type = True, "WIRE"

    warnings += backdrop.show_footage(scene, shot)
    width, height = shot.size
    stored.summary = (
        f"{width} x {height}, {float(shot.fps):.5g} fps, frames {shot.frames[0]}-{shot.frames[-1]}"
    )
    stored.summary += f"\nDepth: {shot.report.depth_source}"
    stored.findings = "\n".join(
        f"{name.replace('_', ' ').capitalize()}: {', '.join(value) if isinstance(value, list) else value}"
        for name, value in {"solver": shot.report.solver, **shot.report.findings}.items()
        if value is not None
    )
    stored.warnings = "\n".join(map(worded, warnings))
    stored.fixes = " ".join(map(fix_for, warnings))
    # Handlers rewrite the particles between the frames of a render, while the window would read them.
    scene.render.use_lock_interface = True
    list_takes(scene)
    SESSION.fields.pop(scene.session_uid, None)
    scene.frame_set(placement.frame_in(scene, shot))


def switch_shot(scene: Scene, shot: Shot, own_camera: bool = False) -> None:
    """To another version of the same shot, so the frame range stays."""
    frames = scene.frame_start, scene.frame_end, scene.frame_current
    build_scene(scene, shot, own_camera)
    scene.frame_start, scene.frame_end, scene.frame_current = frames


def current_shot(scene: Scene) -> Shot:
    """The scene follows `wcrafter adjust`, unless that would undo a correction that was made here."""
    shot = placement.saved_shot(scene)
    if placement.was_adjusted(scene, shot) and placement.same_placement(
        placement.placement_of(scene), placement.opened_at(scene, shot)
    ):
        build_scene(scene, shot)
    return placement.shot_of(scene)


def _footage_shown(scene: Scene) -> Path | None:
    with suppress(WCrafterError):
        return open_shot(paths.resolved(scene.wcrafter.shot.path)).footage
    return None


def _claim_objects(scene: Scene, shot: Shot) -> None:
    """Forget objects that were deleted, and leave to another scene those that it shares with this one."""
    stored = scene.wcrafter.shot
    others = [other.wcrafter.shot for other in bpy.data.scenes if other != scene]
    shared = any(other.collection == stored.collection for other in others)
    if shared and stored.collection in scene.collection.children.values():
        scene.collection.children.unlink(stored.collection)
    if stored.collection not in scene.collection.children_recursive:
        stored.collection = bpy.data.collections.new(_COLLECTION)
        scene.collection.children.link(stored.collection)
    if stored.collection.name.startswith(_COLLECTION):  # as the artist has not named it
        stored.collection.name = f"{_COLLECTION}{shot.folder.name}"
    for role in _ROLES:
        each = getattr(stored, role)
        if each and each not in scene.objects.values():
            setattr(stored, role, None)


def _object(
    scene: Scene, role: str, new_data: Callable[[str], ID | None], parent: Object | None = None
) -> Object:
    stored = scene.wcrafter.shot
    if not getattr(stored, role):
        name = {"rig": "Shot", "camera": "Shot Camera", "cloud": "Shot Points"}.get(
            role, f"Weather {role.title()}"
        )
        setattr(stored, role, bpy.data.objects.new(name, new_data(name)))
        stored.collection.objects.link(getattr(stored, role))
    each = getattr(stored, role)
    if parent:
        each.parent = parent
        each.lock_location = each.lock_rotation = each.lock_scale = (True, True, True)
    return each


def _ground_grid(name: str) -> bpy.types.Mesh:
    """One-metre squares, ahead of the first camera."""
    lines = [((x, 0, 0), (x, 20, 0)) for x in range(-5, 6)] + [((-5, y, 0), (5, y, 0)) for y in range(21)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(
        [end for line in lines for end in line], np.arange(len(lines) * 2).reshape(-1, 2).tolist(), []
    )
    return mesh


def _fill_cloud(cloud: Object, points: Array, colours: Array, eyes: Array) -> None:
    linear = np.ones((len(points), 4), np.float32)
    linear[:, :3] = _LINEAR.take(colours)
    offsets = (points - eye for eye in eyes)
    nearest = np.sqrt(np.min([np.einsum("ij,ij->i", offset, offset) for offset in offsets], axis=0))
    write_points(cloud.data, points, {"colour": linear, "spacing": nearest * np.float32(_POINT_ANGLE)})
    cloud.data.color_attributes.active_color_name = cloud.data.color_attributes.default_color_name = "colour"
    cloud.hide_render = cloud.hide_select = True
    if not cloud.modifiers:
        cloud.hide_viewport = True  # Over the footage, they would hide its subjects and the grid.
        cloud.modifiers.new(nodes.CLOUD, "NODES").node_group = nodes.cloud_nodes()


def _set_up_particles(particles: Object) -> None:
    if not particles.modifiers:
        particles.modifiers.new(nodes.PARTICLES, "NODES").node_group = nodes.particle_nodes()
        particles.hide_select, particles.color = True, (1, 1, 1, 0.45)
        particles.visible_shadow = False
        if hasattr(particles, "cycles"):
            particles.cycles.use_motion_blur = False  # the streaks are that already


def _match_footage(scene: Scene, shot: Shot, keep_range: bool) -> None:
    render = scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage = *shot.size, 100
    render.fps = math.ceil(shot.fps)
    render.fps_base = float(render.fps / shot.fps)
    # Under any other view transform, footage changes colour on its way through Blender.
    scene.view_settings.view_transform, scene.view_settings.look = "Standard", "None"
    if not keep_range:
        scene.frame_start, scene.frame_end = shot.frames[0], shot.frames[-1]
        scene.frame_current = shot.frames[0]
