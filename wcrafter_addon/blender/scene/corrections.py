"""Correcting a shot's scale and gravity from the scene, and aiming its wind."""

import math
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object, Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.shot import Shot, gravity
from .placement import blender_to_world, frame_in, place_shot, shot_of


def measures(scene: Scene) -> dict[str, Any]:
    """What `adjust_shot` would be told to leave the shot as it is."""
    shot = shot_of(scene)
    left, right = horizon_of(scene, shot)
    up = np.linalg.inv(blender_to_world(scene))[:3, 2]
    return {
        "height": shot.cameras[0].position[2],
        "left": left,
        "right": right,
        "up": up / np.linalg.norm(up),
        "focal_mm": shot.cameras[0].intrinsics[0, 0] / shot.picture.size[0] * 36,
    }


def adjust_shot(
    scene: Scene,
    camera_height: float | None = None,
    horizon: tuple[float, float] | None = None,
    up: Sequence[float] | None = None,
) -> None:
    """`horizon` is its height, 0 to 1, at this frame's left and right edges. `up` is in Blender's axes."""
    shot = shot_of(scene)
    if up is not None:
        shot = shot.placed(gravity.with_up(shot, blender_to_world(scene)[:3, :3] @ up))
    if horizon is not None:
        shot = shot.placed(_with_horizon(scene, shot, horizon))
    if camera_height is not None:
        shot = shot.placed(gravity.with_camera_height(shot, camera_height))
    place_shot(scene, shot.solver_to_world)


def horizon_of(scene: Scene, shot: Shot) -> tuple[float, float]:
    left, right = gravity.horizon_rows(shot.camera(frame_in(scene, shot)))
    return 1 - left / shot.size[1], 1 - right / shot.size[1]


def _with_horizon(scene: Scene, shot: Shot, horizon: tuple[float, float]) -> Array:
    width, height = shot.size
    left, right = (0, (1 - horizon[0]) * height), (width, (1 - horizon[1]) * height)
    return gravity.with_horizon(shot, left, right, frame_in(scene, shot))


class HorizonDrag:
    """Each step starts from the shot as it was, so that none leaves an error behind."""

    def __init__(self, scene: Scene) -> None:
        self._shot, stored = shot_of(scene), scene.wcrafter.shot
        placed = {role: getattr(stored, role) for role in ("rig", "ground")}
        self._matrices = {role: each.matrix_basis.copy() for role, each in placed.items() if each}
        self.began_at, self.has_moved = horizon_of(scene, self._shot), False

    def move(self, scene: Scene, horizon: tuple[float, float]) -> None:
        place_shot(scene, _with_horizon(scene, self._shot, horizon))
        self.has_moved = True

    def put_back(self, scene: Scene) -> None:
        for role, matrix in self._matrices.items():
            getattr(scene.wcrafter.shot, role).matrix_basis = matrix


def add_wind_arrow(scene: Scene) -> Object:
    """Ahead of the camera, where the wind blows now. It turns only about the vertical."""
    shot, settings = shot_of(scene), scene.wcrafter
    camera = shot.camera(frame_in(scene, shot))
    arrow = bpy.data.objects.new("Wind", None)
    arrow.empty_display_type, arrow.empty_display_size, arrow.show_in_front = "SINGLE_ARROW", 1.5, True
    arrow.show_name, arrow.lock_rotation = True, (True, True, False)
    arrow.location = camera.rotation.T @ (0, -0.5, 6)
    follow = arrow.constraints.new("COPY_LOCATION")  # or a travelling shot would leave it behind
    follow.target, follow.use_offset = settings.shot.camera, True
    arrow.rotation_euler = 0, math.pi / 2, math.radians(settings.wind_direction + settings.shot.heading)
    arrow.parent = settings.shot.ground
    (settings.shot.collection or scene.collection).objects.link(arrow)
    settings.wind_object = arrow
    return arrow


def select_only(context: Context, chosen: Object | None) -> None:
    context.view_layer.update()
    if chosen not in context.view_layer.objects.values():
        raise WCrafterError("That object is no longer in the scene. Reload the shot to bring it back.")
    for other in context.selected_objects:
        other.select_set(False)
    assert chosen
    chosen.hide_set(False)
    chosen.select_set(True)
    context.view_layer.objects.active = chosen
