"""Shots with footage, and ways to look at what Blender made of them. Needs only bpy and numpy."""

import bpy
import numpy as np

from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_addon.core.base.png import write_png

BOXES = [((-4, 9, 0), (-2, 11, 3))]


def write_frame(file, rgb):
    rgba = np.full((*rgb.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = rgb * 255 + 0.5
    write_png(file, rgba)


def filmed_shot(folder, count=8, first_frame=1, size=(160, 90), **options):
    """A walk forwards, in `folder`/shot, with its footage in `folder`/plate."""
    cameras = [camera_at((0, 0.03 * index, 1.6), pitch=-5, size=size) for index in range(count)]
    for index, camera in enumerate(cameras):
        picture = paint(camera, trace_depth(camera, BOXES))
        write_frame(folder / "plate" / f"plate.{first_frame + index:04d}.png", picture)
    footage = folder / "plate" / "plate.####.png"
    return make_shot(folder / "shot", cameras, BOXES, footage=footage, first_frame=first_frame, **options)


def key(data, path, values):
    """Keyframes by frame, made as an artist makes them."""
    owner, _, name = path.rpartition(".")
    for frame, value in values.items():
        setattr(data.path_resolve(owner) if owner else data, name, value)
        data.keyframe_insert(path, frame=frame)


def read_picture(file):
    """RGBA, top row first."""
    image = bpy.data.images.load(str(file))
    image.colorspace_settings.is_data = True
    pixels = np.array(image.pixels[:], np.float32).reshape(image.size[1], image.size[0], 4)[::-1]
    bpy.data.images.remove(image)
    return pixels


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def live(scene, name="position"):
    """An attribute of the particle object."""
    attribute = scene.wcrafter.shot.particles.data.attributes.get(name)
    if not attribute:
        return np.zeros((0, 3))
    return np.array(
        [item.vector if attribute.data_type == "FLOAT_VECTOR" else item.value for item in attribute.data]
    )


def add_plane(location, size, rotation=(0, 0, 0)):
    bpy.ops.mesh.primitive_plane_add(size=size, location=location, rotation=rotation)
    return bpy.context.object


def add_mask(left, right):
    """Covers the picture's whole height between two shares of its width."""
    mask = bpy.data.masks.new("Face")
    spline = mask.layers.new().splines.new()
    spline.points.add(3)
    spline.use_cyclic = True
    for point, corner in zip(spline.points, [(left, -1), (right, -1), (right, 2), (left, 2)], strict=True):
        point.handle_type = "FREE"
        point.co = point.handle_left = point.handle_right = corner
    return mask
