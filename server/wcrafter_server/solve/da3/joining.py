"""Overlapping chunks, each in a scale and frame of its own, joined into one shot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import best_rotation

from ..lens import blended, posed


@dataclass(frozen=True, eq=False)
class Estimate:
    """What the network says of one frame."""

    index: int
    camera: Camera
    depth: Array  # inf is sky
    conf: Array
    metres_per_unit: float | None = None


def chunk_ranges(count: int, longest: int) -> list[range]:
    """Of even length, each sharing about a quarter of its frames with the next."""
    overlap = max(2, longest // 4)
    chunks = max(1, -(-(count - overlap) // (longest - overlap)))
    starts = np.linspace(0, count - overlap, chunks + 1).round().astype(int).tolist()
    return [range(start, stop + overlap) for start, stop in pairwise(starts)]


def joined(chunks: Iterable[list[Estimate]]) -> Iterator[Estimate]:
    """Every frame once, in the first chunk's scale and frame. Shared frames fade between chunks."""
    held: list[Estimate] = []
    for chunk in chunks:
        shared = [estimate for estimate in held if estimate.index >= chunk[0].index]
        yield from held[: len(held) - len(shared)]
        held = _aligned(chunk, shared) if shared else chunk
        for row, old in enumerate(shared):
            held[row] = _faded(old, held[row], (row + 1) / (len(shared) + 1))
    yield from held


def depth_ratio(depth: Array, reference: Array, conf: Array) -> float | None:
    """The factor from one depth to another, as a median weighted by confidence."""
    solid = np.isfinite(depth) & np.isfinite(reference) & (depth > 0) & (reference > 0)
    if not solid.any():
        return None
    ratios = reference[solid] / depth[solid]
    order = np.argsort(ratios)
    weights = np.cumsum(conf[solid][order] - 0.999, dtype=np.float64)  # the network's confidence starts at 1
    return float(ratios[order[np.searchsorted(weights, weights[-1] / 2)]])


def scaled(estimate: Estimate, scale: float) -> Estimate:
    camera = replace(
        estimate.camera, world_to_camera=posed(estimate.camera.rotation, estimate.camera.position * scale)
    )
    metres_per_unit = estimate.metres_per_unit and estimate.metres_per_unit / scale
    return Estimate(
        estimate.index, camera, estimate.depth * np.float32(scale), estimate.conf, metres_per_unit
    )


def _aligned(chunk: list[Estimate], shared: list[Estimate]) -> list[Estimate]:
    """Scale comes from depth and rotation from the cameras' axes: positions give neither on a tripod."""
    pairs = list(zip(chunk, shared, strict=False))
    ratios = [depth_ratio(new.depth, old.depth, np.minimum(new.conf, old.conf)) for new, old in pairs]
    chunk = [scaled(estimate, float(np.median(list(filter(None, ratios)) or 1))) for estimate in chunk]
    new_axes, old_axes = (
        np.vstack([one.camera.rotation for one in side[: len(shared)]]) for side in (chunk, shared)
    )
    turn = best_rotation(new_axes, old_axes)
    shift = np.mean(
        [old.camera.position - turn @ new.camera.position for new, old in zip(chunk, shared, strict=False)],
        axis=0,
    )
    return [
        replace(
            one,
            camera=replace(
                one.camera,
                world_to_camera=posed(one.camera.rotation @ turn.T, turn @ one.camera.position + shift),
            ),
        )
        for one in chunk
    ]


def _faded(old: Estimate, new: Estimate, share: float) -> Estimate:
    depth = old.depth ** np.float32(1 - share) * new.depth ** np.float32(share)
    conf = old.conf + np.float32(share) * (new.conf - old.conf)
    return replace(new, camera=blended(old.camera, new.camera, share), depth=depth, conf=conf)
