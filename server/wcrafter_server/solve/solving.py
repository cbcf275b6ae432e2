"""A solve from request to shot."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import frames_within, parse_frames
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import Shot, new_shot, open_shot
from wcrafter_addon.core.shot.assembly import SENSOR_WIDTH_MM, assemble

from ..media import open_footage
from ..recognise import settled
from . import HasCuts, check_options, recipe
from .classical.solver import classical_scene
from .classical.tracks import track
from .clip import spooled
from .da3.checkpoints import unavailable
from .da3.solver import da3_scene
from .footage_facts import facts_of, inside_its_bars, orientation_of
from .recognising import with_classes


def solve(request: SolveRequest, progress: Progress, in_cache: bool) -> Shot:
    check_options(request)
    obstacle = None if request.solver == "classical" else unavailable()
    if request.solver == "da3" and obstacle:
        raise WCrafterError(f"{obstacle}.")
    footage = open_footage(Path(request.footage), fps=request.fps, colour_space=request.colour_space)
    frames = frames_within(
        parse_frames(request.frames) if request.frames else None, footage.frames, "footage"
    )
    request, cause = settled(request, progress)
    made_by = recipe(request) | orientation_of(footage)
    footage = inside_its_bars(footage, frames)
    with (
        new_shot(Path(request.shot), request.overwrite, made_by, in_cache=in_cache) as writer,
        spooled(footage, frames, writer.folder, progress) as clip,
        TemporaryDirectory(dir=writer.folder) as work,
    ):
        source = facts_of(footage, frames, progress)
        tracks = track(clip, progress)
        if tracks.cuts:
            bounds = pairwise([0, *tracks.cuts, len(frames)])
            raise HasCuts(footage.path.name, [frames[start:stop] for start, stop in bounds])
        if request.recognition:
            clip = with_classes(clip, footage, frames, writer, progress)
        focal_px = request.focal_mm and request.focal_mm / SENSOR_WIDTH_MM * clip.size[0]
        if request.solver == "classical" or obstacle:
            scene = classical_scene(clip, tracks, focal_px, progress)
            scene.report.findings["solver_reason"] = obstacle
        else:
            scene = da3_scene(clip, tracks, focal_px, Path(work), request.solver == "auto", progress)
        if cause:
            scene.report.warnings.append(Message.coded("not_recognised", cause=cause))
        assemble(writer, scene, source, request.camera_height, progress)
    return open_shot(Path(request.shot))
