"""Small pieces of camera geometry that the solvers share."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot.assembly import SENSOR_WIDTH_MM
from wcrafter_addon.core.shot.camera import Camera

USUAL_FOCAL_MM = 30.0  # over the picture's longer side


def usual_focal_px(size: Size) -> float:
    return max(size) * USUAL_FOCAL_MM / SENSOR_WIDTH_MM


def centred_camera(size: Size, focal_px: float, pose: Array | None = None) -> Camera:
    intrinsics = np.array([[focal_px, 0, size[0] / 2], [0, focal_px, size[1] / 2], [0, 0, 1]])
    return Camera(size, intrinsics, np.eye(4) if pose is None else pose)


def refuse_other_shape(size: Size, what: str, wanted: Size, slack_px: float) -> None:
    """A reconstruction may be of smaller pictures, but not of cropped or turned ones."""
    if abs(np.log(size[0] / size[1] * wanted[1] / wanted[0])) > 0.02 + slack_px / min(size):
        raise WCrafterError(
            f"{what} is {size[0]}x{size[1]}, which is not the shape of {wanted[0]}x{wanted[1]}."
        )


def rigid(rotation: Array, translation: Array | float = 0.0) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def posed(rotation: Array, position: Array) -> Array:
    return rigid(rotation, -rotation @ position)


def blended(start: Camera, end: Camera, share: float) -> Camera:
    """The camera a `share` of the way from one to another, or beyond."""
    turn = Rotation.from_matrix(end.rotation @ start.rotation.T) ** share
    pose = posed(turn.as_matrix() @ start.rotation, start.position + share * (end.position - start.position))
    intrinsics = start.intrinsics + share * (end.intrinsics - start.intrinsics)
    return replace(start, intrinsics=intrinsics, world_to_camera=pose)


def relative_pose(source: Camera, target: Camera) -> tuple[Array, Array]:
    """The rotation and translation from one camera's axes to another's."""
    rotation = target.rotation @ source.rotation.T
    return rotation, target.to_camera(source.position)


def triangulate(source: Camera, target: Camera, pixels: Array, seen: Array) -> tuple[Array, Array, Array]:
    """For pixels (..., 2) of `source` seen in `target`: their inverse depth, the pixels that a unit of
    inverse depth moves them by, and how many pixels they lie off their epipolar line."""
    rotation, shift = (part.astype(pixels.dtype) for part in relative_pose(source, target))
    turned, observed = source.rays(pixels) @ rotation.T, target.rays(seen)[..., :2]
    along = shift[:2] - observed * shift[2]
    gap = observed * turned[..., 2:] - turned[..., :2]
    length = np.hypot(along[..., 0], along[..., 1]) + 1e-12
    inverse_depth = (along[..., 0] * gap[..., 0] + along[..., 1] * gap[..., 1]) / length**2
    across = np.abs(along[..., 0] * gap[..., 1] - along[..., 1] * gap[..., 0]) / length
    focal = float(target.intrinsics[0, 0])
    return inverse_depth, focal * length, focal * across
