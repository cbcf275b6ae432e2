"""Runs the stages on each frame: light, surfaces, sky, haze and particles, from the back to the front."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from wcrafter_addon.core.base.arrays import Array, resize_nearest
from wcrafter_addon.core.shot.classes import GROUND, SUBJECT_CLASSES

from ...base.images import luminance, resize, to_pixels, to_planes
from ...media import Frame
from ..base import Rendered, Rendering
from ..cg import with_cg
from .directed import scale_change, scaled_haze
from .figures import Figure, contact_shade, figures_in
from .grain import lost_grain
from .haze import haze_veil
from .layers import Changes, Veil, colour_layers, matte_layer
from .light import Light, shot_light
from .memory import reuse_freed_memory
from .objects import objects_shade
from .particles import ALL_AT_ONCE, BANDS, particle_veils
from .relight import under_cloud
from .ripples import splash
from .scene import SKY_DEPTH_M, Scene
from .sky import Sky, cut_out_sky, put_in_sky
from .snow import lay_snow
from .sunlight import sun_and_shade_gain
from .surfaces import Surfaces
from .survey import Layout, measure_layout
from .terrain import Terrain
from .water import dull_water
from .wet import soak, wetness

_THREADS_BESIDE = 2
CLASS_LAYERS = ("water", "foliage", "structure", *SUBJECT_CLASSES)


class PhysicalEngine:
    def render(self, rendering: Rendering) -> Iterator[Rendered]:
        reuse_freed_memory()
        footage, frames = rendering.footage, rendering.passes.frames
        light, layout = shot_light(footage, rendering.passes), measure_layout(rendering.passes.shot)
        for frame in footage.read(frames):
            rendering.progress("Rendering", (frame.number - frames[0]) / len(frames))
            yield _render_frame(rendering, frame, light, layout)


def _render_frame(rendering: Rendering, frame: Frame, light: Light, layout: Layout) -> Rendered:
    pass_frame, colour = rendering.passes.frame(frame.number), rendering.footage.colour
    frame, is_clear = with_cg(frame, pass_frame, colour), pass_frame.weather.is_clear
    if is_clear and not rendering.layers:
        return Rendered(frame.number, frame.pixels, frame.alpha)
    plate = to_planes(colour.to_linear(frame.pixels))
    scene = Scene(plate, pass_frame, light.at(plate, pass_frame.weather), layout)
    result, layers = _composite(scene, rendering.layers)
    del scene, plate
    pixels = frame.pixels if is_clear else colour.from_linear(to_pixels(result))
    return Rendered(frame.number, pixels, frame.alpha, layers)


def _composite(scene: Scene, with_layers: bool) -> tuple[Array, dict[str, Array]]:
    """The frame in linear planes and, if asked for, its layers."""
    surfaces = Surfaces(scene)
    # numpy and OpenCV release the interpreter, so stages that do not need each other run side by side.
    with ThreadPoolExecutor(_THREADS_BESIDE) as beside:
        keying = beside.submit(cut_out_sky, scene)
        bands = BANDS if with_layers else ALL_AT_ONCE
        particles = beside.submit(
            particle_veils, scene.picture, scene.frame, scene.light, bands, scene.layout.near_m
        )
        figures = figures_in(scene)
        unshaded = contact_shade(scene, figures)
        log_gain = sun_and_shade_gain(scene, surfaces, unshaded)
        sky, picture = keying.result()
        hazing = beside.submit(haze_veil, scene, sky, figures, unshaded)
        changes = Changes(picture, with_layers)
        mattes = _change_surfaces(scene, surfaces, figures, unshaded, log_gain, sky, changes, beside)
        haze, falling = scaled_haze(scene, hazing.result()), particles.result()

    changes.note("sky")
    haze.cover(picture)
    picture += _grain(scene, picture, sky, haze, mattes["snow"])
    for veil in falling.values():
        veil.cover(picture)
    if not with_layers:
        return picture, {}
    return picture, colour_layers(scene.picture, changes, haze, falling) | _data_layers(scene, sky, mattes)


def _change_surfaces(
    scene: Scene,
    surfaces: Surfaces,
    figures: list[Figure],
    unshaded: Array,
    log_gain: Array,
    sky: Sky,
    changes: Changes,
    beside: Executor,
) -> dict[str, Array]:
    """Turns the foreground, in place, into the scene as clear air would show it. Returns the mattes."""
    picture, solid, terrain = changes.picture, 1 - sky.share, Terrain(scene)
    relight, clouded = scene.relight_scale, scene.clouded
    old_sky = (
        None
        if scene.gloom == 1 and relight is None
        else (scene.picture - picture) * (1 - scene.gloom * clouded)
    )
    sunlit = picture if relight is None else picture.copy()
    wet = snow = np.zeros(solid.shape, np.float32)
    under_cloud(scene, log_gain, picture)
    dull_water(scene, surfaces, picture, solid)
    if relight is not None:
        scale_change(sunlit, picture, relight)
        sky = replace(sky, share=sky.share * clouded)
    changes.note("light")
    unshaded = unshaded * objects_shade(scene)
    if wetness(scene) > 0:
        wet = soak(scene, surfaces, terrain, figures, unshaded, picture, solid, beside)
    changes.note("wetness")
    splash(scene, picture, wet)
    changes.note("splashes")
    if scene.snow_depth > 0:
        snow = lay_snow(scene, surfaces, terrain, figures, unshaded, log_gain, picture, solid, beside)
    changes.note("cover")
    put_in_sky(scene, sky, picture)
    if old_sky is not None:
        picture += old_sky
    return {"wet": wet, "snow": snow}


def _grain(scene: Scene, picture: Array, sky: Sky, haze: Veil, snow: Array) -> Array:
    lost = sky.share * (scene.gloom * scene.clouded)
    lost += snow
    veiled = 1 - lost
    veiled *= haze.alpha
    lost += veiled
    lost *= scene.weather.grain
    return lost_grain(luminance(scene.picture), luminance(picture), lost, scene.coarse_sky)


def _data_layers(scene: Scene, sky: Sky, made: dict[str, Array]) -> dict[str, Array]:
    classes, geometry = scene.frame.classes, scene.frame.geometry
    mattes = {
        "sky": sky.share,
        **made,
        "ground": resize(classes.matte(*GROUND), scene.size),
        "moving": np.maximum(scene.subjects, resize(geometry.moving, scene.size)),
        **{name: resize(classes.matte(name), scene.size) for name in CLASS_LAYERS},
    }
    depth = resize_nearest(np.minimum(geometry.depth, SKY_DEPTH_M), scene.size)
    return {"depth": depth} | {f"matte_{name}": matte_layer(matte) for name, matte in mattes.items()}
