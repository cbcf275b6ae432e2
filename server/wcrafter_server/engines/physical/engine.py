"""Runs the stages on each frame: light, surfaces, sky, haze and particles, from the back to the front."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wcrafter_addon.core.base.arrays import Array, resize_nearest
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES

from ...base.images import resize, to_pixels, to_planes
from ...media import Frame
from ..base import Rendered, Rendering
from .haze import haze_veil
from .layers import Veil
from .particles import ALL_AT_ONCE, BANDS, particle_veils
from .relight import sun_and_shade_gain, under_cloud
from .scene import Scene
from .sky import Sky, cut_out_sky
from .snow import lay_snow, snow_depth
from .surfaces import Surfaces
from .survey import Layout, Light, lights, measure_layout
from .terrain import Terrain
from .wet import soak, wetness

SKY_DEPTH_M = 1e4
CLASS_LAYERS = ("water", "foliage", "structure", *SUBJECT_CLASSES)


class PhysicalEngine:
    def render(self, rendering: Rendering) -> Iterator[Rendered]:
        footage, shot, frames = rendering.footage, rendering.passes.shot, rendering.passes.frames
        layout = measure_layout(shot)
        for frame, light in zip(footage.read(frames), lights(footage, shot, frames), strict=True):
            rendering.progress("Rendering", (frame.number - frames[0]) / len(frames))
            yield _render_frame(rendering, frame, light, layout)


def _render_frame(rendering: Rendering, frame: Frame, light: Light, layout: Layout) -> Rendered:
    pass_frame, colour = rendering.passes.frame(frame.number), rendering.footage.colour
    is_clear = pass_frame.weather.is_clear
    if is_clear and not rendering.layers:
        return Rendered(frame.number, frame.pixels, frame.alpha)
    scene = Scene(to_planes(colour.to_linear(frame.pixels)), pass_frame, light, layout)
    result, layers = _composite(scene, rendering.layers)
    del scene
    pixels = frame.pixels if is_clear else colour.from_linear(to_pixels(result))
    return Rendered(frame.number, pixels, frame.alpha, layers)


def _composite(scene: Scene, with_layers: bool) -> tuple[Array, dict[str, Array]]:
    """The frame in linear planes and, if asked for, its layers."""
    surfaces = Surfaces(scene)
    # numpy and OpenCV release the interpreter, so what does not need the surfaces runs beside them.
    with ThreadPoolExecutor(1) as beside:
        keying = beside.submit(cut_out_sky, scene)
        bands = BANDS if with_layers else ALL_AT_ONCE
        particles = beside.submit(particle_veils, scene.picture, scene.frame, scene.light, bands)
        log_gain = sun_and_shade_gain(scene, surfaces)
        sky, picture = keying.result()
        haze = beside.submit(haze_veil, scene, sky)
        mattes = _change_surfaces(scene, surfaces, log_gain, sky, picture)
        veils = {"haze": haze.result()} | particles.result()

    layers = {}
    if with_layers:
        layers = _layers(scene, sky, picture, veils, mattes)
    for veil in veils.values():
        veil.cover(picture)
    return picture, layers


def _change_surfaces(
    scene: Scene, surfaces: Surfaces, log_gain: Array, sky: Sky, picture: Array
) -> dict[str, Array]:
    """Turns the foreground, in place, into the scene as clear air would show it. Returns the mattes."""
    old_sky = (scene.picture - picture) * (1 - scene.gloom) if scene.gloom < 1 else None
    solid, terrain = 1 - sky.share, Terrain(scene)
    still = np.maximum(solid - scene.subjects, 0)
    under_cloud(scene, log_gain, picture)
    wet = snow = np.zeros_like(solid)
    if wetness(scene) > 0:
        wet = soak(scene, surfaces, terrain, picture, solid, still)
    if snow_depth(scene) > 0:
        snow = lay_snow(scene, surfaces, terrain, log_gain, picture, solid, still)
    for plane, cloud in zip(picture, sky.cloud * scene.gloom, strict=True):
        plane += resize(cloud, scene.size) * sky.share
    if old_sky is not None:
        picture += old_sky
    return {"wet": wet, "snow": snow}


def _layers(
    scene: Scene, sky: Sky, surfaces: Array, veils: dict[str, Veil], mattes: dict[str, Array]
) -> dict[str, Array]:
    classes = scene.frame.classes
    return {
        "plate": to_pixels(scene.picture),
        "surface": to_pixels(surfaces - scene.picture),
        **{name: veil.rgba for name, veil in veils.items()},
        "depth": resize_nearest(np.minimum(scene.frame.geometry.depth, SKY_DEPTH_M), scene.size),
        "matte_sky": sky.share,
        **{f"matte_{name}": resize(matte, scene.size) for name, matte in mattes.items()},
        "matte_ground": resize(classes.matte(*GROUND), scene.size),
        "matte_moving": np.maximum(scene.subjects, resize(scene.frame.geometry.moving, scene.size)),
        **{f"matte_{name}": resize(classes.matte(name), scene.size) for name in CLASS_LAYERS},
    }
