"""The ways to a shot: solving footage, importing Depth Anything 3's file, and reading the scene itself."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..core.errors import WCrafterError
from ..core.frame_files import sequence_pattern
from ..core.frames import format_frames
from ..core.home import home
from ..core.managed_server import SERVER
from ..core.progress import Progress
from ..core.protocol import SolveRequest
from ..core.shot import Shot, open_shot
from ..core.take_folders import numbered_folder
from .backdrop import load_clip, look_through_camera
from .jobs import Plan, in_scene
from .own_scene import footage_of, tracked_clip
from .shot_scene import build_scene


def solve_plan(scene: Scene, footage: Path, folder: Path | None = None, **options: Any) -> Plan:
    """`options` are SolveRequest's."""
    footage, project = sequence_pattern(footage), _project_folder(footage.parent)
    options.setdefault("colour_space", scene.wcrafter.shot.colour_space or None)
    scene_fps = scene.render.fps / scene.render.fps_base
    if "#" in footage.name or footage.is_dir():  # frames have no rate of their own
        options["fps"] = options.get("fps") or scene_fps

    def work(progress: Progress) -> Shot:
        with _shot_folder(folder, project, footage) as target:
            SERVER.run(SolveRequest(str(footage), str(target), **options), progress)
        return open_shot(target)

    return Plan(f"Solving {footage.name}", work, show_shot)


def npz_plan(
    scene: Scene, file: Path, footage: Path | None = None, folder: Path | None = None, **options: Any
) -> Plan:
    """Needs no server: Blender itself reads the footage's size and rate. `options` are import_npz's."""
    from ..core.da3_npz import import_npz

    project = _project_folder(file.parent)
    options.setdefault(
        "fps", Fraction(scene.render.fps) / Fraction(scene.render.fps_base).limit_denominator(1001)
    )
    if footage:
        footage = sequence_pattern(footage)
        clip = load_clip(footage, 1)
        options |= {"footage_size": tuple(clip.size), "first_frame": clip.frame_start}
        if clip.source == "MOVIE":
            options["fps"] = Fraction(clip.fps).limit_denominator(1001)
        bpy.data.movieclips.remove(clip)

    def work(progress: Progress) -> Shot:
        progress("Importing", 0)
        with _shot_folder(folder, project, footage or file) as target:
            return import_npz(file, target, footage=footage, **options)

    return Plan(f"Importing {file.name}", work, show_shot)


def scene_shot_plan(
    scene: Scene,
    beside: bool,
    over_render: bool = False,
    frames: range | None = None,
    folder: Path | None = None,
) -> Plan:
    """Over the camera's clip or, if it has none or `over_render` is set, over the scene's own render."""
    if not scene.camera or scene.camera.type != "CAMERA":
        raise WCrafterError(f"The scene {scene.name!r} has no camera.")
    frames = frames or range(scene.frame_start, scene.frame_end + 1)
    if len(
        {
            mark.camera
            for mark in scene.timeline_markers
            if mark.camera and frames[0] < mark.frame <= frames[-1]
        }
        - {scene.camera}
    ):
        raise WCrafterError("Markers cut to another camera within the frame range. A shot has one camera.")
    clip = None if over_render else tracked_clip(scene)
    footage = footage_of(clip, frames) if clip else None
    project, name = (
        _project_folder(footage.parent if footage else None),
        Path(bpy.path.clean_name(scene.name)),
    )
    write_shot = in_scene(scene, "Reading the scene", "write_shot", beside)

    def work(progress: Progress) -> Shot:
        with _shot_folder(folder, project, name) as target, ExitStack() as stack:
            rendered = (
                "" if footage else stack.enter_context(numbered_folder(target.parent, f"{name}_frames"))
            )
            write_shot(progress, frames=format_frames(frames), folder=str(target), rendered=str(rendered))
        return open_shot(target)

    return Plan(
        "Making a shot from the scene", work, lambda scene, shot: show_shot(scene, shot, own_camera=True)
    )


def show_shot(scene: Scene, shot: Shot, own_camera: bool = False) -> Shot:
    build_scene(scene, shot, own_camera)
    look_through_camera(scene)
    return shot


def _project_folder(unsaved: Path | None) -> Path:
    """Where new shots go: beside the .blend or, until that is saved, beside what they are made from."""
    return Path(bpy.data.filepath).parent if bpy.data.filepath else unsaved or home() / "shots"


@contextmanager
def _shot_folder(asked: Path | None, project: Path, source: Path) -> Iterator[Path]:
    if asked:
        yield asked
    else:
        stem = source.stem.replace("#", "").strip("._- ") or source.parent.name
        with numbered_folder(project, f"{stem}_shot") as folder:
            yield folder
