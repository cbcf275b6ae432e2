"""Setting the window up for a shot that was just opened."""

import math

import bpy
from bpy.types import Area, Region, Scene

_SIDEBAR_PX, _TOOLBAR_PX = 290, 70


def look_through_camera(scene: Scene) -> None:
    """In the largest 3D view that shows the scene, with the shot's frames filling the timeline."""
    if bpy.app.background:
        return
    windows = [window for window in bpy.context.window_manager.windows if window.scene == scene]
    areas = [(window, area) for window in windows for area in window.screen.areas]
    areas.sort(key=lambda each: -each[1].width * each[1].height)
    for window, area in areas:
        if area.type == "DOPESHEET_EDITOR":
            with bpy.context.temp_override(window=window, area=area, region=_region(area, "WINDOW")):
                bpy.ops.anim.scene_range_frame()
    for window, area in [each for each in areas if each[1].type == "VIEW_3D"][:1]:
        with bpy.context.temp_override(window=window, area=area, region=_region(area, "WINDOW")):
            _set_up_view(area, scene)


def _set_up_view(area: Area, scene: Scene) -> None:
    space = area.spaces.active
    space.show_region_ui = space.overlay.show_overlays = True  # the footage is an overlay
    if space.region_3d.view_perspective != "CAMERA":
        space.region_3d.view_perspective = "CAMERA"
        bpy.ops.view3d.view_center_camera()
        _fit_beside_the_sidebar(area)
    if not scene.wcrafter.shot.own_camera:
        space.shading.color_type, space.shading.show_object_outline = "VERTEX", False
        ours = scene.wcrafter.shot.collection.objects
        # Unlit, the points match the footage. An artist's own models need their shading more.
        if sum(each.type == "MESH" and each.name not in ours for each in scene.objects) <= 1:
            space.shading.light = "FLAT"
        overlay = space.overlay
        overlay.show_floor = overlay.show_axis_x = overlay.show_axis_y = False
        overlay.show_relationship_lines = False


def _fit_beside_the_sidebar(area: Area) -> None:
    """Blender fits the picture to the whole view, part of which the sidebar covers."""
    view, scale = area.spaces.active.region_3d, bpy.context.preferences.system.ui_scale
    left, right = _TOOLBAR_PX * scale, max(_region(area, "UI").width, _SIDEBAR_PX * scale)
    room = max(1 - (left + right) / area.width, 0.3)
    magnification = room * (math.sqrt(2) + view.view_camera_zoom / 50) ** 2 / 4
    view.view_camera_zoom = (math.sqrt(4 * magnification) - math.sqrt(2)) * 50
    view.view_camera_offset[0] = (right - left) / 2 / area.width / (2 * magnification)


def _region(area: Area, kind: str) -> Region:
    return next(region for region in area.regions if region.type == kind)
