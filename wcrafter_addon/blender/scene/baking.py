"""A scene's passes: its shot, its timeline and its obstacles, handed to core."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from bpy.types import Scene

from ...core.baked import bake_passes
from ...core.base.arrays import Size
from ...core.base.errors import WCrafterError
from ...core.base.frames import format_frames, frames_within, parse_frames
from ...core.base.progress import Progress
from ...core.pass_files import write_pass_images
from ...core.passes import Passes, simulate_passes
from ...core.presets import Preset, Setting
from ...core.shot import Shot
from ...core.weather.controls import SKY_IMAGE
from ...core.weather.match import TakeMatch, read_match
from ...core.weather.timeline import DEFAULT_STACK, Timeline
from . import paths
from .cg import left_out
from .obstacles import obstacle_reader
from .placement import shot_of
from .regions import regions_of
from .timeline import animated_controls, sample_timeline


@dataclass(frozen=True)
class Overrides:
    """Weather for one render, which leaves the scene as it is."""

    preset: Preset | None = None  # sets every control but the animated ones that it does not name
    settings: dict[str, Setting] = field(default_factory=dict)
    seed: int | None = None
    match: Path | None = None
    heading: float | None = None


def frames_to_render(scene: Scene, shot: Shot, asked: range | None = None) -> range:
    """Those asked for, or else the scene's, as far as the shot has them."""
    if asked:
        return frames_within(asked, shot.frames, "shot")
    frames = range(max(scene.frame_start, shot.frames[0]), min(scene.frame_end, shot.frames[-1]) + 1)
    if not frames:
        raise WCrafterError(
            f"The scene's frames {scene.frame_start}-{scene.frame_end} miss the shot, which has "
            f"{format_frames(shot.frames)}. Change the frame range."
        )
    return frames


@contextmanager
def scene_passes(
    scene: Scene, frames: range, overrides: Overrides | None = None, with_cg: bool = False
) -> Iterator[Passes]:
    shot, overrides = shot_of(scene), overrides or Overrides()
    timeline = sample_timeline(scene, shot.frames, in_place=True, heading=overrides.heading)
    if preset := overrides.preset:
        aimed = {"wind_direction"} if scene.wcrafter.wind_object else set()
        kept = (animated_controls(scene) | aimed) - set(preset.settings)
        timeline = _taking(timeline, preset.timeline(shot.frames), {*timeline.values, SKY_IMAGE} - kept)
        timeline = timeline if preset.stack == DEFAULT_STACK else replace(timeline, stack=preset.stack)
    timeline = _taking(timeline, Preset(overrides.settings).timeline(shot.frames), set(overrides.settings))
    seed = timeline.seed if overrides.seed is None else overrides.seed
    regions = (preset and preset.regions) or regions_of(scene, shot.frames)
    timeline = replace(timeline, seed=seed, regions=regions, match=match_for(scene, overrides.match))
    with obstacle_reader(scene, shot, regions, frames if with_cg else range(0)) as obstacles:
        yield simulate_passes(shot, replace(timeline, obstacles=obstacles, notes=left_out(scene)), frames)


def match_for(scene: Scene, asked: Path | None = None) -> TakeMatch | None:
    take = asked or (scene.wcrafter.match and paths.resolved(scene.wcrafter.match))
    return read_match(take) if take else None


def _taking(timeline: Timeline, other: Timeline, names: set[str]) -> Timeline:
    """With those controls from the other."""
    values = {name: (other if name in names else timeline).values[name] for name in timeline.values}
    missed = {name: span for name, span in timeline.missed_keys.items() if name not in names}
    sky_image = (other if SKY_IMAGE in names else timeline).sky_image
    return replace(timeline, values=values, missed_keys={**missed, **other.missed_keys}, sky_image=sky_image)


def bake_scene(
    scene: Scene,
    progress: Progress,
    frames: str,
    folder: str,
    reuse: str = "",
    overrides: Overrides | None = None,
) -> None:
    with scene_passes(scene, parse_frames(frames), overrides, with_cg=True) as passes:
        bake_passes(passes, Path(folder), progress, reuse=Path(reuse) if reuse else None)


def draw_scene_passes(
    scene: Scene,
    progress: Progress,
    frames: str,
    folder: str,
    size: Size | None = None,
    overwrite: bool = False,
    overrides: Overrides | None = None,
) -> list[str]:
    """Returns warnings."""
    with scene_passes(scene, parse_frames(frames), overrides) as passes:
        write_pass_images(passes, Path(folder), size and (size[0], size[1]), progress, overwrite)
        return list(passes.timeline.warnings)
