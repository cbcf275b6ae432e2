"""What the network says of a clip. It runs in a child process, as torch cannot share one with pycolmap."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.depth_maps import DepthMap

from ...base.children import start_network_worker
from ..clip import Clip
from ..lens import posed
from .checkpoints import METRIC_DEFAULTS, METRIC_VARIABLE, find_checkpoint

LONGEST_SIDE_PX = 504  # as the network was trained
PATCH_PX = 14


@dataclass(frozen=True, eq=False)
class Prediction:
    cameras: list[Camera]  # at the clip's size
    map_at: Callable[[int], DepthMap]
    metric: bool = False
    finds_sky: bool = False
    findings: dict[str, Any] = field(default_factory=dict)


def predict(clip: Clip, folder: Path, progress: Progress) -> Prediction:
    """The maps wait in `folder`."""
    checkpoint, metric = find_checkpoint(), find_checkpoint(METRIC_VARIABLE, METRIC_DEFAULTS)
    assert checkpoint
    if not metric and os.environ.get(METRIC_VARIABLE):
        raise WCrafterError(f"{METRIC_VARIABLE} names no checkpoint: {os.environ[METRIC_VARIABLE]}")
    scale = min(1, LONGEST_SIDE_PX / max(clip.size))
    width, height = (max(2, round(side * scale / PATCH_PX)) * PATCH_PX for side in clip.size)
    arguments = {
        "folder": str(folder),
        "count": clip.count,
        "checkpoint": str(checkpoint[1]),
        "metric": metric and str(metric[1]),
    }
    with start_network_worker() as child:
        for index in range(clip.count):
            small = cv2.resize(clip.picture(index), (width, height), interpolation=cv2.INTER_AREA)
            np.save(picture_file(folder, index), small)
        found = child.call(f"{__package__}.stage:write_all", arguments, progress, "Loading Depth Anything 3")
    metres = found["metres_per_unit"] or 1.0

    def map_at(index: int) -> DepthMap:
        depth, conf = np.load(maps_file(folder, index))
        return DepthMap(depth * metres, conf)

    cameras = [Camera((width, height), *map(np.array, each)).resized(clip.size) for each in found["cameras"]]
    return Prediction(
        rescaled(cameras, metres),
        map_at,
        bool(found["metres_per_unit"]),
        found["finds_sky"],
        {"checkpoint": checkpoint[0], "metric_checkpoint": metric and metric[0], **found["findings"]},
    )


def rescaled(cameras: list[Camera], scale: float) -> list[Camera]:
    return [replace(one, world_to_camera=posed(one.rotation, one.position * scale)) for one in cameras]


def picture_file(folder: Path, index: int) -> Path:
    return folder / f"picture-{index}.npy"


def maps_file(folder: Path, index: int) -> Path:
    return folder / f"maps-{index}.npy"
