"""The solver that needs no depth network: tracks, cameras, gravity, then depth, measured or guessed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Geometry, Report
from wcrafter_addon.core.shot.assembly import Reconstruction
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.layout import floor_nearness, standing_nearness
from wcrafter_addon.core.shot.levelling import NOWHERE, Level, find_level, floor_height, unsure
from wcrafter_addon.core.shot.planes import Plane

from ..clip import Clip
from ..cues import gravity_cues
from ..sky import sky_in
from .checks import checked
from .depth import measured_frames
from .ground import local_grounds, settled, under_first_camera
from .still_tracks import Sorted, sorted_by_class
from .tracks import Tracks
from .travelling import Sparse, solve_travel, sparse_scene
from .tripod import fit_tripod, tripod_cameras

TRIPOD_SHARE = 0.72  # of the picture, explained with no parallax
TRAVEL_SHARE = 0.6  # of the tracks, explained by the solved path
FEWEST_POINTS = 60
GUESSED = (
    "There is no parallax to measure depth from, so it is a guess: flat ground, with everything else "
    "standing where it meets the ground."
)
NO_PATH = "The camera may travel, but no path fits the footage, so it is taken to turn on the spot."


def classical_scene(clip: Clip, tracks: Tracks, focal_px: float | None, progress: Progress) -> Reconstruction:
    progress("Solving the camera", 0)
    kinds = sorted_by_class(tracks, clip)
    return replace(_scene(clip, kinds, focal_px, progress), appearances=kinds.appearances)


def _scene(clip: Clip, kinds: Sorted, focal_px: float | None, progress: Progress) -> Reconstruction:
    tripod = fit_tripod(kinds.for_turning, clip.size, focal_px)
    warnings = []
    findings: dict[str, Any]
    if tripod.explained < TRIPOD_SHARE and kinds.still is kinds.for_turning:
        travel = solve_travel(kinds.still, clip.size, focal_px, progress)
        sparse = travel and sparse_scene(kinds.still, travel.cameras, kinds.on_ground)
        if travel and sparse and travel.explained > TRAVEL_SHARE and len(sparse.points) >= FEWEST_POINTS:
            scene = measured_scene(clip, kinds.still, travel.cameras, sparse, Report("classical", "measured"))
            checks = checked(travel, sparse, scene.level)
            findings = {
                "motion": "travelling",
                "tracking_error_px": round(travel.error_px, 2),
                **checks.findings,
                "focal": _focal_origin(focal_px, travel.focal_measured),
            }
            return replace(scene, report=replace(scene.report, findings=findings, warnings=checks.warnings))
        warnings.append(NO_PATH)
    motion = "still" if clip.count == 1 else "locked off" if tripod.locked else "turning on the spot"
    findings = {"motion": motion, "focal": _focal_origin(focal_px, tripod.focal_measured)}
    cameras = tripod_cameras(kinds.for_turning, clip.size, tripod)
    return guessed_scene(clip, cameras, Report("classical", "guessed", findings, warnings))


def measured_scene(
    clip: Clip, tracks: Tracks, cameras: list[Camera], sparse: Sparse, report: Report
) -> Reconstruction:
    cues = gravity_cues(clip, cameras)
    on_ground = sparse.on_ground
    level = find_level(
        sparse.points, cameras, cues if on_ground is None else replace(cues, is_ground=lambda _: on_ground)
    )
    height = floor_height(level, sparse.points, cameras)
    local = local_grounds(level.ground, sparse, cameras) if level.ground else []
    grounds = [
        settled(one, level.ground, camera)
        for one, camera in zip(local, cameras, strict=False)
        if level.ground
    ]
    if level.ground:
        level = replace(level, ground=under_first_camera(level.ground, cameras, sparse))
    frames = measured_frames(clip, tracks, cameras, sparse, local, grounds, height)
    return Reconstruction(cameras, level, sparse.points, frames, report, grounds=grounds)


def guessed_scene(clip: Clip, cameras: list[Camera], report: Report) -> Reconstruction:
    """With flat ground a unit under the camera."""
    seen = gravity_cues(clip, cameras).seen
    assert seen
    ground = Plane(seen.up, 1 - float(seen.up @ cameras[0].position))
    doubt = "" if seen.is_sure else unsure("Little in the picture shows which way is up.")

    def frames() -> Iterator[tuple[Geometry, Array]]:
        for index, camera in enumerate(cameras):
            depth = 1 / standing_nearness(camera, ground, clip.classes and clip.classes(index))
            if not clip.classes:
                depth[sky_in(clip, index) & (floor_nearness(camera, ground) == 0)] = np.inf
            yield Geometry(depth, np.zeros_like(depth), np.zeros(depth.shape, bool)), clip.picture(index)

    report = replace(report, depth_source="guessed", warnings=[*report.warnings, GUESSED])
    return Reconstruction(cameras, Level(seen.up, ground, seen.cues, doubt), NOWHERE, frames(), report)


def _focal_origin(given: float | None, measured: bool) -> str:
    return "given" if given else "measured" if measured else "assumed"
