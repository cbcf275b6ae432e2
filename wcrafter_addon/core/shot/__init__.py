"""The shot folder: cameras, depth and a point cloud, in the solver's coordinates.

One similarity, `solver_to_world`, takes them to the world (metres, Z up, ground at z = 0). `Shot` applies
it on reading, so levelling or scaling a shot rewrites nothing but shot.json.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..base.arrays import Array, Size
from ..base.errors import WCrafterError
from ..base.files import (
    read_arrays,
    read_document,
    refuse_existing,
    relative_reference,
    whole,
    write_arrays,
    write_document,
)
from ..base.frames import frames_within
from .camera import Camera

VERSION = 1
INDEX = "shot.json"
_SKY_LEVEL = 65535

# "measured" is triangulated from the footage; "guessed" is the ground-and-distance model.
DepthSource = Literal["da3", "import", "blender", "measured", "guessed"]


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


@dataclass(frozen=True, eq=False)
class Cloud:
    """The surfaces that stand still."""

    points: Array  # (n, 3) float32
    colours: Array  # (n, 3) uint8 sRGB


@dataclass(frozen=True)
class Report:
    """What the solve found, and how sure it is."""

    solver: str
    depth_source: DepthSource
    findings: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Shot:
    folder: Path
    footage: Path | None
    size: Size  # the footage's, upright
    frames: range
    fps: Fraction
    solver_to_world: Array  # 4x4 similarity
    report: Report

    @property
    def metres_per_unit(self) -> float:
        return float(np.cbrt(np.linalg.det(self.solver_to_world[:3, :3])))

    @property
    def identity(self) -> str:
        """Changes when the shot is solved again or placed differently; for cache keys."""
        written_ns = (self.folder / "cameras.npz").stat().st_mtime_ns
        return hashlib.sha256(
            repr((self.folder, written_ns, self.solver_to_world.tolist())).encode()
        ).hexdigest()

    def camera(self, frame: int) -> Camera:
        return self.cameras[self._index(frame)]

    @cached_property
    def cameras(self) -> list[Camera]:
        """In the world, one a frame."""
        stored = read_arrays(self.folder / "cameras.npz")
        poses = stored["solver_to_camera"] @ np.linalg.inv(self.solver_to_world)
        poses[:, :3] *= self.metres_per_unit
        return [
            Camera(self.size, intrinsics, pose, distortion)
            for intrinsics, pose, distortion in zip(
                stored["intrinsics"], poses, stored["distortion"], strict=True
            )
        ]

    def geometry(self, frame: int) -> Geometry:
        """With depth in metres."""
        self._index(frame)
        stored = read_arrays(_geometry_file(self.folder, frame))
        low, high = stored["log_depth_range"] + np.log(self.metres_per_unit)
        levels = np.append(np.exp(np.linspace(low, high, _SKY_LEVEL, dtype=np.float32)), np.float32(np.inf))
        confidence = stored["confidence"] * np.float32(1 / 255)
        return Geometry(levels.take(stored["log_depth"]), confidence, stored["moving"])

    def cloud(self) -> Cloud:
        """In the world."""
        stored = read_arrays(self.folder / "cloud.npz")
        to_world = self.solver_to_world.astype(np.float32)
        return Cloud(stored["points"] @ to_world[:3, :3].T + to_world[:3, 3], stored["colours"])

    def placed(self, solver_to_world: Array) -> "Shot":
        """The same shot under another transform. Nothing is written until `save`."""
        return replace(self, solver_to_world=np.asarray(solver_to_world, dtype=np.float64))

    def save(self) -> None:
        content = {
            "footage": self.footage and relative_reference(self.footage, self.folder),
            "size": self.size,
            "first_frame": self.frames[0],
            "last_frame": self.frames[-1],
            "fps": str(self.fps),
            "solver_to_world": self.solver_to_world.tolist(),
            "report": asdict(self.report),
        }
        write_document(self.folder / INDEX, VERSION, content)

    def _index(self, frame: int) -> int:
        return frames_within(range(frame, frame + 1), self.frames, "shot")[0] - self.frames[0]


def is_shot(path: Path) -> bool:
    return path.name == INDEX or (path / INDEX).is_file()


def refuse_reconstruction(path: Path) -> None:
    if path.suffix.lower() == ".npz" and path.is_file():
        raise WCrafterError(
            f"{path} is not a shot yet. Make it one with `wcrafter import`, "
            "or Depth Anything 3 (.npz) in Blender."
        )


def open_shot(path: Path) -> Shot:
    """Open a shot by its folder or its shot.json."""
    refuse_reconstruction(path)
    if path.is_file() and not is_shot(path):
        raise WCrafterError(
            f"{path} is not a shot, which is a folder with a {INDEX}. "
            "Footage becomes one with `wcrafter solve`, or Import Footage in Blender."
        )
    folder = (path.parent if path.name == INDEX else path).resolve()
    index = read_document(folder / INDEX, VERSION, "shot")
    try:
        return Shot(
            folder,
            (folder / index["footage"]).resolve() if index["footage"] else None,
            (index["size"][0], index["size"][1]),
            range(index["first_frame"], index["last_frame"] + 1),
            Fraction(index["fps"]),
            np.array(index["solver_to_world"], dtype=np.float64).reshape(4, 4),
            Report(**index["report"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise WCrafterError(f"The shot {folder} has a damaged {INDEX}: {error!r}") from None


@dataclass(frozen=True)
class ShotWriter:
    """Takes everything in the solver's coordinates and units."""

    folder: Path

    def write_geometry(self, frame: int, geometry: Geometry) -> None:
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
        write_arrays(_geometry_file(self.folder, frame), arrays)

    def finish(
        self,
        *,
        cameras: Sequence[Camera],
        cloud: Cloud,
        footage: Path | None,
        first_frame: int,
        fps: Fraction,
        solver_to_world: Array,
        report: Report,
    ) -> None:
        """`cameras` are at the footage's size."""
        stacked = {
            "intrinsics": np.array([camera.intrinsics for camera in cameras], np.float64),
            "solver_to_camera": np.array([camera.world_to_camera for camera in cameras], np.float64),
            "distortion": np.array([camera.distortion for camera in cameras], np.float64),
        }
        write_arrays(self.folder / "cameras.npz", stacked)
        points, colours = cloud.points.astype(np.float32), cloud.colours.astype(np.uint8)
        np.savez(self.folder / "cloud.npz", points=points, colours=colours)
        frames = range(first_frame, first_frame + len(cameras))
        Shot(self.folder, footage, cameras[0].size, frames, fps, solver_to_world, report).save()


@contextmanager
def new_shot(folder: Path, overwrite: bool = False) -> Iterator[ShotWriter]:
    """Write a shot that appears at `folder` only once it is whole."""
    refuse_existing(folder, overwrite)
    if folder.exists() and not _holds_only_a_shot(folder):
        raise WCrafterError(f"{folder} holds more than a shot, so it is not replaced. Choose another name.")
    with whole(folder) as draft:
        (draft / "geometry").mkdir(parents=True)
        yield ShotWriter(draft)


def _holds_only_a_shot(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {entry.name for entry in folder.iterdir()} - {".DS_Store", "Thumbs.db"}
    return not names or (INDEX in names and names <= {INDEX, "cameras.npz", "cloud.npz", "geometry"})


def _geometry_file(folder: Path, frame: int) -> Path:
    return folder / "geometry" / f"{frame:04d}.npz"
