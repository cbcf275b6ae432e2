"""The work of the network's child process: a whole clip, in chunks that fit a memory budget."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress

from .checkpoints import BUDGET_VARIABLE
from .joining import Estimate, chunk_ranges, joined
from .network import Network
from .prediction import PATCH_PX, maps_file, picture_file

CPU_BUDGET_GB = 4.0
BYTES_PER_TOKEN_CHANNEL = 400
CHUNK_LIMITS = (4, 64)


def write_all(
    progress: Progress, folder: str, count: int, checkpoint: str, metric: str | None
) -> dict[str, Any]:
    """Writes maps beside the pictures in `folder`, and returns the rest."""
    network, work = Network(Path(checkpoint), Path(metric) if metric else None), Path(folder)
    height, width = np.load(picture_file(work, 0)).shape[:2]
    chunks = chunk_ranges(count, _longest_chunk(network, width * height))

    def estimated(chunk: range) -> list[Estimate]:
        progress("Running Depth Anything 3", chunk[0] / count)
        return network.estimate(chunk, np.array([np.load(picture_file(work, index)) for index in chunk]))

    cameras = []
    scales: list[float] = []
    try:
        for estimate in joined(map(estimated, chunks)):
            cameras.append([estimate.camera.intrinsics.tolist(), estimate.camera.world_to_camera.tolist()])
            scales += filter(None, [estimate.metres_per_unit])
            np.save(maps_file(work, estimate.index), np.array([estimate.depth, estimate.conf], np.float32))
    except torch.OutOfMemoryError:
        raise WCrafterError(
            f"Depth Anything 3 ran out of GPU memory. Set {BUDGET_VARIABLE} to what is free."
        ) from None
    return {
        "cameras": cameras,
        "metres_per_unit": float(np.median(scales)) if scales else None,
        "finds_sky": network.finds_sky,
        "findings": {"device": network.device, "chunks": len(chunks)},
    }


def _longest_chunk(network: Network, pixels: int) -> int:
    """From the whole memory, not what is free now, so that the same machine gives the same shot."""
    default_gb = 0.6e-9 * torch.cuda.mem_get_info()[1] if network.device == "cuda" else CPU_BUDGET_GB
    try:
        budget = float(os.environ.get(BUDGET_VARIABLE) or default_gb) * 1e9
        frames = int(budget / (pixels / PATCH_PX**2 * network.width * BYTES_PER_TOKEN_CHANNEL))
    except (ValueError, OverflowError):
        raise WCrafterError(f"{BUDGET_VARIABLE} must be a number of gigabytes.") from None
    return int(np.clip(frames, *CHUNK_LIMITS))
