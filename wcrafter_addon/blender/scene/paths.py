"""Paths that a .blend stores: relative to it wherever they can be, so that a project folder can move."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import bpy


def resolved(stored: str, blend: str | None = None) -> Path:
    """`blend` is the file that the path is relative to, if not the open one."""
    start = str(Path(blend).parent) if blend else None
    return Path(os.path.abspath(Path(bpy.path.abspath(stored, start=start)).expanduser()))  # noqa: PTH100


def stored(path: Path, blend: str | None = None) -> str:
    blend = bpy.data.filepath if blend is None else blend
    if blend:
        with suppress(ValueError):  # on another drive
            return "//" + Path(os.path.relpath(path, Path(blend).parent)).as_posix()
    return str(path)


def takes_folder(scene: bpy.types.Scene) -> Path:
    settings = scene.wcrafter
    if settings.output.folder:
        return resolved(settings.output.folder)
    owner = Path(bpy.data.filepath).with_suffix("") if bpy.data.filepath else resolved(settings.shot.path)
    return owner.with_name(f"{owner.name}_takes")


def as_if_in_takes(scene: bpy.types.Scene) -> str:
    """A take names files from the takes folder, so that it moves with the project."""
    return str(takes_folder(scene) / "any")


def rebase(old_blend: str, new_blend: str) -> None:
    """Blender remaps its own paths when a file is saved elsewhere, but not an add-on's."""
    for owner, name in _path_properties():
        text = getattr(owner, name)
        if text and (old_blend or not text.startswith("//")):
            moved = stored(resolved(text, old_blend), new_blend)
            if moved != text:
                setattr(owner, name, moved)
    if not bpy.data.filepath:  # nor does it make any relative at the first save from a script
        for media in _media():
            media.filepath = stored(resolved(media.filepath, old_blend), new_blend)


def _path_properties() -> Iterator[tuple[bpy.types.PropertyGroup, str]]:
    for scene in bpy.data.scenes:
        if not scene.library:
            settings = scene.wcrafter
            yield from ((settings.shot, "path"), (settings.output, "folder"), (settings, "sky_image"))
            yield from ((settings.matte, "images"), (settings.look, "anchor"), (settings, "match"))
            yield from ((region, "images") for region in settings.regions)


def _media() -> set[bpy.types.ID]:
    shots = (scene.wcrafter.shot for scene in bpy.data.scenes)
    return {media for shot in shots for media in (shot.footage, shot.shown_image) if media}
