"""The solver that needs no download: tracks, cameras, gravity, then depth, measured or guessed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Geometry, Report
from wcrafter_addon.core.shot.assembly import Reconstruction
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import Level, find_level, floor_height
from wcrafter_addon.core.shot.planes import Plane

from ..clip import Clip
from ..cues import gravity_cues
from .depth import carried_layers, compose
from .ground import local_grounds, points_near, settled
from .guess import guess, guessed_level
from .stereo import measure
from .tracks import Tracks
from .travelling import Sparse, solve_travel, sparse_scene
from .tripod import fit_tripod, tripod_cameras
from .views import DepthLayers, View

TRIPOD_SHARE = 0.72  # of the picture, explained with no parallax
TRAVEL_SHARE = 0.6  # of the tracks, explained by the solved path
FEWEST_POINTS = 60
FARTHEST_CAMERA_HEIGHTS = 1000.0
GUESSED = (
    "There is no parallax to measure depth from, so it is a guess: flat ground, a far wall, and moving "
    "things stood on the ground. Depth Anything 3 finds real depth in such footage."
)


def classical_scene(clip: Clip, tracks: Tracks, focal_px: float | None, progress: Progress) -> Reconstruction:
    progress("Solving the camera", 0)
    tripod = fit_tripod(tracks, clip.size, focal_px)
    warnings = []
    findings: dict[str, Any]
    if tripod.explained < TRIPOD_SHARE:
        travel = solve_travel(tracks, clip.size, focal_px, progress)
        sparse = travel and sparse_scene(tracks, travel.cameras)
        if travel and sparse and travel.explained > TRAVEL_SHARE and len(sparse.points) >= FEWEST_POINTS:
            findings = {
                "motion": "travelling",
                "tracking_error_px": round(travel.error_px, 2),
                "focal": _focal_origin(focal_px, travel.focal_measured),
            }
            return measured_scene(
                clip, tracks, travel.cameras, sparse, Report("classical", "measured", findings)
            )
        warnings.append(
            "The camera may travel, but no path fits the footage, so it is taken to turn on the spot."
        )
    motion = "still" if clip.count == 1 else "locked off" if tripod.locked else "turning on the spot"
    findings = {"motion": motion, "focal": _focal_origin(focal_px, tripod.focal_measured)}
    cameras = tripod_cameras(tracks, clip.size, tripod)
    return guessed_scene(clip, tracks, cameras, Report("classical", "guessed", findings, warnings))


def measured_scene(
    clip: Clip, tracks: Tracks, cameras: list[Camera], sparse: Sparse, report: Report
) -> Reconstruction:
    level = find_level(sparse.points, cameras, *gravity_cues(clip, cameras))
    whole = level.ground
    grounds = local_grounds(whole, sparse, cameras) if whole else []

    def layers_of(view: View, view_at: Callable[[int], View]) -> DepthLayers:
        return measure(
            view,
            view_at,
            cameras,
            tracks,
            grounds[view.index] if whole else None,
            points_near(sparse, view.index),
        )

    def ground_of(view: View) -> Plane | None:
        return settled(grounds[view.index], whole, view.camera) if whole else None

    height = floor_height(level, sparse.points, cameras)
    frames = _frames(clip, tracks, cameras, level, height, layers_of, ground_of)
    return Reconstruction(cameras, level, sparse.points, frames, report)


def guessed_scene(clip: Clip, tracks: Tracks, cameras: list[Camera], report: Report) -> Reconstruction:
    level = guessed_level(cameras, *gravity_cues(clip, cameras))
    ground = level.ground
    assert ground

    def layers_of(view: View, view_at: Callable[[int], View]) -> DepthLayers:
        return guess(view, view_at, clip.count, clip.fps, ground)

    frames = _frames(clip, tracks, cameras, level, 1.0, layers_of, lambda view: ground)
    report = replace(report, depth_source="guessed", warnings=[*report.warnings, GUESSED])
    return Reconstruction(cameras, level, np.empty((0, 3)), frames, report)


def _frames(
    clip: Clip,
    tracks: Tracks,
    cameras: list[Camera],
    level: Level,
    height: float,
    layers_of: Callable[[View, Callable[[int], View]], DepthLayers],
    ground_of: Callable[[View], Plane | None],
) -> Iterator[tuple[Geometry, Array]]:
    def view_at(index: int) -> View:
        return View(
            index, clip.picture(index), cameras[index], level.ground.normal if level.ground else level.up
        )

    keys = tracks.spaced(max(clip.size) / 12, max(2, round(clip.fps / 4)), kept=0.4)
    for view, layers in carried_layers(keys, view_at, lambda view: layers_of(view, view_at)):
        floor = view.nearness_of(ground_of(view))
        yield compose(view, layers, floor, FARTHEST_CAMERA_HEIGHTS * height), view.picture


def _focal_origin(given: float | None, measured: bool) -> str:
    return "given" if given else "measured" if measured else "assumed"
