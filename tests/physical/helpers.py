"""Small filmed worlds whose truth is known, and the engine run on them."""

from dataclasses import replace

import numpy as np

from tests.synthetic import camera_at, classes_of, make_shot, paint, trace_depth
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot import Geometry, ShotWriter
from wcrafter_server.engines.base import Rendering
from wcrafter_server.engines.physical import PhysicalEngine
from wcrafter_server.media import open_footage
from wcrafter_server.media.colour import SRGB
from wcrafter_server.media.exr import write_exr

SIZE = (320, 180)
BOX = ((1, 9, 0), (3, 11, 3))


def film(folder, cameras, boxes=(BOX,), retouch=None, ground=True, fps=24):
    """A shot with linear EXR footage. `retouch(linear, camera, depth, index)` edits each picture in place."""
    folder.mkdir(exist_ok=True)
    for index, camera in enumerate(cameras):
        depth = trace_depth(camera, boxes, ground)
        linear = SRGB.to_linear(paint(camera, depth))
        if retouch:
            retouch(linear, camera, depth, index)
        write_exr(folder / f"plate.{index + 1:04d}.exr", {"": linear}, {})
    return make_shot(folder / "shot", cameras, boxes, ground, footage=folder / "plate.####.exr", fps=fps)


def still(folder, **options):
    return film(folder, [camera_at(size=SIZE)], **options)


def with_subject(shot, matte, distance_m, kind="person"):
    """Puts one into the first frame, on paving."""
    known, writer = shot.geometry(1), ShotWriter(shot.folder)
    writer.write_geometry(1, Geometry(np.where(matte, distance_m, known.depth), known.confidence, matte))
    writer.write_classes(1, classes_of([(kind, matte)], sky=known.sky & ~matte, paved=1))
    return shot


def render(shot, preset, frames=None, layers=False, obstacles=None, **settings):
    timeline = load_preset(preset).overridden(settings).timeline(shot.frames)
    if obstacles:
        timeline = replace(timeline, obstacles=lambda _: obstacles)
    passes = simulate_passes(shot, timeline, frames)
    rendering = Rendering(
        open_footage(shot.footage), passes, DiffusionOptions(), layers, shot.folder, shot.folder, unreported
    )
    return list(PhysicalEngine().render(rendering))


def picture(shot, preset, **settings):
    return render(shot, preset, range(1, 2), **settings)[0].pixels


def layers_of(shot, preset, **settings):
    return render(shot, preset, range(1, 2), layers=True, **settings)[0].layers


def around(image, shot, point, radius=2):
    """The pixels that show a point of the world in the first frame."""
    column, row = shot.camera(1).project(np.array(point, float))[0].astype(int)
    return image[row - radius : row + radius + 1, column - radius : column + radius + 1]
