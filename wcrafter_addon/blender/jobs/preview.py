"""The present frame in the camera view, on the physical engine or as the control pass."""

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
from ...core.protocol import RenderRequest
from ...core.weather.timeline import Obstacles
from ..problems import offer_fix
from ..scene import paths
from ..scene.backdrop import show_picture
from ..scene.live import read_weather
from ..scene.obstacles import obstacle_reader
from ..scene.placement import frame_in
from ..scene.properties import reading_of
from ..scene.regions import regions_of
from ..session import SESSION
from . import Plan, start
from .render_plans import shot_with_footage

PREVIEWING = "Previewing"
_CONTROL_SIDE = 896  # about what the video model is given


def preview_plan(scene: Scene, control: bool = False) -> tuple[Plan, object]:
    """The plan, whose result is the picture's file, and a key that is the same while the picture would be."""
    live = read_weather(scene, unkeyed_edits=True)
    shot, reading = live.shot, reading_of(scene)
    if not control:
        shot_with_footage(scene)
    frame, regions = frame_in(scene, shot), regions_of(scene)
    with obstacle_reader(scene, shot, regions) as obstacles_at:
        obstacles: Obstacles = obstacles_at(frame)
    timeline, temporary = (
        replace(live.timeline, regions=regions, obstacles=lambda _: obstacles),
        bpy.app.tempdir,
    )

    # The server keeps the classes that it finds, so only the first preview is long work.
    lacks_classes = reading["recognition"] and not (control or shot.is_recognised)
    is_long = lacks_classes and shot.content not in SESSION.recognised

    def work(progress: Progress) -> tuple[Path, dict[str, Any]]:
        passes = simulate_passes(shot, timeline, range(frame, frame + 1))
        file = Path(tempfile.mkdtemp(prefix="wcrafter-preview-", dir=temporary)) / "preview.png"
        if control:
            _draw_control(passes, file)
            return file, {}
        bake_passes(passes, file.parent / "passes")
        request = RenderRequest(str(file.parent / "passes"), str(file), "physical", **reading)
        return file, SERVER.run(request, progress)

    def show(scene: Scene, made: tuple[Path, dict[str, Any]]) -> Path:
        file, manifest = made
        if lacks_classes:
            offer_fix(
                [Message.from_json(each) for each in manifest["notices"] if each["code"] == "not_recognised"]
            )
            if manifest["shot"]["recognition"] is not None:
                SESSION.recognised.add(shot.content)
        shown = scene.wcrafter.shot.shown_image
        earlier = paths.resolved(shown.filepath).parent if shown else None
        if scene.wcrafter.view == ("CONTROL" if control else "PREVIEW") and scene.wcrafter.shot.camera:
            show_picture(scene, file)
            if (
                earlier
                and earlier.parent == file.parent.parent
                and earlier.name.startswith("wcrafter-preview-")
            ):
                shutil.rmtree(earlier, ignore_errors=True)
        return file

    in_the_way = [part is not None and hash(part.tobytes()) for part in vars(obstacles).values()]
    key = (
        scene.session_uid,
        control,
        frame,
        live.key,
        in_the_way,
        regions,
        reading,
        shot.footage,
        shot.colour_space,
    )
    return Plan(PREVIEWING, work, show, quiet=not is_long, undoable=False), key


def refresh_preview(scene: Scene) -> None:
    plan, key = preview_plan(scene, control=scene.wcrafter.view == "CONTROL")
    if key != SESSION.previewed:
        SESSION.previewed, SESSION.problem, SESSION.panel = key, None, ""
        start(scene, plan)


def _draw_control(passes: Passes, file: Path) -> None:
    grey = passes.control(passes.frames[0], fit_within(passes.shot.size, _CONTROL_SIDE))
    write_png(file, (grey * 255 + 0.5).astype(np.uint8))
