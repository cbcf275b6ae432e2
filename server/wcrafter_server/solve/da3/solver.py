"""Depth Anything 3 over a whole clip, in chunks that fit a memory budget."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import cv2
import numpy as np
import torch

from wcrafter_addon.core.base.arrays import Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Report
from wcrafter_addon.core.shot.assembly import Reconstruction
from wcrafter_addon.core.shot.depth_maps import DepthMap, geometries, surface_sample
from wcrafter_addon.core.shot.levelling import find_level

from ..clip import Clip
from ..cues import gravity_cues
from ..lens import posed
from ..sky import with_pictures
from .checkpoints import BUDGET_VARIABLE, METRIC_DEFAULTS, METRIC_VARIABLE, find_checkpoint
from .joining import Estimate, chunk_ranges, joined
from .network import Network

CPU_BUDGET_GB = 4.0
LONGEST_SIDE_PX = 504  # as the network was trained
PATCH_PX = 14
BYTES_PER_TOKEN_CHANNEL = 400
CHUNK_LIMITS = (4, 64)


def da3_scene(clip: Clip, spool: IO[bytes], progress: Progress) -> Reconstruction:
    """The maps wait in `spool` until the scene is written."""
    progress("Loading Depth Anything 3", 0)
    checkpoint, metric = find_checkpoint(), find_checkpoint(METRIC_VARIABLE, METRIC_DEFAULTS)
    assert checkpoint
    if not metric and os.environ.get(METRIC_VARIABLE):
        raise WCrafterError(f"{METRIC_VARIABLE} names no checkpoint: {os.environ[METRIC_VARIABLE]}")
    network = Network(checkpoint[1], metric[1] if metric else None)
    scale = min(1, LONGEST_SIDE_PX / max(clip.size))
    size = (
        max(2, round(clip.size[0] * scale / PATCH_PX)) * PATCH_PX,
        max(2, round(clip.size[1] * scale / PATCH_PX)) * PATCH_PX,
    )
    chunks = chunk_ranges(clip.count, _longest_chunk(network, size))

    def estimated(chunk: range) -> list[Estimate]:
        progress("Running Depth Anything 3", chunk[0] / clip.count)
        pictures = [cv2.resize(clip.picture(index), size, interpolation=cv2.INTER_AREA) for index in chunk]
        return network.estimate(chunk, np.array(pictures))

    cameras = []
    scales: list[float] = []
    try:
        for estimate in joined(map(estimated, chunks)):
            cameras.append(estimate.camera)
            scales += filter(None, [estimate.metres_per_unit])
            np.save(spool, np.array([estimate.depth, estimate.conf], np.float32))
    except torch.OutOfMemoryError:
        raise WCrafterError(
            f"Depth Anything 3 ran out of GPU memory. Set {BUDGET_VARIABLE} to what is free."
        ) from None
    metres = float(np.median(scales or 1))
    cameras = [replace(one, world_to_camera=posed(one.rotation, one.position * metres)) for one in cameras]

    def bare_maps() -> Iterator[DepthMap]:
        spool.seek(0)
        for _ in cameras:
            depth, conf = np.load(spool)
            yield DepthMap(depth * metres, conf)

    maps = with_pictures(bare_maps, clip, find_sky=not network.finds_sky)
    points = surface_sample(maps, cameras)
    findings = {
        "checkpoint": checkpoint[0],
        "metric_checkpoint": metric and metric[0],
        "device": network.device,
        "chunks": len(chunks),
    }
    level = find_level(points, cameras, gravity_cues(clip, cameras))
    return Reconstruction(
        cameras,
        level,
        points,
        geometries(maps, cameras, clip.fps),
        Report("da3", "da3", findings),
        bool(scales),
    )


def _longest_chunk(network: Network, size: Size) -> int:
    """From the whole memory, not what is free now, so that the same machine gives the same shot."""
    default_gb = 0.6e-9 * torch.cuda.mem_get_info()[1] if network.device == "cuda" else CPU_BUDGET_GB
    try:
        budget = float(os.environ.get(BUDGET_VARIABLE) or default_gb) * 1e9
        frames = int(budget / (size[0] * size[1] / PATCH_PX**2 * network.width * BYTES_PER_TOKEN_CHANNEL))
    except (ValueError, OverflowError):
        raise WCrafterError(f"{BUDGET_VARIABLE} must be a number of gigabytes.") from None
    return int(np.clip(frames, *CHUNK_LIMITS))
