"""The scene's list of takes, and what is done with one."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import bpy
from bpy.types import Scene

from ...core.base.digests import stamp
from ...core.base.errors import WCrafterError
from ...core.base.frames import format_frames
from ...core.base.sequences import MOVIE_SUFFIXES, files_of_footage, frame_files
from ...core.take_folders import StoredTake, finish_takes, read_take, take_folders
from . import paths
from .placement import saved_shot


def list_takes(scene: Scene) -> None:
    """Bring the list in line with the folder, where undo, a crash or a headless render has left it behind."""
    takes = scene.wcrafter.takes
    finish_takes(paths.takes_folder(scene))
    folders, footage = take_folders(paths.takes_folder(scene)), _footage(scene)
    known = {take.name: take.summary for take in takes}
    listed = {}
    for folder in folders:
        with suppress(WCrafterError, OSError):
            summary, named = _about(folder, stamp(folder))
            its_footage = paths.resolved(named, paths.as_if_in_takes(scene)).resolve() if named else footage
            # Footage that is gone may be this shot's, moved.
            if its_footage == footage or not footage or not files_of_footage(its_footage):
                listed[folder.name] = summary
    if known != listed:
        takes.clear()
        for name, summary in listed.items():
            item = takes.add()
            item.name, item.summary = name, summary


def _footage(scene: Scene) -> Path | None:
    """None for a shot of the scene itself, which gets new footage each time that it is made."""
    with suppress(WCrafterError):
        return None if scene.wcrafter.shot.own_camera else saved_shot(scene).footage
    return None


def list_anchors(scene: Scene) -> None:
    anchors = scene.wcrafter.anchors
    files = (paths.takes_folder(scene) / "anchors").glob("anchor-*.png")
    names = [f"anchors/{file.name}" for file in sorted(files, key=lambda file: (len(file.name), file.name))]
    if anchors.keys() != names:
        anchors.clear()
        for name in names:
            anchors.add().name = name


def find_take(scene: Scene, number: int | None = None) -> StoredTake:
    """By its number, or else the one that is selected."""
    settings = scene.wcrafter
    if number is None and not 0 <= settings.take_index < len(settings.takes):
        raise WCrafterError("No take is selected. Render one first.")
    name = settings.takes[settings.take_index].name if number is None else f"take_{number:03d}"
    return read_take(paths.takes_folder(scene) / name)


def select_take(scene: Scene, take: StoredTake) -> None:
    list_takes(scene)
    scene.wcrafter.take_index = scene.wcrafter.takes.find(take.folder.name)
    scene.wcrafter.view = "TAKE"


def add_to_sequencer(scene: Scene, take: StoredTake) -> None:
    editor = scene.sequence_editor_create()
    strips = editor.strips if hasattr(editor, "strips") else editor.sequences
    if not strips:
        scene.render.use_sequencer = False  # or F12 would now render the take instead of the scene
    channel = max((strip.channel for strip in strips), default=0) + 1
    if take.output.suffix in MOVIE_SUFFIXES:
        strip = strips.new_movie(take.folder.name, str(take.output), channel, take.frames[0])
        strip.filepath = paths.stored(take.output)
    else:
        first, *rest = frame_files(take.output).values() or [take.output]
        strip = strips.new_image(take.folder.name, str(first), channel, take.frames[0])
        strip.directory = paths.stored(first.parent) + "/"
        for file in rest:
            strip.elements.append(file.name)
    workspace = bpy.context.workspace
    if workspace and not getattr(workspace, "sequencer_scene", scene):
        workspace.sequencer_scene = scene


@lru_cache(maxsize=1024)
def _about(folder: Path, stamp: object) -> tuple[str, str]:
    """Its summary, and its footage as it names that."""
    take = read_take(folder)
    frames = f"frame {take.frames[0]}" if len(take.frames) == 1 else format_frames(take.frames)
    return f"{take.engine}, {frames}", take.settings.get("footage") or ""
