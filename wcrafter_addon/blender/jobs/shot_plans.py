"""The ways to a shot: solving footage, importing Depth Anything 3's file, and reading the scene itself."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ...core.base.errors import WCrafterError
from ...core.base.frames import format_frames
from ...core.base.home import home
from ...core.base.progress import Progress
from ...core.base.sequences import footage_of_chosen, parse_pattern
from ...core.client.managed_server import SERVER
from ...core.protocol import SolveRequest
from ...core.shot import SHOT_FILES, Shot, open_shot
from ...core.shot.corrections import refocus, reground
from ...core.shot.da3_npz import Npz, import_npz, open_npz
from ...core.take_folders import numbered_folder
from ..problems import worded
from ..scene.backdrop import load_clip
from ..scene.corrections import adjust_shot
from ..scene.own_scene import footage_of, rate_of, tracked_clip
from ..scene.placement import shot_of
from ..scene.properties import reading_of
from ..scene.shot_scene import build_scene, current_shot, switch_shot
from ..scene.viewport import look_through_camera
from . import Plan, cancel
from .child import in_scene

_CORRECTING = "Correcting the shot"


def solve_plan(scene: Scene, footage: Path, folder: Path | None = None, **options: Any) -> Plan:
    """`options` are SolveRequest's."""
    footage, project = footage_of_chosen(footage), _project_folder(footage.parent)
    options = reading_of(scene, **options)
    if parse_pattern(footage) or footage.is_dir():  # frames have no rate of their own
        options["fps"] = options.get("fps") or float(rate_of(scene))

    def work(progress: Progress) -> Shot:
        with _shot_folder(folder, project, footage) as target:
            SERVER.run(SolveRequest(str(footage), str(target), **options), progress)
        return open_shot(target)

    return Plan(f"Solving {footage.name}", work, show_shot)


def npz_plan(
    scene: Scene, file: Path, footage: Path | None = None, folder: Path | None = None, **options: Any
) -> Plan:
    """Needs no server: Blender itself reads the footage's size and rate. `options` are import_npz's."""
    project, npz = _project_folder(file.parent), open_npz(file)
    found: dict[str, Any] = {} if npz.own else {"fps": rate_of(scene)}
    if footage:
        footage = footage_of_chosen(footage)
        found |= _measure_footage(footage, npz)

    def work(progress: Progress) -> Shot:
        with _shot_folder(folder, project, footage or file) as target:
            return import_npz(file, target, footage=footage, progress=progress, **(found | options))

    return Plan(f"Importing {file.name}", work, show_shot)


def _measure_footage(footage: Path, npz: Npz) -> dict[str, Any]:
    clip = load_clip(footage, 1)
    (width, height), first, count = clip.size, clip.frame_start, clip.frame_duration
    rate = {"fps": Fraction(clip.fps).limit_denominator(1001)} if clip.source == "MOVIE" else {}
    bpy.data.movieclips.remove(clip)
    if npz.own:  # an export of ours, which knows its own frames
        return {}
    if count != len(npz.cameras):
        raise npz.sampled_from(footage, str(count))
    shape = math.log(npz.cameras[0].size[0] / npz.cameras[0].size[1])
    # Blender before 4.4 ignores a movie's rotation tag.
    size = min((width, height), (height, width), key=lambda size: abs(math.log(size[0] / size[1]) - shape))
    return {"footage_size": size, "first_frame": first, **rate}


def correction_plan(scene: Scene, focal_mm: float | None = None, **measures: Any) -> Plan | None:
    """Apply `adjust_shot`'s measures now. A plan follows where the depth must change too, as a new shot."""
    opened = open_shot(current_shot(scene).folder)
    adjust_shot(scene, **measures)
    shot = shot_of(scene)
    tilt = (shot.solver_to_world / shot.metres_per_unit - opened.solver_to_world / opened.metres_per_unit)[
        2, :3
    ]
    relevelled = np.abs(tilt).max() > 1e-4
    if relevelled:
        shot = replace(shot, report=shot.report.without("level_unsure"))
        scene.wcrafter.shot.warnings = "\n".join(map(worded, shot.report.warnings))
    if not focal_mm and not (relevelled and shot.report.depth_source == "guessed"):
        return None
    project, name = _project_folder(shot.folder.parent), Path(re.sub(r"_shot_\d+$", "", shot.folder.name))
    cancel(_CORRECTING)  # an earlier try in the redo panel

    def work(progress: Progress) -> Shot:
        with _shot_folder(None, project, name) as target:
            made = refocus(shot, focal_mm, target, progress) if focal_mm else shot
            guessed = relevelled and made.report.depth_source == "guessed"
            return reground(made, target, progress, overwrite=True) if guessed else made

    def show(scene: Scene, shot: Shot) -> Shot:
        switch_shot(scene, shot)
        look_through_camera(scene)
        return shot

    return Plan(_CORRECTING, work, show)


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
                ""
                if footage
                else stack.enter_context(numbered_folder(target.parent, f"{name}_frames", ["frame.*.png"]))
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
        stem = re.sub(r"#|%\d*d", "", source.stem).strip("._- ") or source.parent.name
        with numbered_folder(project, f"{stem}_shot", SHOT_FILES) as folder:
            yield folder
