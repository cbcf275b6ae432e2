"""COLMAP's models as cameras and points."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pycolmap

from wcrafter_addon.core.camera import Camera
from wcrafter_addon.core.errors import WCrafterError

from .lens import rigid

_RADIAL_TANGENTIAL = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")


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
