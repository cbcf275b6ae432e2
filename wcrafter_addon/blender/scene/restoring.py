"""A take's settings: kept when it is rendered, and given back to the scene."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene
from mathutils import Matrix

from ...core.base.errors import WCrafterError
from ...core.shot import Shot, open_shot
from ...core.take_folders import StoredTake
from ...core.weather.timeline import Timeline
from ..session import SESSION
from . import paths, placement, regions
from .animation import as_setting, curves_of, describe_keys, restore_keys
from .properties import COLLECTIONS, WCrafterLook, WCrafterMatte, WCrafterRegion
from .shot_scene import switch_shot
from .timeline import CONTROL_PATHS, sample_timeline, stack_of
from .weather import prepare_scene, reset_stack, set_control

_LINKS = {"wind_object": "objects", "mask": "masks", **dict.fromkeys(COLLECTIONS, "collections")}
_PATHS = ("anchor", "images", "sky_image", "match")


def capture_settings(scene: Scene) -> dict[str, Any]:
    """What `restore_settings` needs besides the timeline, as JSON can hold it."""
    settings = scene.wcrafter
    footage = placement.saved_shot(scene).footage
    placed = {role: getattr(settings.shot, role) for role in ("ground", "rig")}
    return {
        "scene": scene.name,
        "keys": {
            c.data_path: describe_keys(c)
            for c in curves_of(scene)
            if c.data_path in CONTROL_PATHS or c.data_path.startswith(regions.PATH)
        },
        "regions": [
            _described(scene, each, ["name", *WCrafterRegion.__annotations__]) for each in settings.regions
        ],
        "stack": [[step.name, step.enabled] for step in settings.stack],
        "links": _described(scene, settings, ("wind_object", *COLLECTIONS, "cg_light", "sky_image", "match")),
        "matte": _described(scene, settings.matte, WCrafterMatte.__annotations__),
        "look": _described(scene, settings.look, WCrafterLook.__annotations__),
        "shot_path": paths.stored(paths.resolved(settings.shot.path), paths.as_if_in_takes(scene)),
        "shot_content": placement.saved_shot(scene).content,
        "footage": footage and paths.stored(footage, paths.as_if_in_takes(scene)),
        "own_camera": settings.shot.own_camera,
        "colour_space": settings.shot.colour_space,
        "recognition": settings.shot.recognition,
        "placed": {role: np.array(each.matrix_basis).tolist() for role, each in placed.items() if each},
    }


def restore_settings(scene: Scene, take: StoredTake) -> list[str]:
    """Returns warnings. Keys come back as they were; what else animated a control comes back as keys."""
    settings, captured, timeline = (
        scene.wcrafter,
        take.settings,
        Timeline.from_json(take.manifest["timeline"]),
    )
    prepare_scene(scene)
    warnings = _restore_shot(scene, take)
    settings.seed, settings.sky_image = timeline.seed, timeline.sky_image
    settings.shot.heading, settings.cg, settings.shapes, settings.match = timeline.heading, None, None, ""
    reset_stack(scene, (name for name, _ in captured["stack"]))
    settings.stack.foreach_set("enabled", [enabled for _, enabled in captured["stack"]])
    if stack_of(scene) != timeline.stack:
        reset_stack(scene, timeline.stack)
    for owner, key in ((settings, "links"), (settings.matte, "matte"), (settings.look, "look")):
        warnings += _restore_described(scene, owner, captured[key])
    regions.arrange(scene, [])
    for described in captured.get("regions", ()):
        warnings += _restore_described(scene, settings.regions.add(), described)
    for path in filter(lambda path: path.startswith(regions.PATH), captured["keys"]):
        restore_keys(scene, path, captured["keys"][path])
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


def _restore_shot(scene: Scene, take: StoredTake) -> list[str]:
    """Correcting guessed depth or the lens makes a new shot, and leaves the take's where it was."""
    stored, captured, shot = scene.wcrafter.shot, take.settings, _shot_of_take(scene, take)
    if not shot:
        return [f"The take's shot, {_shot_name(take)}, is gone or has changed, so the scene keeps its own."]
    is_open = stored.path and shot.folder == paths.resolved(stored.path).resolve()
    if not is_open or not placement.is_built_from(scene, shot) or placement.was_adjusted(scene, shot):
        switch_shot(scene, shot, captured.get("own_camera", stored.own_camera))
    stored.colour_space = captured.get("colour_space", stored.colour_space)
    stored.recognition = captured.get("recognition", stored.recognition)
    for role, matrix in captured["placed"].items():
        if each := getattr(stored, role):
            each.matrix_basis = Matrix(matrix)
    scene.view_layers[0].update()
    placed_at = np.array(take.manifest["shot"]["solver_to_world"])
    if not placement.same_placement(placement.placement_of(scene), placed_at):  # it was adjusted since
        placement.place_shot(scene, placed_at)
    return []


def _shot_of_take(scene: Scene, take: StoredTake) -> Shot | None:
    """Takes of 0.1.0 name it only by an absolute path, and begin their "shot" with format 1's fingerprint."""
    captured, present = take.settings, paths.resolved(scene.wcrafter.shot.path)
    named = (
        [paths.resolved(captured["shot_path"], paths.as_if_in_takes(scene))]
        if "shot_path" in captured
        else []
    )
    for folder in (*named, present.parent / _shot_name(take), present, Path(take.manifest["shot"]["folder"])):
        with suppress(WCrafterError):
            shot = open_shot(folder)
            if placement.is_that_shot(shot, captured.get("shot_content", ""), captured.get("shot", "")[:8]):
                return shot
    return None


def _shot_name(take: StoredTake) -> str:
    return PureWindowsPath(take.manifest["shot"]["folder"]).name  # which takes either kind of slash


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
            described[name] = paths.stored(paths.resolved(value), paths.as_if_in_takes(scene))
    return described


def _restore_described(scene: Scene, owner: Any, described: Mapping[str, Any]) -> list[str]:
    warnings = []
    for name, value in described.items():
        if value and name in _LINKS:
            wanted, value = value, getattr(bpy.data, _LINKS[name]).get(value)
            if not value:
                warnings.append(f"The take used {wanted!r}, which is no longer in this file.")
        elif value and name in _PATHS:
            value = paths.stored(paths.resolved(value, paths.as_if_in_takes(scene)))
        setattr(owner, name, value)
    return warnings
