"""Setting a scene's weather: from a preset, and into one."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from bpy.types import Scene

from ...core.presets import Preset, Setting, sample
from ...core.weather.controls import CONTROLS, SKY_IMAGE
from ...core.weather.timeline import DEFAULT_STACK
from . import paths
from .animation import as_setting, remove_curve, set_keys
from .placement import check_format
from .properties import FORMAT_VERSION
from .regions import refuse_blender_masks, regions_of, set_regions
from .timeline import animated_controls, sample_timeline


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
    if isinstance(setting, str):
        scene.wcrafter.sky_image = setting and paths.stored(Path(setting))
        return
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
    set_control(scene, SKY_IMAGE, preset.sky_image)
    if preset.regions:  # or choosing another weather would lose the artist's corrections
        set_regions(scene, preset.regions)
    if preset.stack != DEFAULT_STACK or not keep_animation:
        reset_stack(scene, preset.stack)
    return sorted(kept)


def preset_of(scene: Scene) -> Preset:
    """However a control is animated, the preset gets keys that give the same values."""
    timeline = sample_timeline(scene, frames_of(scene))
    settings = {name: as_setting(timeline.frames, values) for name, values in timeline.values.items()}
    regions = regions_of(scene, timeline.frames)
    refuse_blender_masks(regions)
    return Preset(
        settings | {SKY_IMAGE: timeline.sky_image},
        timeline.stack,
        f"Saved from the scene {scene.name}",
        regions,
    )


def frames_of(scene: Scene) -> range:
    shot = scene.wcrafter.shot
    first, last = (shot.first_frame, shot.last_frame) if shot.path else (scene.frame_start, scene.frame_end)
    return range(first, last + 1)
