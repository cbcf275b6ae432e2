"""From a scene to pictures: takes, anchors and pass images."""

import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ...core.base.arrays import Size
from ...core.base.errors import WCrafterError
from ...core.base.frames import format_frames
from ...core.base.messages import Message
from ...core.base.progress import Progress
from ...core.base.sequences import MOVIE_SUFFIXES, frame_files
from ...core.client.managed_server import SERVER
from ...core.protocol import AnchorRequest, DiffusionOptions, ReadingOptions, RenderRequest, picked
from ...core.shot import Shot
from ...core.take_folders import (
    LAYERS,
    TAKE_FILES,
    StoredTake,
    begin_take,
    finish_take,
    numbered_folder,
    passes_to_reuse,
)
from ..online import network_choices, require_online_for
from ..problems import offer_fix, worded
from ..scene import paths
from ..scene.baking import Overrides, frames_to_render
from ..scene.properties import WCrafterLook, reading_of
from ..scene.restoring import capture_settings
from ..scene.shot_scene import current_shot
from ..scene.takes import list_anchors, select_take
from ..session import SESSION
from . import Plan
from .child import in_scene

RENDERING = "Rendering a take"


@dataclass(frozen=True)
class RenderOptions:
    """What differs from the scene's own settings, for one render."""

    frames: range | None = None
    engine: str | None = None
    given: dict[str, Any] = field(default_factory=dict)  # fields of DiffusionOptions and ReadingOptions
    overrides: Overrides | None = None
    output: Path | None = None  # instead of a numbered take
    layers: Path | None = None
    overwrite: bool = False
    in_batch: bool = False


def take_plan(scene: Scene, options: RenderOptions, beside: bool = False) -> Plan:
    """The plan's result is the take's manifest."""
    shot, output_settings = shot_with_footage(scene), scene.wcrafter.output
    frames = frames_to_render(scene, shot, options.frames)
    engine: Any = options.engine or output_settings.engine
    look = DiffusionOptions() if engine == "physical" else look_of(scene, options.given)
    reading = vars(picked(ReadingOptions, reading_of(scene, **options.given)))
    takes, with_layers = paths.takes_folder(scene), output_settings.layers
    ending = _ending(output_settings.format, shot, frames)
    settings = capture_settings(scene)
    settings["look"] |= {name: value for name, value in options.given.items() if name in settings["look"]}
    bake = in_scene(scene, "Simulating", "bake", beside)

    def render(passes: Path, output: Path, layers: Path | None, progress: Progress) -> dict[str, Any]:
        SERVER.connect(progress)  # before the bake, so that a missing server is known at once
        reuse = str(passes_to_reuse(takes, frames) or "")
        bake(
            progress,
            frames=format_frames(frames),
            folder=str(passes),
            reuse=reuse,
            overrides=options.overrides,
        )
        request = RenderRequest(
            str(passes),
            str(output),
            engine,
            look,
            str(layers) if layers else None,
            options.overwrite,
            options.in_batch,
            **reading,
        )
        return SERVER.run(request, progress)

    def to_output(progress: Progress) -> dict[str, Any]:
        assert options.output
        with tempfile.TemporaryDirectory(prefix="wcrafter-") as folder:
            return render(Path(folder) / "passes", options.output, options.layers, progress)

    def to_take(progress: Progress) -> StoredTake:
        with numbered_folder(takes, "take", TAKE_FILES) as folder:
            name = f"{folder.name}{ending}"
            layers = options.layers or (folder / LAYERS if with_layers else None)
            begin_take(folder, name, settings)
            return finish_take(folder, render(folder / "passes", folder / name, layers, progress))

    def show(scene: Scene, take: StoredTake) -> Any:
        if not bpy.data.filepath:  # or saving would change where the takes are looked for
            scene.wcrafter.output.folder = str(takes)
        select_take(scene, take)
        reason, *notices = map(Message.from_json, (take.manifest["engine_notice"], *take.manifest["notices"]))
        SESSION.notes = [f"Auto took {take.engine}: {worded(reason)}"] if engine == "auto" else []
        SESSION.notes += map(
            worded, offer_fix([each for each in notices if each not in shot.report.warnings])
        )
        return take.manifest

    return Plan(RENDERING, to_output) if options.output else Plan(RENDERING, to_take, show)


def anchors_plan(scene: Scene, count: int, beside: bool = False) -> Plan:
    """The plan's result is the anchors' files."""
    frames = frames_to_render(scene, shot_with_footage(scene))
    look, reading = look_of(scene, {"anchor": ""}), reading_of(scene)
    takes, bake = paths.takes_folder(scene), in_scene(scene, "Simulating", "bake", beside)

    def work(progress: Progress) -> dict[str, Any]:
        SERVER.connect(progress)
        with tempfile.TemporaryDirectory(prefix="wcrafter-") as folder:
            passes, reuse = str(Path(folder) / "passes"), str(passes_to_reuse(takes, frames) or "")
            bake(progress, frames=format_frames(frames), folder=passes, reuse=reuse)
            return SERVER.run(AnchorRequest(passes, str(takes / "anchors"), count, look, **reading), progress)

    def show(scene: Scene, made: dict[str, Any]) -> list[Path]:
        settings, files = scene.wcrafter, [Path(file) for file in made["anchors"]]
        if not bpy.data.filepath:
            settings.output.folder = str(takes)
        settings.written_edit_prompt, settings.written_video_prompt = (
            made["edit_prompt"],
            made["video_prompt"],
        )
        list_anchors(scene)
        settings.anchor_index = settings.anchors.find(f"anchors/{files[0].name}")
        settings.view = "ANCHOR"
        SESSION.notes = list(made["warnings"])
        return files

    return Plan("Making anchors", work, show)


def passes_plan(
    scene: Scene, folder: Path, options: RenderOptions, size: Size | None = None, beside: bool = False
) -> Plan:
    frames = format_frames(frames_to_render(scene, current_shot(scene), options.frames))
    draw = in_scene(scene, "Drawing passes", "draw_passes", beside)
    arguments = {"frames": frames, "folder": str(folder), "size": size, "overwrite": options.overwrite}

    def show(scene: Scene, warnings: list[str]) -> list[str]:
        SESSION.notes = warnings
        return warnings

    return Plan("Rendering passes", partial(draw, overrides=options.overrides, **arguments), show)


def shot_with_footage(scene: Scene) -> Shot:
    shot = current_shot(scene)
    if not shot.footage:
        raise WCrafterError.coded("no_footage", shot=shot.folder)
    return shot


def look_of(scene: Scene, overrides: dict[str, Any]) -> DiffusionOptions:
    chosen = {name: getattr(scene.wcrafter.look, name) for name in WCrafterLook.__annotations__}
    if chosen["anchor"]:
        chosen["anchor"] = str(paths.resolved(chosen["anchor"]))
    if chosen["models"].endswith(".toml"):
        chosen["models"] = str(paths.resolved(chosen["models"]))
    look = picked(
        DiffusionOptions, {**chosen, "models": chosen["models"] or "auto", **network_choices(), **overrides}
    )
    require_online_for(look)
    return look


def _ending(format_name: str, shot: Shot, frames: range) -> str:
    assert shot.footage
    if format_name == "auto":
        first = next(iter(frame_files(shot.footage).values()), shot.footage)
        suffix = first.suffix.lower()
        format_name = (
            suffix[1:] if suffix in (".mov", ".exr") else "mp4" if suffix in MOVIE_SUFFIXES else "png"
        )
    if len(frames) == 1:
        return ".exr" if format_name == "exr" else ".png"
    return f".{format_name}" if f".{format_name}" in MOVIE_SUFFIXES else f".####.{format_name}"
