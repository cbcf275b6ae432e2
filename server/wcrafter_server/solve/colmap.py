"""COLMAP's models as cameras and points."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot.camera import Camera

from .colmap_library import pycolmap
from .lens import rigid

_RADIAL_TANGENTIAL = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")


@dataclass(frozen=True)
class ColmapModel:
    names: list[str]  # of the registered images, in natural order
    cameras: list[Camera]
    points: Array
    middle_view: Array  # for each point, the middle one of the images that see it


@contextmanager
def quiet() -> Iterator[None]:
    """Keeps COLMAP's log off the terminal and the disk."""
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, int(pycolmap.logging.FATAL)
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level


def camera_of(image: pycolmap.Image) -> Camera:
    lens, pose = image.camera, image.cam_from_world()
    if lens.model.name not in _RADIAL_TANGENTIAL:
        raise WCrafterError(
            f"COLMAP's {lens.model.name} lens is not supported. "
            "Run `colmap image_undistorter` and import its model with its images."
        )
    terms = lens.params[lens.extra_params_idxs()]
    return Camera(
        (lens.width, lens.height),
        lens.calibration_matrix(),
        rigid(pose.rotation.matrix(), pose.translation),
        np.pad(terms, (0, 8 - len(terms))),
    )


def read_model(path: Path) -> ColmapModel:
    """Text or binary; `path` is the model's folder, one of its files, or a project with it in sparse/0."""
    start = path.parent if path.stem in ("cameras", "images", "points3D") and path.is_file() else path
    folders = [start / name for name in (".", "0", "sparse", "sparse/0")]
    folder = next(
        (one for one in folders if (one / "cameras.bin").is_file() or (one / "cameras.txt").is_file()), None
    )
    if folder is None:
        raise WCrafterError(f"{path} is neither an .npz nor a COLMAP model (cameras, images and points3D).")
    try:
        with quiet():
            model = pycolmap.Reconstruction(folder)
    except (ValueError, IndexError, RuntimeError, MemoryError) as error:
        cause = " ".join(str(error).split())[:160]
        raise WCrafterError(f"The COLMAP model in {folder} is damaged or incomplete: {cause}") from None
    images = sorted(
        (image for image in model.images.values() if image.has_pose),
        key=lambda image: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), image.name),
    )
    if not images:
        raise WCrafterError(f"The COLMAP model in {folder} has no registered image.")
    row_of = {image.image_id: row for row, image in enumerate(images)}
    points = [model.points3D[point_id] for point_id in sorted(model.points3D)]
    views = [
        sorted(row_of.get(element.image_id, 0) for element in point.track.elements) or [0] for point in points
    ]
    return ColmapModel(
        [image.name for image in images],
        [camera_of(image) for image in images],
        np.array([point.xyz for point in points]).reshape(-1, 3),
        np.array([rows[len(rows) // 2] for rows in views], int),
    )
