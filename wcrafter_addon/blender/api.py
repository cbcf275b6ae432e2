"""The scripting API: `from bl_ext.user_default.wcrafter import api`.

Each call does its whole job before it returns, starts a server if it needs one, and raises WCrafterError
with one line that says what is wrong. Paths may start with `//`. `scene` is the current one unless given.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mask, Object, Scene

from ..core import shot as shots
from ..core.base.arrays import Size
from ..core.base.errors import WCrafterError
from ..core.base.frames import parse_frames
from ..core.base.outputs import refuse_footage
from ..core.base.progress import Progress, unreported
from ..core.base.sequences import files_of_footage, mask_files
from ..core.presets import Setting, checked_setting, load_preset, preset_names
from ..core.presets import save_preset as write_preset
from ..core.protocol import DiffusionOptions, ReadingOptions, checked_heading, checked_seed
from ..core.shot import Shot
from ..core.weather.controls import SKY_IMAGE
from ..core.weather.regions import checked_region
from .jobs import render_plans, shot_plans
from .jobs.preview import preview_plan
from .jobs.render_plans import RenderOptions
from .jobs.select_plans import follow_plan
from .scene import compositor, paths, regions, weather
from .scene.baking import Overrides
from .scene.obstacles import mark_obstacles
from .scene.placement import saved_shot
from .scene.restoring import restore_settings
from .scene.takes import find_take

__all__ = [
    "WCrafterError",
    "add_cg",
    "add_region",
    "adjust_shot",
    "apply_preset",
    "build_compositor",
    "import_npz",
    "make_anchors",
    "open_shot",
    "preview",
    "render",
    "render_passes",
    "restore_take",
    "save_preset",
    "select",
    "set_weather",
    "shot_from_scene",
    "solve",
]

PathLike = str | os.PathLike[str]
Pixel = tuple[float, float]


def open_shot(path: PathLike, scene: Scene | None = None) -> Shot:
    """Build the shot's camera, footage, points and particles in the scene, which keeps its weather."""
    return shot_plans.show_shot(_scene(scene), shots.open_shot(_path(path)))


def solve(
    footage: PathLike,
    folder: PathLike | None = None,
    scene: Scene | None = None,
    progress: Progress = unreported,
    **options: Any,
) -> Shot:
    """Solve footage and open it. Options: frames, overwrite, and those of protocol.FootageOptions."""
    plan = shot_plans.solve_plan(_scene(scene), _path(footage), _optional(folder), **options)
    return plan.wait(_scene(scene), progress)


def import_npz(
    file: PathLike,
    footage: PathLike | None = None,
    folder: PathLike | None = None,
    scene: Scene | None = None,
    **options: Any,
) -> Shot:
    """Open a Depth Anything 3 npz, with no server. Options: camera_height, metric."""
    plan = shot_plans.npz_plan(_scene(scene), _path(file), _optional(footage), _optional(folder), **options)
    return plan.wait(_scene(scene))


def shot_from_scene(
    folder: PathLike | None = None,
    over_render: bool = False,
    frames: str | None = None,
    scene: Scene | None = None,
    progress: Progress = unreported,
) -> Shot:
    """Make a shot of the scene's own camera and geometry, over its clip or else over its own render."""
    plan = shot_plans.scene_shot_plan(_scene(scene), False, over_render, _frames(frames), _optional(folder))
    return plan.wait(_scene(scene), progress)


def adjust_shot(scene: Scene | None = None, **measures: Any) -> None:
    """Correct the shot by camera_height, horizon (left, right), up (x, y, z) or focal_mm."""
    if plan := shot_plans.correction_plan(_scene(scene), **measures):
        plan.wait(_scene(scene))


def apply_preset(preset: PathLike, keep_animation: bool = True, scene: Scene | None = None) -> list[str]:
    """By name or file. Returns the controls that kept their animation."""
    return weather.apply_preset(_scene(scene), load_preset(_preset(preset)), keep_animation)


def save_preset(file: PathLike, scene: Scene | None = None) -> None:
    refuse_footage([_path(file)], _footage_files(_scene(scene)))
    write_preset(weather.preset_of(_scene(scene)), _path(file))


def add_region(mask: PathLike | Mask, scene: Scene | None = None, **settings: Any) -> Any:
    """Its mask is a class, "subject N", images or a Blender mask. The settings are a preset's region's."""
    is_blenders = isinstance(mask, Mask)
    table = {"mask": "person" if is_blenders else str(mask), **settings}
    region = checked_region(table, lambda path: str(_path(path)))
    if region.is_drawn and not Path(region.mask).suffix:  # it may be a misspelt class
        mask_files(Path(region.mask))
    item = regions.add_region(_scene(scene), region)
    if isinstance(mask, Mask):
        item.name, item.source, item.mask = mask.name, "MASK", mask
    return item


def select(
    at: Sequence[Pixel] = (),
    off: Sequence[Pixel] = (),
    frame: int | None = None,
    region: Any = None,
    scene: Scene | None = None,
    progress: Progress = unreported,
) -> Any:
    """Follow the thing at these pixels, from the top left, as a new region. Or correct a `region`."""
    scene = _scene(scene)
    (width, height), number = saved_shot(scene).size, scene.frame_current if frame is None else frame
    pixels = {True: np.reshape(at, (-1, 2)).tolist(), False: np.reshape(off, (-1, 2)).tolist()}
    clicks = [(number, (x + 0.5) / width, (y + 0.5) / height, on) for on in pixels for x, y in pixels[on]]
    return follow_plan(scene, region, clicks).wait(scene, progress)


def add_cg(*objects: Object, shapes: bool = False, scene: Scene | None = None) -> None:
    """Put objects and lamps into the takes. As `shapes`, they only lend their shape to the footage."""
    mark_obstacles(_scene(scene), "shapes" if shapes else "cg", objects)


def set_weather(scene: Scene | None = None, **controls: float | Mapping[int, float] | PathLike) -> None:
    """Set controls to values or to keys by frame: `set_weather(severity=0.8, wind_speed={1: 0, 48: 12})`."""
    for name, setting in _checked(controls).items():
        weather.set_control(_scene(scene), name, setting)


def render(
    output: PathLike | None = None,
    *,
    engine: str | None = None,
    frames: str | None = None,
    preset: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    match: PathLike | None = None,
    heading: float | None = None,
    layers: PathLike | None = None,
    overwrite: bool = False,
    in_batch: bool = False,
    scene: Scene | None = None,
    progress: Progress = unreported,
    **options: Any,
) -> dict[str, Any]:
    """Render the next numbered take, or to `output`, and return the manifest. No argument changes the scene.

    `options` are those of protocol.DiffusionOptions, such as models and anchor, and of ReadingOptions.
    A take `in_batch` must match others, so it is refused if recognition is on and cannot run.
    """
    if unknown := set(options) - {*vars(DiffusionOptions()), *vars(ReadingOptions())}:
        raise WCrafterError(f"There is no option named {min(unknown)!r}.")
    options |= {
        name: str(_path(options[name])) for name in ("anchor", "models") if Path(options.get(name, "")).suffix
    }
    overrides = _overrides(preset, settings, seed, match, heading)
    asked = RenderOptions(
        _frames(frames), engine, options, overrides, _optional(output), _optional(layers), overwrite, in_batch
    )
    return dict(render_plans.take_plan(_scene(scene), asked).wait(_scene(scene), progress))


def render_passes(
    directory: PathLike,
    *,
    size: Size | None = None,
    frames: str | None = None,
    preset: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    match: PathLike | None = None,
    heading: float | None = None,
    overwrite: bool = False,
    scene: Scene | None = None,
    progress: Progress = unreported,
) -> list[str]:
    """Write control/, depth/ and particles/ images, and return warnings. Needs no server."""
    options = RenderOptions(
        _frames(frames), overrides=_overrides(preset, settings, seed, match, heading), overwrite=overwrite
    )
    plan = render_plans.passes_plan(_scene(scene), _path(directory), options, size)
    return list(plan.wait(_scene(scene), progress))


def preview(control: bool = False, scene: Scene | None = None) -> Path:
    """A temporary picture of the present frame: on the physical engine, or its control pass."""
    return Path(preview_plan(_scene(scene), "CONTROL" if control else "PREVIEW")[0].wait(_scene(scene)))


def make_anchors(count: int = 1, scene: Scene | None = None, progress: Progress = unreported) -> list[Path]:
    """To approve one, put its path in `scene.wcrafter.look.anchor`."""
    return list(render_plans.anchors_plan(_scene(scene), count).wait(_scene(scene), progress))


def restore_take(number: int | None = None, scene: Scene | None = None) -> list[str]:
    """Give the scene the settings of a take, the selected one unless numbered. Returns warnings."""
    return restore_settings(_scene(scene), find_take(_scene(scene), number))


def build_compositor(number: int | None = None, scene: Scene | None = None) -> None:
    """Stack a take's layers in the scene's compositor, the selected take's unless numbered."""
    compositor.build_compositor(_scene(scene), find_take(_scene(scene), number))


def _scene(scene: Scene | None) -> Scene:
    return scene or bpy.context.scene


def _footage_files(scene: Scene) -> list[Path]:
    with suppress(WCrafterError):
        return files_of_footage(saved_shot(scene).footage)
    return []


def _path(path: PathLike) -> Path:
    return paths.resolved(os.fspath(path))


def _optional(path: PathLike | None) -> Path | None:
    return _path(path) if path else None


def _frames(frames: str | None) -> range | None:
    return None if frames is None else parse_frames(str(frames))


def _preset(preset: PathLike) -> str:
    return str(preset if preset in preset_names() or not _path(preset).exists() else _path(preset))


def _overrides(
    preset: PathLike | None,
    settings: Mapping[str, Any] | None,
    seed: int | None,
    match: PathLike | None,
    heading: float | None,
) -> Overrides:
    checked_seed(seed or 0)
    checked_heading(heading or 0)
    loaded = load_preset(_preset(preset)) if preset else None
    return Overrides(loaded, _checked(settings or {}), seed, _optional(match), heading)


def _checked(settings: Mapping[str, Any]) -> dict[str, Setting]:
    return {
        name: checked_setting(
            name, _path(value) if value and isinstance(value, str) and name == SKY_IMAGE else value
        )
        for name, value in settings.items()
    }
