"""Depth maps from files, brought to the units of the cameras that they go with."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, resize_nearest
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot.assembly import FootageFacts
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.depth_maps import DepthMap, DepthMaps

from ...media import open_footage
from ..classical.ground import points_near
from ..classical.travelling import Sparse
from ..lens import refuse_other_shape

LONGEST_SIDE_PX = 1280
FEWEST_MATCHES = 20
RENDERED_SKY = 6e4  # renderers write the largest half float, or more, where a ray hits nothing


def depth_maps(
    path: Path, frames: range, cameras: list[Camera], sparse: Sparse, source: FootageFacts
) -> tuple[DepthMaps, dict[str, Any]]:
    """z-depth in any unit, with 0 or infinity for sky. The scale is fitted to the sparse points."""
    sequence = open_footage(path)
    if len(sequence.frames) == len(frames):
        frames = sequence.frames
    elif frames[0] not in sequence.frames or frames[-1] not in sequence.frames:
        raise WCrafterError(
            f"{path} has {len(sequence.frames)} depth maps, but the model spans {len(frames)} frames."
        )
    frame_size = source.bars.frame_size(source.size)
    refuse_other_shape(sequence.size, str(path), frame_size, slack_px=14)

    def stored() -> Iterator[Array]:
        for frame in sequence.read(frames):
            values = resize_nearest(frame.pixels[..., 0], fit_within(sequence.size, LONGEST_SIDE_PX))
            yield source.bars.crop_map(np.where(values < RENDERED_SKY, values, 0), frame_size)

    pairs = [
        _at_points(values, camera, points_near(sparse, index))
        for index, (values, camera) in enumerate(zip(stored(), cameras, strict=True))
    ]
    usable = [pair for pair in pairs if len(pair) >= FEWEST_MATCHES]
    if usable and np.median([np.corrcoef(np.log(pair).T)[0, 1] for pair in usable]) < -0.2:
        raise WCrafterError(f"{path} is brighter where things are nearer. Give depth, not inverse depth.")
    if not usable and sequence.sample_type.startswith("uint"):
        raise WCrafterError(f"The model has no points to tell the unit of {path}. Give its depth as EXR.")
    scale = float(np.median(np.concatenate([pair[:, 1] / pair[:, 0] for pair in usable]))) if usable else 1.0
    # Within the error of that fit, floating-point maps are in the model's unit already.
    scale = 1.0 if abs(scale - 1) < 0.03 and sequence.sample_type.startswith("float") else scale
    return lambda: (DepthMap(values * np.float32(scale)) for values in stored()), {
        "depth_scale": float(f"{scale:.4g}")
    }


def _at_points(values: Array, camera: Camera, points: Array) -> Array:
    """(n, 2): the map's value and the true depth, at the points that it has a value for."""
    size = values.shape[::-1]
    pixels, depths = camera.resized((size[0], size[1])).project(points)
    seen = (depths > 0) & ((pixels >= 0) & (pixels < size)).all(axis=1)
    pairs = np.column_stack([values[tuple(pixels[seen, ::-1].astype(int).T)], depths[seen]])
    return pairs[pairs[:, 0] > 0]
