"""Reads the images that a preset's regions name. Blender reads its own, and bakes them with the passes."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within
from wcrafter_addon.core.base.sequences import mask_files
from wcrafter_addon.core.weather.timeline import MASK_SIDE_PX, Obstacles, Timeline

from ..base.pictures import to_bytes
from ..media.images import load_image
from ..media.pixels import as_float, split_alpha


def with_region_masks(timeline: Timeline, frames: range, size: Size) -> Timeline:
    """Files that are missing for these frames are refused now, before any long work."""
    lookups = (mask_files(Path(region.mask)) for region in timeline.regions if region.is_drawn)
    sources = [{frame: file_of(frame) for frame in frames} for file_of in lookups]
    read = lru_cache(maxsize=2 * len(sources))(lambda file: read_mask(file, fit_within(size, MASK_SIDE_PX)))

    def obstacles(frame: int) -> Obstacles:
        # The particles are simulated from before the first frame, and know nothing of regions.
        masks = np.stack([read(files[frame]) for files in sources]) if frame in frames else None
        return replace(timeline.obstacles(frame), region_masks=masks)

    if sources:
        obstacles(frames[0])
    return replace(timeline, obstacles=obstacles) if sources else timeline


def read_mask(file: Path, size: Size) -> Array:
    """Its grey as the file holds it, and nothing where it is transparent."""
    colour, alpha = split_alpha(load_image(file).samples)
    grey = as_float(colour).mean(axis=2) * (1 if alpha is None else as_float(alpha))
    return to_bytes(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
