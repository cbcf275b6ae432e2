"""Depth Anything 3's depth, held against the footage, with the cameras that the footage's tracks bear out."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Report
from wcrafter_addon.core.shot.assembly import Reconstruction
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.depth_maps import DepthMap, geometries, surface_sample
from wcrafter_addon.core.shot.levelling import find_level

from ..classical.solver import classical_scene
from ..classical.still_tracks import sorted_by_class
from ..classical.tracks import Tracks
from ..clip import Clip
from ..cues import gravity_cues
from ..sky import with_pictures
from .fitting import Probes
from .ground_check import ground_doubt
from .prediction import Prediction, predict, rescaled

MOST_MISMATCH = 0.2  # between its depth and the median triangulated track's
MOST_SLIP = 0.008  # of the picture's longer side
CLEARLY_LESS_SLIP = 0.8
FOCAL_LIMITS = (0.2, 12)  # in the picture's longer sides


def da3_scene(
    clip: Clip, tracks: Tracks, focal_px: float | None, folder: Path, may_fall_back: bool, progress: Progress
) -> Reconstruction:
    """The maps wait in `folder` until the scene is written."""
    classical = classical_scene(clip, tracks, focal_px, progress)
    try:
        prediction = predict(clip, folder, progress)
    except WCrafterError as error:
        if may_fall_back and error.code == "no_cameras_found":
            return _fallen_back(classical, "it found no cameras")
        raise
    progress("Checking Depth Anything 3", 0)
    tracked, own_focal_px = classical, float(np.median([one.intrinsics[0, 0] for one in prediction.cameras]))
    is_a_lens = FOCAL_LIMITS[0] < own_focal_px / max(clip.size) < FOCAL_LIMITS[1]
    if is_a_lens and classical.report.findings["focal"] == "assumed":
        tracked = classical_scene(clip, tracks, own_focal_px, progress)
    has_parallax = tracked.report.depth_source == "measured"
    probes = Probes.of(prediction, sorted_by_class(tracks, clip).still, clip.size)
    fit, unscaled = probes.fitted(tracked.cameras, has_parallax), np.ones(clip.count)
    own_slip, tracked_slip = (
        probes.slip_px(prediction.cameras, unscaled),
        probes.slip_px(tracked.cameras, fit.scales),
    )
    keeps_own = own_slip is None or tracked_slip is None or own_slip < CLEARLY_LESS_SLIP * tracked_slip
    slip = own_slip if keeps_own else tracked_slip

    doubt = "" if has_parallax else ground_doubt(prediction, clip, tracked.cameras, tracked.level.up)
    if fit.mismatch > MOST_MISMATCH:
        doubt = f"its depth differs from the tracks' by {fit.mismatch:.0%}"
    elif slip and slip > MOST_SLIP * max(clip.size):
        doubt = f"its scene slips against the tracks by {slip:.1f} px"
    elif not is_a_lens:
        doubt = f"it takes the focal length for {own_focal_px:.0f} px"
    if doubt and may_fall_back:
        return _fallen_back(classical, doubt)

    findings = prediction.findings | {
        "cameras": "the network's" if keeps_own else "tracked",
        "slip_px": slip and round(slip, 2),
        "network_slip_px": own_slip and round(own_slip, 2),
    }
    warnings: list[str] = [Message.coded("da3_doubted", doubt=doubt)] if doubt else []
    if keeps_own:
        cameras, scales = prediction.cameras, unscaled
        warnings += [Message.coded("own_focal_length")] if focal_px else []
    else:
        unit = float(np.median(fit.scales))  # the network's is kept, since it may be the metre
        cameras, scales = rescaled(tracked.cameras, 1 / unit), fit.scales / unit
        warnings += [each for each in tracked.report.notices if each.code == "path_unsure"]
    scene = _scene(prediction, clip, cameras, scales, Report("da3", "da3", findings, warnings))
    return replace(scene, appearances=classical.appearances)


def _fallen_back(classical: Reconstruction, doubt: str) -> Reconstruction:
    reason = Message.coded("da3_rejected", doubt=doubt)
    classical.report.findings["solver_reason"] = str(reason)
    classical.report.warnings.insert(0, reason)
    return classical


def _scene(
    prediction: Prediction, clip: Clip, cameras: list[Camera], scales: Array, report: Report
) -> Reconstruction:
    def bare_maps() -> Iterator[DepthMap]:
        for index, scale in enumerate(scales.tolist()):
            one = prediction.map_at(index)
            yield replace(one, depth=one.depth * scale)

    maps = with_pictures(bare_maps, clip, find_sky=not prediction.finds_sky)
    points = surface_sample(maps, cameras)
    level = find_level(points, cameras, gravity_cues(clip, cameras))
    return Reconstruction(
        cameras, level, points, geometries(maps, cameras, clip.fps), report, prediction.metric
    )
