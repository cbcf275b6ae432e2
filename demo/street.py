"""Films a sunny street with Cycles: python -m demo.street OUT.mp4"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import radians, sin
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy

from wcrafter_addon.core.base.arrays import Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import refuse_existing
from wcrafter_addon.core.base.progress import Progress
from wcrafter_server.base.console import progress_bar
from wcrafter_server.media import open_footage, open_output, output_files

from .materials import sky
from .model import place
from .town import build_town

FPS = 24
EYE_HEIGHT_M = 1.6


def set_up(size: Size, samples: int) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    build_town()
    scene.world = sky()
    sun = bpy.data.lights.new("sun", "SUN")
    sun.energy, sun.color, sun.angle = 4.4, (1.0, 0.91, 0.78), radians(0.6)
    place(sun, heading=-54).rotation_euler.x = radians(44)
    scene.camera = place(bpy.data.cameras.new("camera"))
    scene.camera.data.lens = 28

    scene.view_settings.view_transform = "Standard"
    render, cycles = scene.render, scene.cycles
    render.engine, render.use_persistent_data = "CYCLES", True
    render.resolution_x, render.resolution_y = size
    render.image_settings.color_mode, render.image_settings.compression = "RGB", 0
    cycles.samples, cycles.use_adaptive_sampling, cycles.use_light_tree = samples, False, False
    cycles.max_bounces, cycles.diffuse_bounces, cycles.glossy_bounces = 2, 1, 1
    cycles.caustics_reflective, cycles.sample_clamp_indirect = False, 2
    cycles.denoising_prefilter, cycles.denoising_quality = "FAST", "FAST"


def move_camera(seconds: float) -> None:
    """Forwards and across the road, which gives a solver parallax everywhere in the picture."""
    camera = bpy.context.scene.camera
    camera.location = -0.9 + 0.8 * sin(0.9 * seconds), 2 + 2.2 * seconds, EYE_HEIGHT_M
    camera.rotation_euler = radians(94), 0, radians(-11 + 3 * sin(0.7 * seconds))


@contextmanager
def _without_blenders_log() -> Iterator[None]:
    """Cycles prints a line for every step, from C."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def film(output: Path, size: Size, frame_count: int, samples: int, progress: Progress) -> None:
    set_up(size, samples)
    with TemporaryDirectory() as folder:
        for index in range(frame_count):
            progress("Filming the street", index / frame_count)
            move_camera(index / FPS)
            with _without_blenders_log():
                bpy.ops.render.render()
                bpy.data.images["Render Result"].save_render(str(Path(folder, f"{index + 1:04d}.png")))
        frames = open_footage(Path(folder), fps=FPS)
        with open_output(output, frames, frames.frames, overwrite=True) as movie:
            for frame in frames.read():
                movie.write(*frame)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo.street", description=__doc__)
    parser.add_argument("output", type=Path, help="a movie or a #### pattern")
    parser.add_argument("--width", type=int, default=832)
    parser.add_argument("--height", type=int, default=480)
    parser.add_argument("--frames", type=int, default=48, help="how many, at 24 a second")
    parser.add_argument("--samples", type=int, default=6, help="per pixel")
    parser.add_argument("--overwrite", action="store_true")
    given = parser.parse_args()
    if min(given.width, given.height) < 4 or min(given.frames, given.samples) < 1:
        parser.error("The sides start at 4 pixels, and the frames and samples at 1.")
    try:
        for file in output_files(given.output, range(1, given.frames + 1)):
            refuse_existing(file, given.overwrite)
        with progress_bar() as progress:
            film(given.output, (given.width, given.height), given.frames, given.samples, progress)
    except WCrafterError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
