"""The objects that go into a take: rendering them through the shot's camera, and reading their lamps."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Collection, Depsgraph, Object, Scene, World
from mathutils import Matrix

from ...core.base.arrays import Array
from ...core.base.progress import Progress
from ...core.passes.lamps import ALL_ROUND
from ...core.shot import Shot
from .animation import evaluated_at, stand_in
from .cameras import animate_camera
from .meshes import transformed
from .nodes import Graph
from .pictures import frame_renderer
from .placement import blender_to_world, shot_of
from .properties import COLLECTIONS

_RENDERED_TYPES = {"MESH", "CURVE", "SURFACE", "META", "FONT", "CURVES", "VOLUME", "POINTCLOUD", "LIGHT"}
_SAMPLES, _NOISE, _BOUNCES = 24, 0.03, 4  # where the scene has no Cycles settings of its own
_PREVIEW_SAMPLES = 6
_BORDER_MARGIN = 0.03  # of the picture, for defocus and motion blur
_GROUND_TO_ZENITH, _SKY_RISE = (0.2, 1.3), (-0.15, 1)  # an overcast sky's light, and the sines that it spans
_BRIGHTEST_WAY = (-0.35, -0.2, 0.91)  # a little off the zenith, or all sides of a thing would be one tone
_TYPICAL_ALBEDO, _DISPLAY_GAMMA = 0.13, 2.2
_MOST_NAMED = 4


def cg_objects(scene: Scene) -> set[Object]:
    """But for those of collections that are disabled in renders."""

    def within(collection: Collection | None) -> set[Object]:
        if not collection or collection.hide_render:
            return set()
        return set(collection.objects).union(*map(within, collection.children))

    return within(scene.wcrafter.cg) - shots_objects(scene)


def has_solids(scene: Scene) -> bool:
    return any(each.type != "LIGHT" and _is_rendered(each) for each in cg_objects(scene))


def left_out(scene: Scene) -> tuple[str, ...]:
    """A warning of the objects that Blender would render and a take will not."""
    settings = scene.wcrafter
    groups = filter(None, (getattr(settings, kind) for kind in COLLECTIONS))
    known = shots_objects(scene).union(*(group.all_objects for group in groups))
    shown = (each for each in scene.view_layers[0].objects if _is_rendered(each) and not each.hide_render)
    names = sorted(each.name for each in shown if each not in known)
    if not names or settings.shot.own_camera:  # whose objects are the shot
        return ()
    listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )
    return (
        f"The take leaves out {listed}. To have them in it, select them and press + beside CG > Rendered.",
    )


def shots_objects(scene: Scene) -> set[Object]:
    shot = scene.wcrafter.shot
    return {shot.particles, shot.cloud, shot.ground}


def _is_rendered(each: Object) -> bool:
    return each.type in _RENDERED_TYPES or bool(each.instance_collection)


def lamps_of(scene: Scene, depsgraph: Depsgraph) -> Array | None:
    """In the weather's world, as core.passes.lamps has them."""
    members, to_world, rows = cg_objects(scene), blender_to_world(scene), []
    metres = float(np.linalg.norm(to_world[:3, 0]))
    for instance in depsgraph.object_instances:
        owner, lamp = instance.parent or instance.object, instance.object.data
        if instance.object.type != "LIGHT" or owner.original not in members or owner.hide_render:
            continue
        placed = to_world @ np.array(instance.matrix_world)
        per_watt = {"SUN": 1, "AREA": metres**2 / math.pi}.get(lamp.type, metres**2 / (4 * math.pi))
        colour = np.array(lamp.color) * (lamp.temperature_color if getattr(lamp, "use_temperature", 0) else 1)
        intensity = colour * lamp.energy * 2 ** getattr(lamp, "exposure", 0) * per_watt
        cone = ALL_ROUND
        if lamp.type == "SPOT":
            edge = math.cos(lamp.spot_size / 2)
            cone = edge, edge + (1 - edge) * lamp.spot_blend
        aim = -placed[:3, 2] / np.linalg.norm(placed[:3, 2])
        rows.append([*placed[:3, 3], *aim, *intensity, *cone, lamp.type == "SUN", lamp.type == "AREA"])
    return np.array(rows, np.float32) if rows else None


@contextmanager
def cg_renderer(scene: Scene, shot: Shot, quickly: bool = False) -> Iterator[Callable[[int], Array | None]]:
    """Gives Obstacles.cg_picture. It is always Cycles that renders, since EEVEE cannot without a GPU."""
    with ExitStack() as stack:
        made: list[bpy.types.ID] = []
        stack.callback(lambda: bpy.data.batch_remove(made))
        copy = stack.enter_context(stand_in(scene, cg_objects(scene)))
        stack.enter_context(_with_render_modifiers(cg_objects(scene)))
        _set_up_render(copy, shot)
        if quickly:
            copy.cycles.samples = _PREVIEW_SAMPLES
        _add_camera(copy, scene, shot, made)
        if scene.wcrafter.cg_light == "OVERCAST":
            copy.world = _overcast_world(shot)
            made.append(copy.world)
        render = stack.enter_context(frame_renderer(copy, "OPEN_EXR"))
        copy.render.image_settings.color_mode, copy.render.image_settings.color_depth = "RGBA", "16"

        def picture_at(frame: int) -> Array | None:
            low, high = _bounds(scene, evaluated_at(copy, frame), shot, frame)
            if (low >= high).any():
                return None
            copy.render.border_min_x, copy.render.border_max_x = low[0], high[0]
            copy.render.border_min_y, copy.render.border_max_y = 1 - high[1], 1 - low[1]
            return render(frame).astype(np.float16)

        yield picture_at


def write_cg_picture(scene: Scene, progress: Progress, frame: int, file: str) -> None:
    """For a preview: as .npy, and not at all if it is out of view."""
    progress("Rendering the CG", 0)
    with cg_renderer(scene, shot_of(scene), quickly=True) as picture_at:
        if (picture := picture_at(frame)) is not None:
            np.save(Path(file), picture)


@contextmanager
def _with_render_modifiers(objects: set[Object]) -> Iterator[None]:
    """Depth and bounds are read as the viewport evaluates them, and must be those of the render."""
    with ExitStack() as stack:
        for modifier in (modifier for each in objects if not each.library for modifier in each.modifiers):
            for shown, rendered in (("show_viewport", "show_render"), ("levels", "render_levels")):
                if hasattr(modifier, rendered) and getattr(modifier, shown) != getattr(modifier, rendered):
                    stack.callback(setattr, modifier, shown, getattr(modifier, shown))
                    setattr(modifier, shown, getattr(modifier, rendered))
        yield


def _set_up_render(copy: Scene, shot: Shot) -> None:
    render, cycles = copy.render, copy.cycles
    if render.engine != "CYCLES":
        render.engine, cycles.samples, cycles.adaptive_threshold = "CYCLES", _SAMPLES, _NOISE
        cycles.adaptive_min_samples, cycles.diffuse_bounces = _PREVIEW_SAMPLES, _BOUNCES
        cycles.use_denoising = False  # which not every build has
    render.resolution_x, render.resolution_y, render.resolution_percentage = *shot.size, 100
    render.film_transparent = render.use_border = render.use_persistent_data = (
        cycles.film_transparent_glass
    ) = True
    render.use_compositing = render.use_sequencer = render.use_multiview = False
    render.use_crop_to_border = render.use_stamp = False
    for layer in copy.view_layers:
        layer.use = layer == copy.view_layers[0]
    copy.timeline_markers.clear()  # they may cut to other cameras


def _add_camera(copy: Scene, scene: Scene, shot: Shot, made: list[bpy.types.ID]) -> None:
    """The shot's own, wherever the artist has moved the scene's. It keeps that one's depth of field."""
    shown = scene.wcrafter.shot.camera
    lens = shown.data.copy() if shown else bpy.data.cameras.new("Shot")
    lens.animation_data_clear()
    camera, world = bpy.data.objects.new("Shot", lens), bpy.data.objects.new("World", None)
    made += [camera, world, lens]
    world.matrix_basis, camera.parent = Matrix(np.linalg.inv(blender_to_world(scene)).tolist()), world
    for each in (world, camera):
        copy.collection.objects.link(each)
    copy.camera = camera
    animate_camera(copy, camera, shot)
    made += {each.animation_data.action for each in (camera, lens) if each.animation_data}


def _overcast_world(shot: Shot) -> World:
    """Brightest overhead, and as bright as the footage's surfaces show its light to be."""
    colours = shot.cloud().colours
    typical = (colours.mean() / 255) ** _DISPLAY_GAMMA if len(colours) else _TYPICAL_ALBEDO
    white = min(float(typical) / _TYPICAL_ALBEDO, 1)
    world = bpy.data.worlds.new("Overcast")
    if bpy.app.version < (5, 0):
        world.use_nodes = True
    world.node_tree.nodes.clear()
    graph = Graph(world.node_tree)
    rise = graph.measure("DOT_PRODUCT", graph.node("ShaderNodeTexCoord")["Generated"], _BRIGHTEST_WAY)
    spans = (rise, *_SKY_RISE, *(white * each for each in _GROUND_TO_ZENITH))
    light = graph.node("ShaderNodeMapRange", dict(enumerate(spans)))[0]
    sky = graph.node("ShaderNodeBackground", {"Color": (1, 1, 1, 1), "Strength": light})[0]
    graph.node("ShaderNodeOutputWorld", {"Surface": sky})
    return world


def _bounds(scene: Scene, depsgraph: Depsgraph, shot: Shot, frame: int) -> tuple[Array, Array]:
    """The corners, in shares of the picture, of the part that the objects may touch."""
    to_world, camera = blender_to_world(scene), shot.camera(frame).resized((1, 1))
    boxes = [
        transformed(np.array(instance.object.bound_box), to_world @ np.array(instance.matrix_world))
        for instance in depsgraph.object_instances
        if instance.object.type in _RENDERED_TYPES - {"LIGHT"}
    ]
    points = camera.to_camera(np.concatenate([np.zeros((0, 3)), *boxes]))
    if (points[:, 2] <= 0).any():
        return np.zeros(2), np.ones(2) * (points[:, 2] > 0).any()
    places = (points / points[:, 2:] @ camera.intrinsics.T)[:, :2]
    low, high = (
        places.min(axis=0, initial=2) - _BORDER_MARGIN,
        places.max(axis=0, initial=-1) + _BORDER_MARGIN,
    )
    return low.clip(0, 1), high.clip(0, 1)
