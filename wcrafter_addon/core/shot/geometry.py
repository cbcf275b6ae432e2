"""A frame's maps, and the file that holds them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..base.arrays import Array, Size
from ..base.files import read_arrays, reading, write_arrays

_SKY_LEVEL = 65535


@dataclass(frozen=True, eq=False)
class Geometry:
    """What one frame sees. The maps cover the whole picture, usually at a smaller size."""

    depth: Array  # float32 z-depth, positive; inf is sky
    confidence: Array  # float32, from 0 (a guess) to 1
    moving: Array  # bool

    @property
    def sky(self) -> Array:
        return np.isinf(self.depth)

    @property
    def size(self) -> Size:
        return self.depth.shape[1], self.depth.shape[0]


def read_geometry(file: Path, metres_per_unit: float) -> Geometry:
    stored = read_arrays(file)
    with reading(file):
        low, high = stored["log_depth_range"] + np.log(metres_per_unit)
        levels = np.append(np.exp(np.linspace(low, high, _SKY_LEVEL, dtype=np.float32)), np.float32(np.inf))
        confidence = stored["confidence"] * np.float32(1 / 255)
        return Geometry(levels.take(stored["log_depth"]), confidence, stored["moving"])


def write_geometry(file: Path, geometry: Geometry) -> None:
    # 16 bits of log depth over the frame's own range keep 0.01% at half the size of floats.
    solid = np.isfinite(geometry.depth) & (geometry.depth > 0)
    log_depth = np.log(geometry.depth, where=solid, out=np.zeros(solid.shape, np.float32))
    low, high = (float(log_depth[solid].min()), float(log_depth[solid].max())) if solid.any() else (0, 0)
    levels = np.rint((log_depth - low) * ((_SKY_LEVEL - 1) / max(high - low, 1e-9)))
    arrays = {
        "log_depth": np.where(solid, levels.clip(0, _SKY_LEVEL - 1), _SKY_LEVEL).astype(np.uint16),
        "log_depth_range": np.array([low, high], np.float64),
        "confidence": np.rint(geometry.confidence.clip(0, 1) * 255).astype(np.uint8),
        "moving": geometry.moving.astype(bool),
    }
    write_arrays(file, arrays)
