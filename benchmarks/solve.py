"""The solver's figures: `python -m benchmarks.solve kitti|recut|renders|depth|peer|speed|scaling`.

`recut` is the drives reversed, halted and so on. `peer` is pycolmap's own mapper on the same frames.
`speed` needs `--against DIR`, another release's sources.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from tests.solve import kitti, truth_shots
from tests.solve.colmap_text import write_model
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.shot.assembly import SENSOR_WIDTH_MM
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.gravity import Z_UP
from wcrafter_addon.core.shot.levelling import degrees_between
from wcrafter_addon.core.shot.planes import large_planes
from wcrafter_server.solve import solve_shot
from wcrafter_server.solve.colmap import camera_of, quiet
from wcrafter_server.solve.colmap_library import pycolmap
from wcrafter_server.solve.imports.importing import import_shot

WCRAFTER = [sys.executable, "-c", "from wcrafter_server.cli import main; main()"]


def solved(footage: Path, folder: Path, **options: float) -> Shot:
    return solve_shot(SolveRequest(str(footage), str(folder), solver="classical", overwrite=True, **options))


DRIVES = (("kitti_straight", "l"), ("kitti_bend", "l"), ("kitti_bend", "r"))
RECUTS = {
    "mirrored": range(51),
    "reversed": range(50, -1, -1),
    "half rate": range(0, 51, 2),
    "first half": range(25),
    "halted": [*range(20), *[20] * 15, *range(21, 51)],
}
HEADING = (
    f"{'shot':<28}{'RMS m':>7}{'turn deg':>9}{'length':>8}"
    f"{'gravity: worst':>16}{'least':>7}{'mean':>6}{'largest plane':>15}  warns"
)


def print_row(name: str, shot: Shot, truth: list[Camera], ups: dict[int, np.ndarray]) -> None:
    """Gravity is against the worst frame's true up, and against their mean.

    A road climbs and banks, so no one up can come nearer to all of them than `least`: half their widest gap.
    """
    placed = [shot.cameras[index].rotation.T @ up for index, up in ups.items()]
    true = [truth[index].rotation.T @ up for index, up in ups.items()]
    least = max(degrees_between(one, other) for one in true for other in true) / 2
    path = np.array([camera.position for camera in shot.cameras])
    largest = large_planes(shot.cloud().points, path, -shot.cameras[0].rotation[1], most=1)[0]
    worst, papers = (max(degrees_between(found, up) for up in placed) for found in (Z_UP, largest.normal))
    mean = degrees_between(Z_UP, np.mean(placed, axis=0))
    rms, turn, length = truth_shots.path_errors(shot.cameras, truth)
    warns = "yes" if shot.report.warnings else "no"
    print(
        f"{name:<28}{rms:>7.3f}{turn:>9.2f}{length - 1:>+8.1%}"
        f"{worst:>16.2f}{least:>7.2f}{mean:>6.2f}{papers:>15.1f}  {warns}",
        flush=True,
    )


def drives(shared: Path, work: Path) -> None:
    print(HEADING)
    for name, side in DRIVES:
        shot = solved(shared / "footage" / name / f"image_{side}", work / "shot", camera_height=1.65, fps=10)
        print_row(
            f"{name} {side}", shot, kitti.true_cameras(shared, name, side), kitti.road_normals(shared, name)
        )


def recut(shared: Path, work: Path) -> None:
    print(HEADING)
    for name, (cut, order) in product(("kitti_straight", "kitti_bend"), RECUTS.items()):
        files, folder = sorted((shared / "footage" / name / "image_l").glob("*.png")), work / f"{name} {cut}"
        side = -1 if cut == "mirrored" else 1
        folder.mkdir()
        for number, index in enumerate(order):
            cv2.imwrite(str(folder / f"{number:04d}.png"), cv2.imread(str(files[index]))[:, ::side])
        flip, cameras = np.diag([side, 1, 1, 1]), kitti.true_cameras(shared, name)
        truth = [
            replace(cameras[at], world_to_camera=flip @ cameras[at].world_to_camera @ flip) for at in order
        ]
        normals = kitti.road_normals(shared, name)
        ups = {number: flip[:3, :3] @ normals[at] for number, at in enumerate(order) if at in normals}
        print_row(folder.name, solved(folder, work / "shot", camera_height=1.65, fps=10), truth, ups)


def renders(shared: Path, work: Path) -> None:
    """From geometry alone: their textures are noise, which is of no class."""
    print(HEADING)
    for name in truth_shots.NAMES:
        truth, frames = truth_shots.true_cameras(name), truth_shots.rendered(name, work / name)
        shot = solved(frames, work / "shot", camera_height=truth[0].position[2], recognition=False)
        print_row(name, shot, truth, {index: camera.rotation[:, 2] for index, camera in enumerate(truth)})


def depth(shared: Path, work: Path) -> None:
    footage, cameras, depths = kitti.lidar_sequence(shared)
    files = sorted(footage.glob("*.png"))
    model = write_model(work / "model", [file.name for file in files], cameras)
    errors = kitti.lidar_errors(import_shot(model, work / "lidar", footage, metric=True), depths)
    print("With true cameras, mean error to 60 m:", ", ".join(f"{error:.1%}" for error in errors))
    focal_mm = cameras[0].intrinsics[0, 0] / cameras[0].size[0] * SENSOR_WIDTH_MM
    stills = (solved(file, work / "shot", camera_height=1.65, focal_mm=focal_mm) for file in files)
    print(
        "As stills, median error to 40 m:",
        ", ".join(f"{error:.1%}" for error in map(kitti.median_error, stills, depths)),
    )


def peer(shared: Path, work: Path) -> None:
    """SIFT and the global mapper with their defaults, on every second frame."""
    for name, side in DRIVES:
        folder, database = shared / "footage" / name / f"image_{side}", work / f"{name}-{side}.db"
        names, start = sorted(file.name for file in folder.glob("*.png")), time.process_time()
        with quiet():
            pycolmap.extract_features(database, folder, names[::2], camera_mode=pycolmap.CameraMode.SINGLE)
            pycolmap.match_sequential(database)
            pycolmap.calibrate_view_graph(database)
            model = max(
                pycolmap.global_mapping(database, folder, work).values(), key=lambda one: one.num_reg_images()
            )
        images = sorted(
            (image for image in model.images.values() if image.has_pose), key=lambda image: image.name
        )
        truth = kitti.true_cameras(shared, name, side)
        rms, turn, _ = truth_shots.path_errors(
            list(map(camera_of, images)), [truth[names.index(image.name)] for image in images]
        )
        print(
            f"{name} {side}: {len(images)} frames, {rms:.3f} m, {turn:.2f} degrees,",
            f"{time.process_time() - start:.0f} CPU-s",
            flush=True,
        )


def timed(clip: Path, work: Path, *options: str, sources: Path | None = None) -> str:
    """Of the whole command, from a cold start."""
    path = {"PYTHONPATH": os.pathsep.join(map(str, (sources, sources / "server")))} if sources else {}
    command = [*WCRAFTER, "solve", clip.resolve(), "-o", work / "shot", "--solver", "classical", *options]
    shutil.rmtree(work / "shot", ignore_errors=True)
    start = time.perf_counter()
    child = subprocess.Popen(
        command, cwd=work, env=os.environ | path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.0f} CPU-s, {usage.ru_maxrss / 1e6:.2f} GB"


def speed(shared: Path, work: Path, against: Path) -> None:
    """The first solve leaves the classes in the cache, so the second is the rest of the work."""
    for clip in (shared / f"footage/clips/{name}.mp4" for name in ("avenue", "dog_walker")):
        print(f"{clip.stem}: the other release {timed(clip, work, sources=against.resolve())}")
        print(f"  with recognition {timed(clip, work)}; recognition aside {timed(clip, work)}", flush=True)


def scaling(shared: Path, work: Path) -> None:
    for count in (81, 810):
        print(
            count,
            "frames:",
            timed(shared / "footage/clips/pyramid.mp4", work, "--frames", f"1-{count}", "--no-recognition"),
        )


def main() -> None:
    parts = {
        "kitti": drives,
        "recut": recut,
        "renders": renders,
        "depth": depth,
        "peer": peer,
        "speed": speed,
        "scaling": scaling,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=parts)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.what](arguments.shared, Path(folder), *filter(None, [arguments.against]))


if __name__ == "__main__":
    main()
