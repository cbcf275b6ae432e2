"""Setting a scene's weather: from a preset, into one, and back to what a take was rendered with."""

from collections.abc import Iterable, Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene
from mathutils import Matrix

from ..core.base.arrays import Array
from ..core.presets import Preset, Setting, sample
from ..core.weather.controls import CONTROLS
from ..core.weather.timeline import DEFAULT_STACK, Timeline
from . import paths
from .animation import curves_of, describe_keys, remove_curve, restore_keys, set_keys
from .placement import check_format
from .properties import FORMAT_VERSION, WCrafterLook, WCrafterMatte
from .session import SESSION
from .timeline import CONTROL_PATHS, animated_controls, sample_timeline, stack_of

_LINKS = {"wind_object": "objects", "shelters": "collections", "holdouts": "collections", "mask": "masks"}
_PATHS = ("anchor", "images")


def prepare_scene(scene: Scene) -> None:
    check_format(scene)
    if not scene.wcrafter.format_version:
        reset_stack(scene)
    scene.wcrafter.format_version = FORMAT_VERSION


def reset_stack(scene: Scene, names: Iterable[str] = DEFAULT_STACK) -> None:
    scene.wcrafter.stack.clear()
    for name in names:
        scene.wcrafter.stack.add().name = name


def set_control(scene: Scene, name: str, setting: Setting) -> None:
    """A value or keys by frame, in place of the control's own keys."""
    path, is_switch = f"wcrafter.{name}", CONTROLS[name].unit == "switch"
    value = float(sample(setting, range(scene.frame_current, scene.frame_current + 1))[0])
    remove_curve(scene, path)
    setattr(scene.wcrafter, name, value >= 1 if is_switch else value)
    if isinstance(setting, dict):
        frames = sorted(setting)
        set_keys(scene, path, frames, np.array([setting[frame] for frame in frames]), held=is_switch)


def apply_preset(scene: Scene, preset: Preset, keep_animation: bool = True) -> list[str]:
    """Returns the controls that kept the artist's animation in place of the preset's value."""
    prepare_scene(scene)
    kept = animated_controls(scene) if keep_animation else set()
    for name, control in CONTROLS.items():
        if name not in kept:
            set_control(scene, name, preset.settings.get(name, control.default))
    if preset.stack != DEFAULT_STACK or not keep_animation:
        reset_stack(scene, preset.stack)
    return sorted(kept)


def preset_of(scene: Scene) -> Preset:
    """However a control is animated, the preset gets keys that give the same values."""
    timeline = sample_timeline(scene, frames_of(scene))
    settings = {name: as_setting(timeline.frames, values) for name, values in timeline.values.items()}
    return Preset(settings, timeline.stack, f"Saved from the scene {scene.name}")


def frames_of(scene: Scene) -> range:
    shot = scene.wcrafter.shot
    first, last = (shot.first_frame, shot.last_frame) if shot.path else (scene.frame_start, scene.frame_end)
    return range(first, last + 1)


def as_setting(frames: range, values: Array) -> Setting:
    """One number, or a key wherever the values leave a straight line."""
    if not np.ptp(values):
        return float(values[0])
    bends = np.flatnonzero(np.abs(np.diff(values, 2)) > 1e-6 * np.abs(values).max()) + 1
    return {frames[index]: float(values[index]) for index in (0, *bends.tolist(), len(frames) - 1)}


def capture_settings(scene: Scene) -> dict[str, Any]:
    """What `restore_settings` needs besides the timeline, as JSON can hold it."""
    settings = scene.wcrafter
    placed = {role: getattr(settings.shot, role) for role in ("ground", "rig")}
    return {
        "scene": scene.name,
        "keys": {c.data_path: describe_keys(c) for c in curves_of(scene) if c.data_path in CONTROL_PATHS},
        "stack": [[step.name, step.enabled] for step in settings.stack],
        "links": _described(scene, settings, ("wind_object", "shelters", "holdouts")),
        "matte": _described(scene, settings.matte, WCrafterMatte.__annotations__),
        "look": _described(scene, settings.look, WCrafterLook.__annotations__),
        "shot": settings.shot.fingerprint + settings.shot.solver_to_rig,
        "placed": {role: np.array(each.matrix_basis).tolist() for role, each in placed.items() if each},
    }


def restore_settings(scene: Scene, captured: Mapping[str, Any], timeline: Timeline) -> list[str]:
    """Returns warnings. Keys come back as they were; what else animated a control comes back as keys."""
    settings = scene.wcrafter
    prepare_scene(scene)
    settings.seed = timeline.seed
    reset_stack(scene, (name for name, _ in captured["stack"]))
    settings.stack.foreach_set("enabled", [enabled for _, enabled in captured["stack"]])
    if stack_of(scene) != timeline.stack:
        reset_stack(scene, timeline.stack)
    warnings = []
    for owner, key in ((settings, "links"), (settings.matte, "matte"), (settings.look, "look")):
        warnings += _restore_described(scene, owner, captured[key])
    if captured["shot"] == settings.shot.fingerprint + settings.shot.solver_to_rig:
        for role, matrix in captured["placed"].items():
            if each := getattr(settings.shot, role):
                each.matrix_basis = Matrix(matrix)
    for path, name in CONTROL_PATHS.items():
        set_control(scene, name, float(timeline.values[name][0]))
        if path in captured["keys"]:
            restore_keys(scene, path, captured["keys"][path])
    for name, values in sample_timeline(scene, timeline.frames).values.items():
        if not np.allclose(values, timeline.values[name], atol=1e-4):
            warnings.append(f"{name} is now keyed with the take's values: its own animation gave others.")
            _force_control(scene, name, timeline)
    SESSION.changed = True
    scene.frame_set(scene.frame_current)
    return warnings


def _force_control(scene: Scene, name: str, timeline: Timeline) -> None:
    setting = as_setting(timeline.frames, timeline.values[name])
    # Keyed even when it is constant, since only the active action wins over NLA strips.
    set_control(scene, name, setting if isinstance(setting, dict) else {timeline.frames[0]: setting})
    if driver := scene.animation_data.drivers.find(f"wcrafter.{name}"):
        driver.mute = True
    if name == "wind_direction":
        scene.wcrafter.wind_object = None


def _described(scene: Scene, owner: Any, names: Iterable[str]) -> dict[str, Any]:
    described = {name: getattr(owner, name) for name in names}
    for name, value in described.items():
        if value and name in _LINKS:
            described[name] = value.name
        elif value and name in _PATHS:
            described[name] = paths.stored(paths.resolved(value), _as_if_in_takes(scene))
    return described


def _restore_described(scene: Scene, owner: Any, described: Mapping[str, Any]) -> list[str]:
    warnings = []
    for name, value in described.items():
        if value and name in _LINKS:
            wanted, value = value, getattr(bpy.data, _LINKS[name]).get(value)
            if not value:
                warnings.append(f"The take used {wanted!r}, which is no longer in this file.")
        elif value and name in _PATHS:
            value = paths.stored(paths.resolved(value, _as_if_in_takes(scene)))
        setattr(owner, name, value)
    return warnings


def _as_if_in_takes(scene: Scene) -> str:
    """A take names files from the takes folder, so that it moves with the project."""
    return str(paths.takes_folder(scene) / "any")
