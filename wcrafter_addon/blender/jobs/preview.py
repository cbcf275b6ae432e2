"""The present frame in the camera view: on the physical engine, as the control pass, or analysed."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ...core.baked import bake_passes
from ...core.base.arrays import fit_within
from ...core.base.messages import Message
from ...core.base.png import write_png
from ...core.base.progress import Progress
from ...core.client.managed_server import SERVER
from ...core.passes import Passes, simulate_passes
from ...core.passes.analysis import classes_analysis, depth_analysis, mask_analysis
from ...core.protocol import RenderRequest
from ...core.weather.timeline import Obstacles
from ..problems import offer_fix
from ..scene import paths
from ..scene.backdrop import show_picture
from ..scene.baking import match_for
from ..scene.cg import has_solids
from ..scene.live import read_weather
from ..scene.obstacles import obstacle_reader
from ..scene.placement import frame_in
from ..scene.properties import reading_of
from ..scene.regions import regions_of, selected_mask
from ..session import SESSION
from . import Plan, start
from .child import in_scene
from .render_plans import shot_with_footage

PREVIEWING = "Previewing"
PICTURED = ("PREVIEW", "CONTROL", "ANALYSIS", "MASK")  # the views that show one
_ANALYSES = {"classes": classes_analysis, "depth": depth_analysis, "MASK": mask_analysis}
_CONTROL_SIDE = 896  # about what the video model is given


def preview_plan(scene: Scene, view: str = "PREVIEW", beside: bool = False) -> tuple[Plan, object]:
    """The plan, whose result is the picture's file, and a key that is the same while the picture would be."""
    live = read_weather(scene, unkeyed_edits=True)
    shot, reading, is_rendered = live.shot, reading_of(scene), view == "PREVIEW"
    if is_rendered:
        shot_with_footage(scene)
    elif not reading["recognition"]:
        shot = replace(shot, ignores_classes=True)
    frame, regions = frame_in(scene, shot), selected_mask(scene) if view == "MASK" else regions_of(scene)
    with obstacle_reader(scene, shot, regions) as obstacles_at:
        obstacles: Obstacles = obstacles_at(frame)
    timeline = replace(live.timeline, regions=regions, match=match_for(scene) if is_rendered else None)
    analyse, temporary = (
        _ANALYSES.get(scene.wcrafter.analysis if view == "ANALYSIS" else view),
        bpy.app.tempdir,
    )
    contents = {name: part is not None and hash(part.tobytes()) for name, part in vars(obstacles).items()}
    cg_key = None
    if is_rendered and has_solids(scene):
        lighting = contents["lamps"], scene.wcrafter.cg_light, SESSION.shading_edits
        cg_key = shot.identity, frame, contents["cg"], lighting
    key = scene.session_uid, view, analyse, frame, live.key, contents, cg_key, regions, timeline.match
    cg_was_for, earlier_cg = SESSION.rendered_cg
    render_cg = (
        in_scene(scene, "Rendering the CG", "render_cg", beside) if cg_key not in (None, cg_was_for) else None
    )

    # The server keeps the classes that it finds, so only the first preview is long work.
    lacks_classes = reading["recognition"] and is_rendered and not shot.is_recognised
    is_long = lacks_classes and shot.content not in SESSION.recognised

    def work(progress: Progress) -> tuple[Path, Any]:
        file = Path(tempfile.mkdtemp(prefix="wcrafter-preview-", dir=temporary)) / "preview.png"
        picture, rendered = earlier_cg if cg_key else None, file.with_name("cg.npy")
        if render_cg:
            render_cg(progress, frame=frame, file=str(rendered))
            picture = np.load(rendered) if rendered.exists() else None
            SESSION.rendered_cg = cg_key, picture
        with_cg = replace(timeline, obstacles=lambda _: replace(obstacles, cg_picture=picture))
        passes = simulate_passes(shot, with_cg, range(frame, frame + 1))
        if analyse:
            analysis = analyse(passes.frame(frame))
            write_png(file, analysis.picture)
            return file, analysis
        if not is_rendered:
            _draw_control(passes, file)
            return file, None
        bake_passes(passes, file.parent / "passes")
        request = RenderRequest(str(file.parent / "passes"), str(file), "physical", **reading)
        return file, SERVER.run(request, progress)

    def show(scene: Scene, made: tuple[Path, Any]) -> Path:
        file, manifest = made
        if lacks_classes:
            offer_fix(
                [Message.from_json(each) for each in manifest["notices"] if each["code"] == "not_recognised"]
            )
            if manifest["shot"]["recognition"] is not None:
                SESSION.recognised.add(shot.content)
        shown = scene.wcrafter.shot.shown_image
        earlier = paths.resolved(shown.filepath).parent if shown else None
        if scene.wcrafter.view == view and scene.wcrafter.shot.camera:
            show_picture(scene, file)
            SESSION.analysis = made[1] if analyse else None
            if (
                earlier
                and earlier.parent == file.parent.parent
                and earlier.name.startswith("wcrafter-preview-")
            ):
                shutil.rmtree(earlier, ignore_errors=True)
        return file

    plan = Plan(PREVIEWING, work, show, quiet=not (is_long or render_cg), undoable=False)
    return plan, (*key, reading, shot.footage, shot.colour_space)


def refresh_preview(scene: Scene) -> None:
    plan, key = preview_plan(scene, scene.wcrafter.view, beside=True)
    if key != SESSION.previewed:
        SESSION.previewed = key
        if scene.wcrafter.view != "MASK":  # in which a selection shows its progress and its errors
            SESSION.problem, SESSION.panel = None, ""
        start(scene, plan)


def _draw_control(passes: Passes, file: Path) -> None:
    grey = passes.control(passes.frames[0], fit_within(passes.shot.size, _CONTROL_SIDE))
    write_png(file, (grey * 255 + 0.5).astype(np.uint8))
