"""Blender's animation as a Timeline: keyframes, drivers, NLA and the wind object, at every frame."""

import bpy
import numpy as np
from bpy.types import Depsgraph, Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.weather.controls import CONTROLS
from ...core.weather.timeline import DEFAULT_STACK, Timeline, keys_that_miss
from . import paths
from .animation import as_typed, curves_of, evaluated_at, sampling, stand_in
from .placement import blender_to_world

CONTROL_PATHS = {f"wcrafter.{name}": name for name in CONTROLS}


def sample_timeline(
    scene: Scene, frames: range, in_place: bool = False, heading: float | None = None
) -> Timeline:
    """`in_place` steps the scene itself where that is needed, which is exact but moves the playhead."""
    settings = scene.wcrafter
    values = {name: np.full(len(frames), as_typed(getattr(settings, name))) for name in CONTROLS}
    if not needs_evaluation(scene):
        for curve in curves_of(scene):
            if curve.data_path in CONTROL_PATHS and not curve.mute and not curve.is_empty:
                values[CONTROL_PATHS[curve.data_path]] = as_typed([curve.evaluate(at) for at in frames])
    elif in_place:
        with sampling(scene):
            values |= _evaluate(scene, frames)
    else:
        with stand_in(scene, filter(None, [settings.wind_object])) as copy:
            values |= _evaluate(copy, frames)
    heading = float(as_typed(settings.shot.heading)) if heading is None else heading
    if settings.wind_object:  # which points in the scene, and not by the compass
        values["wind_direction"] -= heading
    for name, control in CONTROLS.items():
        values[name] = np.nan_to_num(values[name]).clip(control.minimum, control.maximum)
        if control.unit == "switch":
            values[name] = np.floor(values[name] + 1e-6)
    keys = {
        CONTROL_PATHS[curve.data_path]: [round(point.co.x) for point in curve.keyframe_points]
        for curve in curves_of(scene)
        if curve.data_path in CONTROL_PATHS
        and not curve.mute
        and not np.ptp(values[CONTROL_PATHS[curve.data_path]])
    }
    missed, sky_image = (
        keys_that_miss(keys, frames),
        settings.sky_image and paths.resolved(settings.sky_image),
    )
    return Timeline(
        frames,
        values,
        settings.seed,
        stack_of(scene),
        missed_keys=missed,
        sky_image=str(sky_image),
        heading=heading,
    )


def with_unkeyed_edits(scene: Scene, timeline: Timeline) -> Timeline:
    """As everywhere in Blender, a keyed value that was dragged shows until the frame changes."""
    for name in animated_controls(scene) if scene.frame_current in timeline.frames else ():
        values, index = timeline.values[name], timeline.frames.index(scene.frame_current)
        if not (name == "wind_direction" and scene.wcrafter.wind_object):
            values[index] = as_typed(getattr(scene.wcrafter, name))
    return timeline


def stack_of(scene: Scene) -> tuple[str, ...]:
    if not scene.wcrafter.format_version:
        return DEFAULT_STACK
    return tuple(step.name for step in scene.wcrafter.stack if step.enabled)


def animated_controls(scene: Scene) -> set[str]:
    animation = scene.animation_data
    if not animation:
        return set()
    actions = {strip.action for track in animation.nla_tracks for strip in _clips(track.strips)}
    curves = [*curves_of(scene), *animation.drivers]
    for action in filter(None, actions):
        strips = (strip for layer in getattr(action, "layers", ()) for strip in layer.strips)
        curves += [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]
        curves += getattr(action, "fcurves", ())
    return {CONTROL_PATHS[curve.data_path] for curve in curves if curve.data_path in CONTROL_PATHS}


def needs_evaluation(scene: Scene) -> bool:
    """Whether there is more to the weather's animation than an action's F-curves."""
    animation = scene.animation_data
    return bool(
        scene.wcrafter.wind_object
        or (
            animation
            and (
                animation.nla_tracks
                or animation.action_influence != 1
                or animation.action_blend_type != "REPLACE"
                or any(driver.data_path in CONTROL_PATHS for driver in animation.drivers)
                or any(curve.group and curve.group.mute for curve in curves_of(scene))
            )
        )
    )


def _clips(strips: list) -> list:
    """NLA strips, with meta strips opened."""
    return [clip for strip in strips for clip in _clips(strip.strips) or [strip]]


def _evaluate(scene: Scene, frames: range) -> dict[str, Array]:
    names, arrow = sorted(animated_controls(scene)), scene.wcrafter.wind_object
    rows, aims = [], []
    for frame in frames:
        depsgraph = evaluated_at(scene, frame)
        settings = scene.evaluated_get(depsgraph).wcrafter
        rows.append([getattr(settings, name) for name in names])
        if arrow:
            aims.append(arrow.evaluated_get(depsgraph).matrix_world.col[2][:3])
    _refuse_dead_drivers(scene, depsgraph)
    values = dict(zip(names, as_typed(rows).T, strict=True))
    if arrow:
        x, y, _ = blender_to_world(scene)[:3, :3] @ np.transpose(aims)
        values["wind_direction"] = np.degrees(np.arctan2(y, x)).round(4)
    return values


def _refuse_dead_drivers(scene: Scene, depsgraph: Depsgraph) -> None:
    """Blender would go on with a stale value, and the render would be wrong without a word."""
    for path, name in CONTROL_PATHS.items():
        curve = scene.animation_data and scene.animation_data.drivers.find(path)
        if not curve or curve.mute:
            continue
        if (
            bpy.app.autoexec_fail
            and curve.driver.type == "SCRIPTED"
            and not curve.driver.is_simple_expression
        ):
            raise WCrafterError(
                f"The driver on {name} needs Python, which Blender has blocked. If you trust the file, "
                "turn on Auto Run Python Scripts, or pass -y."
            )
        if not scene.evaluated_get(depsgraph).animation_data.drivers.find(path).driver.is_valid:
            raise WCrafterError(f"The driver on {name} has an error. Fix or delete it in the Drivers editor.")
