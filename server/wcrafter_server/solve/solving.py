"""A solve from request to shot."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import frames_within, parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import Shot, new_shot, open_shot
from wcrafter_addon.core.shot.assembly import SENSOR_WIDTH_MM, FootageFacts, assemble
from wcrafter_addon.core.shot.corrections import checked_focal_mm
from wcrafter_addon.core.shot.gravity import checked_height

from ..media import open_footage
from . import HasCuts
from .classical.solver import classical_scene
from .classical.tracks import track
from .clip import spooled
from .da3.checkpoints import unavailable


def solve(request: SolveRequest, progress: Progress) -> Shot:
    if request.camera_height is not None:
        checked_height(request.camera_height)
    focal_mm = None if request.focal_mm is None else checked_focal_mm(request.focal_mm)
    obstacle = None if request.solver == "classical" else unavailable()
    if request.solver == "da3" and obstacle:
        raise WCrafterError(f"{obstacle}.")
    footage = open_footage(Path(request.footage), fps=request.fps, colour_space=request.colour_space)
    frames = frames_within(
        parse_frames(request.frames) if request.frames else None, footage.frames, "footage"
    )
    with (
        new_shot(Path(request.shot), request.overwrite) as writer,
        spooled(footage, frames, writer.folder, progress) as clip,
        TemporaryFile(dir=writer.folder) as spool,
    ):
        tracks = track(clip, progress)
        if tracks.cuts:
            bounds = pairwise([0, *tracks.cuts, len(frames)])
            raise HasCuts(footage.path.name, [frames[start:stop] for start, stop in bounds])
        focal_px = focal_mm and focal_mm / SENSOR_WIDTH_MM * clip.size[0]
        if request.solver == "classical" or obstacle:
            scene = classical_scene(clip, tracks, focal_px, progress)
            scene.report.findings["solver_reason"] = obstacle
        else:
            from .da3.solver import da3_scene

            scene = da3_scene(clip, spool, progress)
            if focal_px:
                scene.report.warnings.append(
                    "Depth Anything 3 finds its own focal length; change it with `wcrafter adjust`."
                )
        source = FootageFacts(footage.size, frames[0], footage.fps, footage.path)
        assemble(writer, scene, source, request.camera_height, progress)
    return open_shot(Path(request.shot))
