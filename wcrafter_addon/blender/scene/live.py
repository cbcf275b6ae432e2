"""The particles as an object, rewritten whenever the frame or the weather changes."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from ...core.field.particles import Particles
from ...core.field.simulation import ParticleField
from ...core.field.stack import OPERATORS
from ...core.shot import Shot
from ...core.weather.timeline import Obstacles, Timeline
from ..problems import problem_of
from ..session import SESSION
from .animation import sampling
from .hiding import in_sight, kept_share, needs_a_render
from .meshes import write_points
from .obstacles import collection_triangles
from .placement import frame_in, shot_of
from .properties import WCrafterMatte
from .regions import regions_of
from .timeline import needs_evaluation, sample_timeline, with_unkeyed_edits


@dataclass
class Live:
    """A scene's weather as it was last read, with the simulations that carry on from frame to frame."""

    shot: Shot
    timeline: Timeline
    key: object
    shelters: Array | None = None  # of the frame that is being shown
    kept: Array | None = None  # the share of the particles that the viewport shows, over the picture
    kept_for: object = None
    fields: dict[float, ParticleField] = field(default_factory=dict)  # by the share of the density

    def field_at(self, share: float) -> ParticleField:
        if share not in self.fields:
            values = {**self.timeline.values, "density": self.timeline.values["density"] * share}
            thinned = replace(self.timeline, values=values, obstacles=lambda _: Obstacles(self.shelters))
            self.fields = {kept: each for kept, each in self.fields.items() if kept == 1}  # the render's
            self.fields[share] = ParticleField(self.shot, thinned)
        return self.fields[share]


def read_weather(scene: Scene, unkeyed_edits: bool = False) -> Live:
    """The same Live for as long as the shot and the timeline are the same."""
    shot = shot_of(scene)
    timeline = sample_timeline(scene, shot.frames)
    if unkeyed_edits:
        timeline = with_unkeyed_edits(scene, timeline)
    operators = [OPERATORS.get(name) for name in timeline.stack]  # a script may have defined one anew
    key = (
        shot.identity,
        timeline.seed,
        timeline.stack,
        timeline.sky_image,
        timeline.heading,
        operators,
        hash(np.array([*timeline.values.values()]).tobytes()),
    )
    live = SESSION.fields.get(scene.session_uid)
    if not live or live.key != key:
        if live and live.key[0] == shot.identity:
            shot = live.shot  # whose cameras have been read already
        kept = (live.kept, live.kept_for) if live else (None, None)
        live = SESSION.fields[scene.session_uid] = Live(shot, timeline, key, None, *kept)
    return live


def show_particles(scene: Scene, depsgraph: Depsgraph, after_edit: bool = False) -> None:
    """Never raises: what goes wrong is shown in the sidebar, and no particles are."""
    particles = scene.wcrafter.shot.particles
    if not particles or particles.mode != "OBJECT":
        return
    try:
        live = SESSION.fields.get(scene.session_uid)
        # In the window, only the timer may step a stand-in scene: a handler may be on the render's thread.
        rereads = bpy.app.background or not needs_evaluation(scene)
        if after_edit or not live or rereads:
            live = read_weather(scene, unkeyed_edits=after_edit)
        if depsgraph.mode == "RENDER" or not is_covered(scene):
            _write(scene, live, depsgraph)
        SESSION.scene_problems.pop(scene.session_uid, None)
    except Exception as error:  # a script's own operator may raise anything
        SESSION.fields.pop(scene.session_uid, None)
        problem = problem_of(error)
        if SESSION.scene_problems.get(scene.session_uid) != problem:
            SESSION.scene_problems[scene.session_uid] = problem
            SESSION.written.clear()
            particles.data.clear_geometry()


def follow_masks(scene: Scene, playing: bool) -> bool:
    """For the timer: whether it read any. One that cannot be read is left to the preview to report."""
    live, matte = SESSION.fields.get(scene.session_uid), scene.wcrafter.matte
    if not live or is_covered(scene) or (playing and needs_a_render(scene)):
        return False
    frame = frame_in(scene, live.shot)
    settings = [str(getattr(matte, name)) for name in WCrafterMatte.__annotations__]
    wanted = live.shot.content, frame, settings, regions_of(scene), SESSION.mask_edits
    if wanted == live.kept_for:
        return False
    earlier, live.kept, live.kept_for = live.kept, None, wanted
    with suppress(WCrafterError), sampling(scene):
        live.kept = kept_share(scene, live.shot, frame)
    return earlier is not None or live.kept is not None


def is_covered(scene: Scene) -> bool:
    """Whether a picture hides the particles in every 3D view. A take plays faster without them."""
    if bpy.app.background or scene.wcrafter.view == "LIVE":
        return False
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    views = (area.spaces.active.region_3d for area in areas if area.type == "VIEW_3D")
    return all(view.view_perspective == "CAMERA" for view in views)


def _write(scene: Scene, live: Live, depsgraph: Depsgraph) -> None:
    settings, frame = scene.wcrafter, frame_in(scene, live.shot)
    share = 1.0 if depsgraph.mode == "RENDER" else settings.viewport_density
    live.shelters = collection_triangles(scene, settings.shelters, depsgraph)
    mesh = settings.shot.particles.data
    kept = None if depsgraph.mode == "RENDER" else live.kept
    wanted = (
        live.key,
        frame,
        share,
        [each is not None and hash(each.tobytes()) for each in (live.shelters, kept)],
    )
    if SESSION.written.get(mesh.session_uid) != wanted:
        particle_field = live.field_at(share)
        # In a shot of the scene itself, its own objects hide them.
        particles = in_sight(particle_field.at(frame), live.shot, frame, kept, not settings.shot.own_camera)
        write_particles(mesh, particle_field, frame, particles)
        SESSION.written[mesh.session_uid] = wanted


def write_particles(mesh: Mesh, particle_field: ParticleField, frame: int, particles: Particles) -> None:
    shot = particle_field.stage.shot
    weather = particle_field.stage.timeline.at(frame)
    before, after = max(frame - 1, shot.frames[0]), min(frame + 1, shot.frames[-1])
    camera_step = (shot.camera(after).position - shot.camera(before).position) / max(after - before, 1)
    step = particles.velocity / np.float32(shot.fps) - camera_step.astype(np.float32)[:, None]
    attributes = {
        "velocity": particles.velocity.T,
        "streak": (step * (np.float32(weather.shutter_angle / 360) * ~particles.is_splash)).T,
        "diameter_mm": particles.diameter_mm * np.float32(weather.particle_size),
        "fade": particles.fade,
        "opacity": particles.fade * np.float32(weather.particle_opacity),
        "is_snow": particles.is_snow,
        "is_splash": particles.is_splash,
        "id": ((particles.id >> 32) << 22) + particles.id,  # the birth frame's low bits and the birth's place
    }
    write_points(mesh, particles.position.T, attributes)
