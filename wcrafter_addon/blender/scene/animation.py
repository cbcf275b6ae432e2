"""Reading and writing F-curves, the same way before and after Blender 4.4's slotted actions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, FCurve, Scene

from ...core.base.arrays import Array
from ..session import SESSION

_LINEAR, _CONSTANT = 1, 0
# In the order in which they can be set: a handle's type decides whether its place holds.
_KEY_FIELDS = (
    "co",
    "interpolation",
    "easing",
    "handle_left_type",
    "handle_right_type",
    "handle_left",
    "handle_right",
)


def curves_of(data: ID) -> Any:
    """The F-curves of its action: a collection, or an empty tuple."""
    animation = data.animation_data
    if not animation or not animation.action:
        return ()
    if bpy.app.version < (4, 4):
        return animation.action.fcurves
    strips = (strip for layer in animation.action.layers for strip in layer.strips)
    bags = (strip.channelbag(animation.action_slot) for strip in strips if animation.action_slot)
    return next((bag.fcurves for bag in bags if bag), ())


def find_curve(data: ID, path: str, index: int = 0) -> FCurve | None:
    return next((c for c in curves_of(data) if (c.data_path, c.array_index) == (path, index)), None)


def remove_curve(data: ID, path: str) -> None:
    if curve := find_curve(data, path):
        curves_of(data).remove(curve)


def set_keys(data: ID, path: str, frames: Sequence[int] | Array, values: Array, held: bool = False) -> None:
    """Replace a property's keys. `values` has a row a frame, and a column for each part of a vector."""
    for index, column in enumerate(np.reshape(values, (len(frames), -1)).T):
        curve = _empty_curve(data, path, index)
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", np.column_stack([frames, column]).astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", [_CONSTANT if held else _LINEAR] * len(frames))
        curve.update()


def describe_keys(curve: FCurve) -> list[dict[str, Any]]:
    """As JSON can hold them."""
    keys = ({name: getattr(key, name) for name in _KEY_FIELDS} for key in curve.keyframe_points)
    return [
        {name: value if isinstance(value, str) else value[:] for name, value in key.items()} for key in keys
    ]


def restore_keys(data: ID, path: str, keys: list[dict[str, Any]]) -> None:
    curve = _empty_curve(data, path, 0)
    curve.keyframe_points.add(len(keys))
    for point, key in zip(curve.keyframe_points, keys, strict=True):
        for name in _KEY_FIELDS:
            setattr(point, name, key[name])
    curve.update()


def _empty_curve(data: ID, path: str, index: int) -> FCurve:
    if not find_curve(data, path, index):
        data.keyframe_insert(path)
    curve = find_curve(data, path, index)
    assert curve
    curve.keyframe_points.clear()
    curve.mute = False
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    return curve


@contextmanager
def sampling(scene: Scene) -> Iterator[None]:
    """For stepping `scene` through frames with `evaluated_at`. Its frame is put back afterwards."""
    frame, was_sampling = scene.frame_current, SESSION.sampling
    SESSION.sampling = True
    try:
        yield
    finally:
        if scene.frame_current != frame:
            scene.frame_set(frame)
        SESSION.sampling = was_sampling


def evaluated_at(scene: Scene, frame: int) -> Depsgraph:
    scene.frame_set(frame)
    return scene.view_layers[0].depsgraph


def render_frame(scene: Scene, frame: int, **options: Any) -> None:
    """Named by the operator's own `scene` option, a scene would be rendered at the current scene's frame."""
    scene.frame_current = frame
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        bpy.ops.render.render(**options)


@contextmanager
def stand_in(scene: Scene, objects: Iterable[bpy.types.Object] = ()) -> Iterator[Scene]:
    """A scene with the same animation and only these objects, to step through without moving the artist's."""
    was_sampling, SESSION.sampling = SESSION.sampling, True
    copy = scene.copy()
    try:
        for collection in list(copy.collection.children):
            copy.collection.children.unlink(collection)
        for each in list(copy.collection.objects):
            copy.collection.objects.unlink(each)
        for each in objects:
            copy.collection.objects.link(each)
        yield copy
    finally:
        bpy.data.batch_remove([copy])  # scenes.remove crashes a Blender that has no window
        SESSION.sampling = was_sampling


def as_setting(frames: range, values: Array) -> float | dict[int, float]:
    """One number, or a key wherever the values leave a straight line."""
    if not np.ptp(values):
        return float(values[0])
    bends = np.flatnonzero(np.abs(np.diff(values, 2)) > 1e-6 * np.abs(values).max()) + 1
    return {frames[index]: float(values[index]) for index in (0, *bends.tolist(), len(frames) - 1)}


def as_typed(values: object) -> Array:
    """Blender's float32 0.55 as 0.55 again, so that a preset gives the same passes here as anywhere."""
    return np.asarray(values, np.float32).astype(str).astype(np.float64)
