"""The files that the released manual's examples speak of, as small as those examples allow."""

import subprocess

import numpy as np

from tests.media.clips import save_movie
from tests.solve.colmap_text import write_model
from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_server.media import write_image
from wcrafter_server.media.exr import write_exr

SIZE = (64, 48)
BOXES = [((-4, 9, 0), (-2, 11, 3))]


def _picture(camera):
    return paint(camera, trace_depth(camera, BOXES))


def movie(path, count, size=SIZE):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_movie(path, [_picture(camera_at(size=size))] * count)


def frames(pattern, numbers):
    for number in numbers:
        write_image(
            pattern.with_name(pattern.name.replace("####", f"{number:04d}")), _picture(camera_at(size=SIZE))
        )


def shot(folder, numbers=range(1, 6)):
    footage = folder.with_name(f"{folder.stem}-frames") / "####.png"
    frames(footage, numbers)
    return make_shot(
        folder, [camera_at(size=SIZE)] * len(numbers), BOXES, footage=footage, first_frame=numbers[0]
    )


def blend(blender, path, script):
    path.parent.mkdir(exist_ok=True)
    script = f"import bpy\n{script}\nbpy.ops.wm.save_as_mainfile(filepath={str(path)!r})"
    subprocess.run([blender, "-b", "--python-exit-code", "1", "--python-expr", script], check=True)


def blend_with_shot(blender, path, numbers):
    folder = shot(path.with_suffix(".opened"), numbers).folder
    end = f"bpy.context.scene.frame_end = {numbers[1]}"
    blend(blender, path, f"bpy.ops.wcrafter.open_shot(filepath={str(folder)!r})\n{end}")


def reconstructions(folder):
    """Of one walk: clip.mp4 with Depth Anything 3's results.npz, and a COLMAP project with depth maps."""
    cameras = [camera_at((0.3 * index, 0.2 * index, 1.6), pitch=-10, size=(160, 90)) for index in range(4)]
    depths = np.array([trace_depth(camera, BOXES) for camera in cameras])
    save_movie(folder / "clip.mp4", [_picture(camera) for camera in cameras])
    np.savez(
        folder / "results.npz",
        depth=depths.clip(0, 300),
        intrinsics=[camera.intrinsics for camera in cameras],
        extrinsics=[camera.world_to_camera[:3] for camera in cameras],
    )
    for number, (camera, depth) in enumerate(zip(cameras, depths, strict=True), 1):
        write_image(folder / f"project/images/{number:04d}.png", _picture(camera))
        write_exr(folder / f"depth/{number:04d}.exr", {"depth": depth}, {})
    points = cameras[0].unproject(depths[0].clip(0, 300))[depths[0] < 30][::20]
    (folder / "project/sparse").mkdir()
    write_model(folder / "project/sparse/0", [f"{number:04d}.png" for number in range(1, 5)], cameras, points)
