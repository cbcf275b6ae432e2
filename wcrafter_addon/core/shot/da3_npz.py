"""Depth Anything 3's .npz: `depth`, `conf`, `intrinsics` in the depth's pixels, world-to-camera `extrinsics`.

An export adds arrays named `wcrafter_*` for what that layout lacks. Maps are streamed by frame.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import repeat
from pathlib import Path
from typing import IO

import numpy as np

from ..base.arrays import Array, Size
from ..base.errors import WCrafterError
from ..base.files import reading
from ..base.outputs import refuse_existing, refuse_inside_cache, whole
from ..base.progress import Progress, unreported
from . import SHOT_FILES, Geometry, Report, Shot, new_shot, open_shot
from .assembly import FootageFacts, Reconstruction, assemble
from .bars import NO_BARS, Bars
from .camera import DISTORTION_TERMS, Camera
from .depth_maps import DepthMap, DepthMaps, geometries, surface_sample
from .gravity import Z_UP
from .levelling import Cues, Level, find_level
from .planes import Plane

VERSION = 1
DEFAULT_FPS = Fraction(24)
_SOLVER = "Depth Anything 3 npz"
_MAPS = ("depth", "conf", "image", "wcrafter_sky", "wcrafter_moving")


@dataclass(frozen=True, eq=False)
class Npz:
    path: Path
    cameras: list[Camera]  # at the depth's size, unless bars are cut off
    names: set[str]
    own: FootageFacts | None  # what an export of ours says of its footage
    report: Report  # an export of ours keeps its depth's source, since that says how far it is trusted
    bars: Bars = NO_BARS  # to cut off its maps, in the pixels of a frame of that size
    frame_size: Size = (0, 0)

    def within(self, bars: Bars, frame_size: Size) -> "Npz":
        cameras = [bars.crop_camera(camera, frame_size) for camera in self.cameras]
        return replace(self, cameras=cameras, bars=bars, frame_size=frame_size)

    def sampled_from(self, footage: Path, its_frames: str) -> WCrafterError:
        """The error for footage that has another number of frames."""
        return WCrafterError(
            f"{self.path.name} has {len(self.cameras)} frames but {footage.name} has {its_frames}. "
            "Depth Anything 3 takes one frame a second of a movie unless told otherwise. "
            f'Run `da3 video "{footage.name}" --fps 1000 --export-format mini_npz --export-dir FOLDER` '
            "for every frame, or give the frames that were used as the footage."
        )

    def source(
        self, footage: Path | None, size: Size | None, first_frame: int | None, fps: Fraction | None
    ) -> FootageFacts:
        """What is given, completed from the file."""
        known = self.own or FootageFacts(self.cameras[0].size, 1, DEFAULT_FPS)
        return FootageFacts(
            size or known.size,
            known.first_frame if first_frame is None else first_frame,
            fps or known.fps,
            footage,
            known.colour_space,
        )

    def maps(self) -> Iterator[DepthMap]:
        for depth, conf, image, sky, _ in self._frames():
            # The layout has no sky mask, but checkpoints that find sky flatten it to the farthest depth.
            if sky is None:
                sky = depth == np.nanmax(depth, initial=0)
                sky &= 0.005 < sky.mean() < 0.95 and np.nanmedian(depth[~sky]) < 0.5 * np.nanmax(depth)
            yield DepthMap(np.where(sky, np.inf, depth), conf, image)

    def scene(
        self,
        fps: Fraction,
        metric: bool,
        maps: DepthMaps | None = None,
        cues: Cues | None = None,
    ) -> Reconstruction:
        """A caller who has the footage can pass better `maps`, and its `cues` to gravity."""
        maps, report = maps or self.maps, self.report
        points = surface_sample(maps, self.cameras)
        if not self.own:
            frames = geometries(maps, self.cameras, float(fps))
            return Reconstruction(
                self.cameras, find_level(points, self.cameras, cues), points, frames, report, metric
            )
        frames = (
            (Geometry(np.where(sky, np.inf, depth), conf - 1, moving), one.picture)
            for (depth, conf, _, sky, moving), one in zip(self._frames(), maps(), strict=True)
        )
        level = Level(Z_UP, Plane(Z_UP, 0.0), ["the exported world"])
        return Reconstruction(
            self.cameras, level, points, frames, report, metric, np.eye(4) if metric else None
        )

    def _frames(self) -> Iterator[tuple[Array, ...]]:
        def cropped(name: str) -> Iterator[Array]:
            return (self.bars.crop_map(one, self.frame_size) for one in _read_frames(archive, name))

        with _reading(self.path) as archive:
            yield from zip(
                *(cropped(name) if name in self.names else repeat(None) for name in _MAPS),
                strict=False,
            )


def open_npz(path: Path) -> Npz:
    with _reading(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
        if missing := {"depth", "intrinsics", "extrinsics"} - names:
            raise WCrafterError(
                f"{path} is not Depth Anything 3's layout: it has no {', '.join(sorted(missing))}."
            )
        shapes = {name: _header(archive.open(f"{name}.npy"))[0] for name in names.intersection(_MAPS)}
        wanted = [
            name for name in names - set(_MAPS) if name.startswith(("intrinsics", "extrinsics", "wcrafter_"))
        ]
        small = {
            name: np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False) for name in wanted
        }
    if small.get("wcrafter_version", 0) > VERSION:
        raise WCrafterError(f"{path} was exported by a newer WCrafter.")
    shape = shapes["depth"]
    if (
        len(shape) != 3
        or min(shape) < 1
        or min(shape[1:]) < 2
        or any(other[:3] != shape for other in shapes.values())
    ):
        raise WCrafterError(f"{path}: depth and conf must both be (frames, height, width), not {shapes}.")
    count, height, width = shape
    intrinsics, extrinsics = small["intrinsics"].astype(np.float64), small["extrinsics"].astype(np.float64)
    if intrinsics.shape != (count, 3, 3) or extrinsics.shape not in {(count, 3, 4), (count, 4, 4)}:
        raise WCrafterError(
            f"{path} has {count} depth maps, so it needs intrinsics ({count}, 3, 3) and extrinsics "
            f"({count}, 3, 4), not {intrinsics.shape} and {extrinsics.shape}."
        )
    distortions = small.get("wcrafter_distortion", np.zeros((count, DISTORTION_TERMS)))
    cameras = [
        _camera(path, index, (width, height), *parts)
        for index, parts in enumerate(zip(intrinsics, extrinsics, distortions, strict=True))
    ]
    if "wcrafter_version" not in small:
        return Npz(path, cameras, names, None, Report(_SOLVER, "import"))
    with reading(path):
        footage_width, footage_height, first_frame, *rate = small["wcrafter_footage"].tolist()
        if "wcrafter_shot" in small:
            said = json.loads(str(small["wcrafter_shot"]))
            report, colour_space = Report.from_json(said["report"]), said["colour_space"]
        else:  # from 0.1.0
            report, colour_space = Report(_SOLVER, "guessed" if small["wcrafter_guessed"] else "import"), None
        own = FootageFacts((footage_width, footage_height), first_frame, Fraction(*rate), None, colour_space)
    return Npz(path, cameras, names, own, report)


def import_npz(
    source: Path,
    folder: Path,
    *,
    footage: Path | None = None,
    footage_size: Size | None = None,
    first_frame: int | None = None,
    fps: Fraction | None = None,
    camera_height: float | None = None,
    metric: bool = False,
    overwrite: bool = False,
    progress: Progress = unreported,
) -> Shot:
    """Frames count from 1 at 24 a second, unless given or the file is an export of ours."""
    npz = open_npz(source)
    described = npz.source(footage, footage_size, first_frame, fps)
    made_by = {"imported": source.name, "options": {"camera_height": camera_height, "metric": metric}}
    with new_shot(folder, overwrite, made_by) as writer:
        assemble(
            writer,
            npz.scene(described.fps, metric and camera_height is None),
            described,
            camera_height,
            progress,
        )
    return open_shot(folder)


def export_npz(shot: Shot, file: Path, overwrite: bool = False) -> None:
    """In the shot's world. The layout has no value for sky, so it is put beyond the farthest surface."""
    if file.suffix.lower() != ".npz":
        raise WCrafterError(f"The export's name must end in .npz, unlike {file}.")
    if file.is_dir():
        raise WCrafterError(f"{file} is a folder. Name the file to write.")
    if any(file.resolve() in shot.folder.glob(pattern) for pattern in SHOT_FILES):
        raise WCrafterError(f"{file} is part of the shot, which an export never replaces.")
    refuse_inside_cache(file)
    refuse_existing(file, overwrite)
    report = Report(_SOLVER, shot.report.depth_source, warnings=shot.report.warnings)
    size = shot.geometry(shot.frames[0]).size
    cameras = [camera.resized(size) for camera in shot.cameras]
    small = {
        "intrinsics": np.array([camera.intrinsics for camera in cameras], np.float32),
        "extrinsics": np.array([camera.world_to_camera[:3] for camera in cameras], np.float32),
        "wcrafter_version": np.array(VERSION),
        "wcrafter_distortion": np.array([camera.distortion for camera in cameras]),
        "wcrafter_footage": np.array([*shot.size, shot.frames[0], *shot.fps.as_integer_ratio()]),
        "wcrafter_guessed": np.array(shot.report.depth_source == "guessed"),
        "wcrafter_shot": np.array(
            json.dumps({"report": report.to_json(), "colour_space": shot.colour_space})
        ),
    }
    maps = {
        "depth": lambda one: np.minimum(
            one.depth, np.float32(2 * one.depth.max(where=~one.sky, initial=500))
        ),
        "conf": lambda one: one.confidence + 1,
        "wcrafter_sky": lambda one: one.sky,
        "wcrafter_moving": lambda one: one.moving,
    }
    with (
        whole(file, overwrite) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in small.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        for name, part in maps.items():
            _write_frames(
                archive, name, len(shot.frames), (part(shot.geometry(frame)) for frame in shot.frames)
            )


def _camera(
    path: Path, index: int, size: Size, intrinsics: Array, extrinsics: Array, distortion: Array
) -> Camera:
    rotation = extrinsics[:3, :3]
    if not (
        np.isfinite(intrinsics).all() and np.isfinite(extrinsics).all() and intrinsics.diagonal().min() > 0
    ):
        raise WCrafterError(f"{path}: camera {index} has a value that is not finite, or no focal length.")
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
        raise WCrafterError(f"{path}: the extrinsics of camera {index} are not a rotation and a translation.")
    left, _, right = np.linalg.svd(rotation)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = left @ right, extrinsics[:3, 3]
    return Camera(size, intrinsics, pose, distortion)


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise WCrafterError(f"{path} cannot be read as an .npz: {error}") from None


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = np.lib.format.read_magic(member) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(member)


def _read_frames(archive: zipfile.ZipFile, name: str) -> Iterator[Array]:
    with archive.open(f"{name}.npy") as member:
        shape, by_columns, dtype = _header(member)
        if by_columns:
            yield from np.frombuffer(member.read(), dtype).reshape(shape, order="F")
            return
        for _ in range(shape[0]):
            yield np.frombuffer(member.read(int(np.prod(shape[1:])) * dtype.itemsize), dtype).reshape(
                shape[1:]
            )


def _write_frames(archive: zipfile.ZipFile, name: str, count: int, frames: Iterable[Array]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        for index, frame in enumerate(frames):
            if index == 0:
                header = {"descr": frame.dtype.str, "fortran_order": False, "shape": (count, *frame.shape)}
                np.lib.format.write_array_header_1_0(member, header)
            member.write(frame.tobytes())
