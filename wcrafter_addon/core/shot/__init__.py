"""The shot folder: cameras, depth and a point cloud, in the solver's coordinates, and which footage it is of.

One similarity, `solver_to_world`, takes them to the world (metres, Z up, ground at z = 0). `Shot` applies
it on reading, so levelling or scaling a shot rewrites nothing but shot.json. The files are of the
picture inside any black bars, and `Shot` continues them over the whole frame.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, Size
from ..base.digests import key_of
from ..base.errors import WCrafterError
from ..base.files import read_arrays, read_document, reading, relative_reference, write_arrays, write_document
from ..base.frames import frames_within
from ..base.outputs import refuse_inside_cache, whole_folder
from ..base.release import release
from .bars import NO_BARS, Bars
from .camera import Camera
from .classes import Classes, read_classes, write_classes
from .content import content_of
from .fingerprints import Fingerprints, fingerprints_without_decoder, read_fingerprints, write_fingerprints
from .geometry import Geometry, read_geometry, write_geometry
from .report import Report
from .subjects import Subject, subjects_in

VERSION = 2
INDEX, CAMERAS, CLOUD, FINGERPRINTS = "shot.json", "cameras.npz", "cloud.npz", "footage.json"
GEOMETRY, CLASSES = "geometry", "classes"
SCENE_FILES = (
    CAMERAS,
    CLOUD,
    f"{GEOMETRY}/[0-9]*.npz",
    f"{CLASSES}/[0-9]*.npz",
)  # which `Shot.content` is of
SHOT_FILES = (INDEX, FINGERPRINTS, *SCENE_FILES)  # a folder that holds any other file is never replaced


@dataclass(frozen=True, eq=False)
class Cloud:
    """The surfaces that stand still."""

    points: Array  # (n, 3) float32
    colours: Array  # (n, 3) uint8 sRGB


@dataclass(frozen=True, eq=False)
class Shot:
    folder: Path
    footage: Path | None
    size: Size  # the footage's, upright
    frames: range
    fps: Fraction
    solver_to_world: Array  # 4x4 similarity
    report: Report
    colour_space: str | None = None  # as it was named; None: as the footage's tags say
    made_by: Mapping[str, Any] = field(default_factory=dict)  # the release, the options and the checkpoints
    ignores_classes: bool = False  # for one take; it is never saved
    bars: Bars = NO_BARS

    @property
    def metres_per_unit(self) -> float:
        return float(np.cbrt(np.linalg.det(self.solver_to_world[:3, :3])))

    @cached_property
    def content(self) -> str:
        """The same for a copy, and for the same shot placed otherwise."""
        return content_of(self.folder, SCENE_FILES)

    @property
    def identity(self) -> str:
        """The content as it is timed and placed; for cache keys."""
        return key_of(
            self.content,
            self.size,
            self.frames,
            self.fps,
            self.solver_to_world.tolist(),
            self.ignores_classes,
            self.bars,
        )

    @cached_property
    def picture(self) -> "Shot":
        """The shot that the footage would have without its bars. It is never saved."""
        return self.within(self.bars) if self.bars else self

    def within(self, bars: Bars) -> "Shot":
        """The same, for bars that it was not made with."""
        return self._changed(size=bars.picture_size(self.size), bars=self.bars + -bars)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return read_fingerprints(self.folder / FINGERPRINTS)

    def camera(self, frame: int) -> Camera:
        return self.cameras[self._index(frame)]

    @cached_property
    def cameras(self) -> list[Camera]:
        """In the world, one a frame."""
        stored = read_arrays(self.folder / CAMERAS)
        with reading(self.folder / CAMERAS):
            poses = stored["solver_to_camera"] @ np.linalg.inv(self.solver_to_world)
            poses[:, :3] *= self.metres_per_unit
            parts = zip(stored["intrinsics"], poses, stored["distortion"], strict=True)
            return [self.bars.around_camera(Camera(self._stored_size, *each)) for each in parts]

    def geometry(self, frame: int) -> Geometry:
        """With depth in metres."""
        self._index(frame)
        stored = read_geometry(frame_file(self.folder / GEOMETRY, frame), self.metres_per_unit)
        return Geometry(*map(self._over_the_frame, (stored.depth, stored.confidence, stored.moving)))

    @property
    def is_recognised(self) -> bool:
        return not self.ignores_classes and (self.folder / CLASSES).is_dir()

    def classes(self, frame: int) -> Classes | None:
        self._index(frame)
        if not self.is_recognised:
            return None
        stored = read_classes(frame_file(self.folder / CLASSES, frame)).stored
        return Classes(
            {
                name: each if name == "subjects" else self._over_the_frame(each)
                for name, each in stored.items()
            }
        )

    def subjects(self, frame: int) -> list[Subject]:
        classes = self.classes(frame)
        return subjects_in(classes, self.geometry(frame), self.camera(frame)) if classes else []

    def cloud(self) -> Cloud:
        """In the world."""
        stored = read_arrays(self.folder / CLOUD)
        to_world = self.solver_to_world.astype(np.float32)
        with reading(self.folder / CLOUD):
            return Cloud(stored["points"] @ to_world[:3, :3].T + to_world[:3, 3], stored["colours"])

    def placed(self, solver_to_world: Array) -> "Shot":
        """The same shot under another transform. Nothing is written until `save`."""
        return self._changed(solver_to_world=np.asarray(solver_to_world, dtype=np.float64).reshape(4, 4))

    def save(self, fingerprints: Fingerprints | None = None) -> None:
        """Writes shot.json and, if they are given, the footage's fingerprints."""
        if fingerprints:
            write_fingerprints(self.folder / FINGERPRINTS, fingerprints)
        content = {
            "footage": self.footage and relative_reference(self.footage, self.folder),
            "colour_space": self.colour_space,
            "size": self.size,
            "bars": astuple(self.bars),
            "first_frame": self.frames[0],
            "last_frame": self.frames[-1],
            "fps": str(self.fps),
            "solver_to_world": self.solver_to_world.tolist(),
            "made_by": self.made_by,
            "report": self.report.to_json(),
        }
        write_document(self.folder / INDEX, VERSION, content)

    @property
    def _stored_size(self) -> Size:
        return self.bars.picture_size(self.size)

    def _over_the_frame(self, maps: Array) -> Array:
        return self.bars.around_map(maps, self._stored_size, maps.ndim - 2)

    def _changed(self, **changes: Any) -> "Shot":
        changed = replace(self, **changes)
        if "content" in vars(self):  # Blender places its shot anew on every frame
            vars(changed)["content"] = self.content
        return changed

    def _index(self, frame: int) -> int:
        return frames_within(range(frame, frame + 1), self.frames, "shot")[0] - self.frames[0]


def is_shot(path: Path) -> bool:
    return path.name == INDEX or (path / INDEX).is_file()


def refuse_reconstruction(path: Path) -> None:
    if path.suffix.lower() == ".npz" and path.is_file():
        raise WCrafterError.coded("not_imported", path=path)


def open_shot(path: Path) -> Shot:
    """Open a shot by its folder or its shot.json."""
    refuse_reconstruction(path)
    if path.is_file() and not is_shot(path):
        raise WCrafterError.coded("not_solved", path=path)
    folder = (path.parent if path.name == INDEX else path).resolve()
    index = read_document(folder / INDEX, VERSION, "shot")
    with reading(folder / INDEX):
        return Shot(
            folder,
            (folder / index["footage"]).resolve() if index["footage"] else None,
            (index["size"][0], index["size"][1]),
            range(index["first_frame"], index["last_frame"] + 1),
            Fraction(index["fps"]),
            np.array(index["solver_to_world"], dtype=np.float64).reshape(4, 4),
            Report.from_json(index["report"]),
            index.get("colour_space"),  # format 1 has none of these
            index.get("made_by", {}),
            bars=Bars(*index.get("bars", ())),
        )


@dataclass(frozen=True)
class ShotWriter:
    """Takes everything in the solver's coordinates and units."""

    folder: Path
    made_by: Mapping[str, Any] = field(default_factory=dict)

    def write_geometry(self, frame: int, geometry: Geometry) -> None:
        write_geometry(frame_file(self.folder / GEOMETRY, frame), geometry)

    def write_classes(self, frame: int, classes: Classes) -> None:
        write_classes(frame_file(self.folder / CLASSES, frame), classes)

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
        colour_space: str | None = None,
        fingerprints: Fingerprints | None = None,
        bars: Bars = NO_BARS,
    ) -> None:
        """`cameras` are at the picture's size. Fingerprints that are not given are taken from its files."""
        stacked = {
            "intrinsics": np.array([camera.intrinsics for camera in cameras], np.float64),
            "solver_to_camera": np.array([camera.world_to_camera for camera in cameras], np.float64),
            "distortion": np.array([camera.distortion for camera in cameras], np.float64),
        }
        write_arrays(self.folder / CAMERAS, stacked)
        points, colours = cloud.points.astype(np.float32), cloud.colours.astype(np.uint8)
        np.savez(self.folder / CLOUD, points=points, colours=colours)
        frames, made_by = (
            range(first_frame, first_frame + len(cameras)),
            {"wcrafter": release(), **self.made_by},
        )
        size = bars.frame_size(cameras[0].size)
        shot = Shot(
            self.folder, footage, size, frames, fps, solver_to_world, report, colour_space, made_by, bars=bars
        )
        shot.save(fingerprints or fingerprints_without_decoder(footage, frames))


@contextmanager
def new_shot(
    folder: Path, overwrite: bool = False, made_by: Mapping[str, Any] | None = None, *, in_cache: bool = False
) -> Iterator[ShotWriter]:
    """Write a shot that appears at `folder` only once it is whole."""
    if not in_cache:
        refuse_inside_cache(folder)
    with whole_folder(folder, overwrite, "a shot", SHOT_FILES) as draft:
        (draft / GEOMETRY).mkdir()
        yield ShotWriter(draft, made_by or {})


def frame_file(folder: Path, frame: int) -> Path:
    return folder / f"{frame:04d}.npz"


def classes_reader(folder: Path, first_frame: int) -> Callable[[int], Classes]:
    """By index from 0, from a folder of classes. Work on one frame often asks for its neighbours too."""
    return lru_cache(maxsize=16)(lambda index: read_classes(frame_file(folder, first_frame + index)))
