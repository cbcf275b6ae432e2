"""Runs the stages on each frame: light, surfaces, sky, haze and particles, from the back to the front."""

from collections.abc import Iterator

import numpy as np

from wcrafter_addon.core.arrays import Array, resize_nearest
from wcrafter_addon.core.wind import wind_travel

from ..base import Rendered, Rendering
from .haze import haze_veil
from .images import resize, to_pixels, to_planes
from .particles import particle_veils
from .regions import Regions
from .relight import evening, under_cloud
from .scene import Scene
from .sky import cut_out_sky
from .snow import lay_snow, snow_depth
from .survey import lights, measure_layout
from .terrain import Terrain
from .wet import soak, wetness

SKY_DEPTH_M = 1e4


class PhysicalEngine:
    def render(self, rendering: Rendering) -> Iterator[Rendered]:
        footage, passes = rendering.footage, rendering.passes
        shot, timeline, frames = passes.shot, passes.timeline, passes.frames
        layout = measure_layout(shot)
        for frame, light in zip(footage.read(frames), lights(footage, shot, frames), strict=True):
            number = frame.number
            rendering.progress("Rendering", (number - frames[0]) / len(frames))
            clear = timeline.at(number).is_clear
            if clear and not rendering.layers:
                yield Rendered(number, frame.pixels, frame.alpha)
                continue
            scene = Scene(
                to_planes(footage.colour.to_linear(frame.pixels)),
                passes.frame(number),
                light,
                layout,
                timeline.seed,
                (number - shot.frames[0]) / float(shot.fps),
                wind_travel(timeline, shot.fps, number),
            )
            result, layers = composite(scene, rendering.layers)
            pixels = frame.pixels if clear else footage.colour.from_linear(to_pixels(result))
            yield Rendered(number, pixels, frame.alpha, layers)


def composite(scene: Scene, with_layers: bool = False) -> tuple[Array, dict[str, Array]]:
    """The frame in linear planes and, if asked for, its layers."""
    sky, regions = cut_out_sky(scene), Regions(scene)
    solid = 1 - sky.share
    log_gain = evening(scene, regions)
    picture = under_cloud(scene, log_gain, sky.foreground)
    terrain = Terrain(scene)
    wet_matte = snow_matte = np.zeros_like(solid)
    if wetness(scene) > 0:
        picture, wet_matte = soak(scene, regions, terrain, picture, solid)
    if snow_depth(scene) > 0:
        picture, snow_matte = lay_snow(scene, regions, terrain, log_gain, picture, solid)
    picture = picture + sky.behind(scene)

    allowed = None if scene.frame.matte is None else 1 - resize(scene.frame.matte, scene.size)
    if allowed is not None:
        picture = scene.picture + (picture - scene.picture) * allowed
    veils = {"haze": haze_veil(scene, sky, allowed)} | particle_veils(scene.picture, scene.frame, scene.light)

    layers = {}
    if with_layers:
        depth = resize_nearest(np.minimum(scene.frame.geometry.depth, SKY_DEPTH_M), scene.size)
        mattes = {
            "sky": sky.share,
            "snow": snow_matte,
            "wet": wet_matte,
            "ground": regions.ground,
            "moving": 1 - regions.still,
        }
        layers = {"plate": to_pixels(scene.picture), "surface": to_pixels(picture - scene.picture)}
        layers |= {name: veil.rgba for name, veil in veils.items()}
        layers |= {"depth": depth} | {
            f"matte_{name}": resize(each, scene.size) for name, each in mattes.items()
        }
    for veil in veils.values():
        veil.cover(picture)
    return picture, layers
