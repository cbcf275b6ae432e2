"""Finished passes in a folder, as the add-on hands them to the server."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .base.digests import key_of
from .base.errors import WCrafterError
from .base.files import read_arrays, read_document, reading, relative_reference, write_arrays, write_document
from .base.frames import format_frames, frames_within, parse_frames
from .base.outputs import whole_folder
from .base.progress import Progress, unreported
from .base.release import release
from .field.stack import are_built_in
from .passes import Passes
from .passes.projection import ProjectedParticles
from .shot import open_shot
from .weather.timeline import Obstacles, Timeline

VERSION = 1
INDEX = "passes.json"
PASS_FILES = (INDEX, "[0-9]*.npz", *(f"{name}-*.npz" for name in vars(Obstacles())))
# The controls that the built-in operators and the projection read.
FIELD_CONTROLS = (
    *("severity", "snow", "density", "particle_size", "flutter", "splashes"),
    *("wind_speed", "wind_direction", "gusts", "turbulence", "turbulence_scale"),
    *("shutter_angle", "aperture", "focus_distance", "gravity_alignment", "camera_projection", "particles"),
)


def bake_passes(
    passes: Passes,
    folder: Path,
    progress: Progress = unreported,
    overwrite: bool = False,
    reuse: Path | None = None,
) -> int:
    """Write finished passes for a server job, and return how many frames had to be simulated.

    `reuse` names an earlier bake. Its frames are copied wherever their particles would be the same.
    """
    with whole_folder(folder, overwrite, "passes", PASS_FILES) as draft:
        obstacle_files: dict[str, dict[str, str]] = {}
        field_key, simulated = _field_key(passes), 0
        earlier = _reusable_frames(reuse, field_key)
        for done, number in enumerate(passes.frames):
            progress("Simulating", done / len(passes.frames))
            files = obstacle_files[str(number)] = _write_obstacles(passes.timeline.obstacles(number), draft)
            if reuse and earlier.get(number) == files.get("shelters", ""):
                shutil.copyfile(_particle_file(reuse, number), _particle_file(draft, number))
            else:
                write_arrays(_particle_file(draft, number), vars(passes.particles(number)))
                simulated += 1
        timeline = passes.timeline
        sky_image = timeline.sky_image and relative_reference(Path(timeline.sky_image), draft)
        content = {
            "shot": relative_reference(passes.shot.folder, draft),
            "shot_content": passes.shot.content,
            "solver_to_world": passes.shot.solver_to_world.tolist(),
            "frames": format_frames(passes.frames),
            "timeline": replace(timeline, sky_image=sky_image).to_json(),
            "obstacles": obstacle_files,
            "field_key": field_key,
        }
        write_document(draft / INDEX, VERSION, content)
    return simulated


def _particle_file(folder: Path, number: int) -> Path:
    return folder / f"{number:04d}.npz"


def _field_key(passes: Passes) -> str | None:
    """A hash of all that decides the projected particles, bar the shelters; None where a script has a say."""
    if not are_built_in(passes.timeline.stack):
        return None
    timeline = passes.timeline.to_json()
    timeline["controls"] = {name: timeline["controls"][name] for name in FIELD_CONTROLS}
    return key_of(
        release(),
        passes.shot.identity,
        timeline | dict.fromkeys(("missed_keys", "sky_image", "regions", "match", "notes")),
    )


def _reusable_frames(folder: Path | None, field_key: str | None) -> dict[int, str]:
    """Each frame of an earlier bake of the same field, with the name of its shelters' file."""
    if folder and field_key:
        with suppress(WCrafterError), reading(folder / INDEX):
            index = read_document(folder / INDEX, VERSION, "passes")
            if index["field_key"] == field_key:
                return {
                    int(number): files.get("shelters", "") for number, files in index["obstacles"].items()
                }
    return {}


def _write_obstacles(obstacles: Obstacles, folder: Path) -> dict[str, str]:
    """Named by content, so that what stands still is stored once."""
    files = {}
    for name, array in vars(obstacles).items():
        if array is not None:
            files[name] = f"{name}-{hashlib.sha256(array.tobytes()).hexdigest()[:16]}.npz"
            if not (folder / files[name]).exists():
                write_arrays(folder / files[name], {name: array})
    return files


def open_passes(folder: Path) -> Passes:
    index = read_document(folder / INDEX, VERSION, "passes")
    with reading(folder / INDEX):
        shot = open_shot(folder / index["shot"]).placed(index["solver_to_world"])
        timeline, frames = Timeline.from_json(index["timeline"]), parse_frames(index["frames"])
        obstacle_files = {int(number): dict(files) for number, files in index["obstacles"].items()}
    if index.get("shot_content", shot.content) != shot.content:
        raise WCrafterError(f"The shot {shot.folder} has changed since {folder} was baked. Bake it again.")

    def obstacles(number: int) -> Obstacles:
        with reading(folder):
            files = obstacle_files.get(number, {})
            return Obstacles(**{name: read_arrays(folder / file)[name] for name, file in files.items()})

    def particles(number: int) -> ProjectedParticles:
        with reading(_particle_file(folder, number)):
            return ProjectedParticles(**read_arrays(_particle_file(folder, number)))

    sky_image = timeline.sky_image and str((folder / timeline.sky_image).resolve())
    timeline = replace(timeline, obstacles=obstacles, sky_image=sky_image)
    return Passes(shot, timeline, frames_within(frames, shot.frames, "shot"), particles)
