"""The solver's accuracy and speed: `python -m benchmarks.solve [--shared DIR] [--clips DIR] [--scaling]`.

Beside each gravity error stands the paper's method, the largest plane, on the same shot's cloud.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from tests.solve import kitti, truth_shots
from tests.solve.colmap_text import write_model
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.shot.gravity import horizon_rows
from wcrafter_addon.core.shot.levelling import degrees_between
from wcrafter_addon.core.shot.planes import large_planes
from wcrafter_server.media import open_footage, write_image
from wcrafter_server.solve import HasCuts, solve_shot
from wcrafter_server.solve.imports.importing import import_shot

WCRAFTER = [sys.executable, "-c", "from wcrafter_server.cli import main; main()"]


def solved(footage: Path, folder: Path, **options: float) -> Shot:
    return solve_shot(SolveRequest(str(footage), str(folder), solver="classical", overwrite=True, **options))


def accuracy(shared: Path, work: Path) -> None:
    print(
        f"{'shot':<15}{'RMS m':>7}{'turn deg':>9}{'length':>8}{'gravity deg':>12}{'largest plane':>14}  warns"
    )
    for name in ("kitti_straight", *truth_shots.NAMES):
        if name == "kitti_straight":
            truth, ups = kitti.true_cameras(shared), kitti.road_normals(shared)
            shot = solved(shared / "footage/kitti_straight/image_l", work / "shot", camera_height=1.65)
        else:
            truth = truth_shots.true_cameras(name)
            ups = {index: camera.rotation[:, 2] for index, camera in enumerate(truth)}
            frames = truth_shots.rendered(name, work / name)
            shot = solved(frames, work / "shot", camera_height=truth[0].position[2])
        path = np.array([camera.position for camera in shot.cameras])
        largest = large_planes(shot.cloud().points, path, -shot.cameras[0].rotation[1], most=1)[0]
        ours, papers = (
            max(degrees_between(shot.cameras[index].rotation @ up, true) for index, true in ups.items())
            for up in ((0, 0, 1), largest.normal)
        )
        rms, turn, length = truth_shots.path_errors(shot.cameras, truth)
        warns = "yes" if shot.report.warnings else "no"
        print(f"{name:<15}{rms:>7.3f}{turn:>9.2f}{length - 1:>+8.1%}{ours:>12.2f}{papers:>14.1f}  {warns}")
    footage, cameras, depths = kitti.lidar_sequence(shared)
    model = write_model(work / "model", sorted(file.name for file in footage.glob("*.png")), cameras)
    errors = kitti.lidar_errors(import_shot(model, work / "lidar", footage, metric=True), depths)
    print("kitti_lidar, mean depth error to 60 m by frame:", ", ".join(f"{error:.1%}" for error in errors))


def speed(clip: Path, count: int, work: Path) -> None:
    """Of the whole command, from a cold start."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    options = ["--solver", "classical", "--frames", f"1-{count}", "--overwrite"]
    subprocess.run([*WCRAFTER, "solve", clip, "-o", work / "shot", *options], check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{clip.name}, {count} frames: {wall:.1f} s, {cpu:.0f} CPU-s, peak {after.ru_maxrss / 1e6:.2f} GB")


def survey(shared: Path, work: Path, sheets: Path) -> None:
    """Solves every clip with the defaults, and draws its depth, movers and horizon."""
    for clip in sorted((shared / "footage/clips").glob("*.mp4")):
        try:
            shot = solved(clip, work / "shot")
        except HasCuts as refusal:
            print(refusal)
            continue
        shown = ("motion", "pitch_degrees", "roll_degrees", "gravity_from", "gravity_sureness")
        print(clip.name, shot.report.depth_source, *(shot.report.findings[name] for name in shown), sep=" | ")
        write_image(sheets / f"{clip.stem}.png", sheet(shot, clip))


def sheet(shot: Shot, clip: Path) -> np.ndarray:
    frames, columns = np.linspace(shot.frames[0], shot.frames[-1], 4).astype(int).tolist(), []
    first = shot.geometry(frames[0])
    near, far = np.log(np.percentile(first.depth[~first.sky], [0.5, 98]))
    for frame, picture in zip(frames, open_footage(clip).previews(first.size, frames), strict=True):
        geometry = shot.geometry(frame)
        levels = 255 * np.clip((np.log(geometry.depth) - near) / (far - near), 0, 1)
        depth = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_TURBO)
        depth[geometry.sky], picture[geometry.moving, 0] = 255, 255
        left, right = (
            np.clip(horizon_rows(shot.camera(frame).resized(first.size)), -1e4, 1e4).astype(int).tolist()
        )
        columns.append(
            np.vstack([cv2.line(picture, (0, left), (first.size[0], right), (255, 255, 0)), depth])
        )
    return np.hstack(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument(
        "--clips", type=Path, help="solve every clip, and draw its depth in this folder (minutes)"
    )
    parser.add_argument("--scaling", action="store_true", help="time 81 frames against 810 (minutes)")
    arguments = parser.parse_args()
    clips = arguments.shared / "footage/clips"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if arguments.scaling:
            for count in (81, 810):
                speed(clips / "pyramid.mp4", count, work)
        elif arguments.clips:
            survey(arguments.shared, work, arguments.clips)
        else:
            speed(clips / "highway.mp4", 81, work)
            accuracy(arguments.shared, work)


if __name__ == "__main__":
    main()
