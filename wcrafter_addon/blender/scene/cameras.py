"""A shot's cameras as an animated Blender camera, and a Blender camera as a shot's."""

import numpy as np
from bpy.types import MovieClip, Object, Scene
from mathutils import Matrix

from ...core.base.arrays import Size
from ...core.base.errors import WCrafterError
from ...core.shot import Shot
from ...core.shot.camera import Camera
from .animation import set_keys

_SENSOR_MM = 36
_FLIP = np.array([1.0, -1.0, -1.0])  # between OpenCV's camera axes and Blender's


def animate_camera(scene: Scene, camera: Object, shot: Shot) -> float:
    """Returns the worst error in pixels: none, unless the pixels' shape changes during the shot."""
    width, height = shot.size
    intrinsics = np.array([each.intrinsics for each in shot.cameras])
    (fx, _, cx), (_, fy, cy) = intrinsics.transpose(1, 2, 0)[:2]
    tallness = float(np.median(fx / fy))  # of a pixel; Blender cannot animate it
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = max(1, 1 / tallness), max(1, tallness)
    lens = camera.data
    lens.sensor_fit, lens.sensor_width = "HORIZONTAL", _SENSOR_MM
    lens.passepartout_alpha = 0.95  # points and particles outside the picture only distract
    lens.clip_start, lens.clip_end = 0.05, 10_000
    for name, values in {
        "lens": fx * _SENSOR_MM / width,
        "shift_x": (width / 2 - cx) / width,
        "shift_y": (cy - height / 2) * tallness / width,
    }.items():
        setattr(lens, name, values[0])
        if np.ptp(values):
            set_keys(lens, name, shot.frames, values)

    turns = np.array([Matrix((each.rotation.T * _FLIP).tolist()).to_quaternion() for each in shot.cameras])
    turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1))[:, None]  # the short way
    camera.rotation_mode = "QUATERNION"
    set_keys(camera, "rotation_quaternion", shot.frames, turns)
    set_keys(camera, "location", shot.frames, np.array([each.position for each in shot.cameras]))
    return float(np.abs(fx / fy / tallness - 1).max() * height / 2)


def read_camera(scene: Scene, camera: Object, size: Size, clip: MovieClip | None = None) -> Camera:
    """An evaluated camera as it frames a picture of `size`, with the lens distortion of a tracked clip."""
    lens, (width, height) = camera.data, size
    if lens.type != "PERSP":
        raise WCrafterError(f"The camera {camera.name!r} must be a perspective camera.")
    tallness = scene.render.pixel_aspect_y / scene.render.pixel_aspect_x
    upright = lens.sensor_fit == "VERTICAL" or (lens.sensor_fit == "AUTO" and height * tallness > width)
    fitted_px = height * tallness if upright else width
    fx = lens.lens / (lens.sensor_height if lens.sensor_fit == "VERTICAL" else lens.sensor_width) * fitted_px
    cx, cy = width / 2 - lens.shift_x * fitted_px, height / 2 + lens.shift_y * fitted_px / tallness
    left, _, right = np.linalg.svd(np.array(camera.matrix_world.to_3x3()))
    pose = np.eye(4)
    pose[:3, :3] = (left @ right * _FLIP).T
    pose[:3, 3] = -pose[:3, :3] @ camera.matrix_world.translation[:]
    intrinsics = np.array([[fx, 0, cx], [0, fx / tallness, cy], [0, 0, 1]])
    return Camera(size, intrinsics, pose, _distortion_of(clip))


def describe_lens(clip: MovieClip, camera: Camera) -> None:
    """Lets Blender undistort the footage behind its own, distortion-free camera."""
    (fx, _, cx), (_, _, cy) = camera.intrinsics[:2].tolist()
    lens = clip.tracking.camera
    lens.sensor_width, lens.pixel_aspect = _SENSOR_MM, 1
    lens.focal_length = fx * _SENSOR_MM / camera.size[0]
    lens.principal_point = 2 * cx / camera.size[0] - 1, 1 - 2 * cy / camera.size[1]
    lens.distortion_model = "BROWN"
    k1, k2, p1, p2, k3 = camera.distortion[:5].tolist()
    # Blender's tangential terms are OpenCV's the other way round, and its y points up.
    lens.brown_k1, lens.brown_k2, lens.brown_k3, lens.brown_p1, lens.brown_p2 = k1, k2, k3, p2, -p1


def _distortion_of(clip: MovieClip | None) -> np.ndarray:
    terms = np.zeros(8)
    if not clip:
        return terms
    lens = clip.tracking.camera
    if lens.distortion_model == "POLYNOMIAL":
        terms[[0, 1, 4]] = lens.k1, lens.k2, lens.k3
    elif lens.distortion_model == "BROWN" and not lens.brown_k4:
        terms[:5] = lens.brown_k1, lens.brown_k2, -lens.brown_p2, lens.brown_p1, lens.brown_k3
    elif lens.distortion_model == "BROWN" or any(
        getattr(lens, f"{lens.distortion_model.lower()}_{term}") for term in ("k1", "k2")
    ):
        raise WCrafterError(
            f"The clip {clip.name!r} has a lens model that a shot cannot keep. Solve its camera with the "
            "Polynomial model, or with Brown and no K4."
        )
    return terms
