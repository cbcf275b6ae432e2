"""Speed of the add-on: `python -m benchmarks.blender [BLENDER]`.

The first rows run on the bpy module. The rest need a Blender executable and Xvfb, and run in its window.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import bpy
import numpy as np

from tests.blender.scenes import BOXES
from tests.blender.window import clean_environment, install_zip, run_session
from tests.synthetic import camera_at, paint, trace_depth
from wcrafter_addon import blender as addon
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.live import write_particles
from wcrafter_addon.blender.scene.meshes import write_points
from wcrafter_addon.blender.scene.nodes import Graph
from wcrafter_addon.core.field.simulation import ParticleField
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import Cloud, Geometry, Report, Shot, new_shot, open_shot

FULL_HD = 1920, 1080
PARTICLES = 100_000


def row(what: str, ms: float, beside: str) -> None:
    print(f"{what:<62}{ms:>7.1f} ms   {beside}", flush=True)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def full_hd_shot(folder: Path, frames: int, points: int, footage: Path | None = None) -> Shot:
    """A walk forwards. Every frame is given the first one's depth, which costs the same to read."""
    cameras = [camera_at((0, 0.05 * index, 1.6), pitch=-5, size=FULL_HD) for index in range(frames)]
    depth, dice = trace_depth(cameras[0].resized((640, 360)), BOXES), np.random.default_rng(0)
    cloud = Cloud(dice.uniform((-20, 0, 0), (20, 90, 1), (points, 3)), dice.integers(0, 256, (points, 3)))
    with new_shot(folder) as writer:
        writer.write_geometry(1, Geometry(depth, np.ones_like(depth), np.zeros(depth.shape, bool)))
        for frame in range(2, frames + 1):
            os.link(writer.folder / "geometry/0001.npz", writer.folder / f"geometry/{frame:04d}.npz")
        writer.finish(
            cameras=cameras,
            cloud=cloud,
            footage=footage,
            first_frame=1,
            fps=Fraction(24),
            solver_to_world=np.eye(4),
            report=Report("synthetic", "import"),
        )
    return open_shot(folder)


def write_movie(file: Path, frames: int) -> Path:
    camera = camera_at(pitch=-5, size=FULL_HD)
    grain = np.random.default_rng(0).normal(0, 4, (FULL_HD[1], FULL_HD[0], 1))
    picture = (paint(camera, trace_depth(camera, BOXES)) * 255 + grain).clip(0, 255).astype(np.uint8)
    with av.open(file, "w") as movie:
        stream = movie.add_stream("libx264", 24, options={"preset": "veryfast"})
        stream.width, stream.height = FULL_HD
        for index in range(frames):
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, 2 * index, axis=1))))
        movie.mux(stream.encode())
    return file


def open_and_scrub(shot: Shot) -> None:
    scene = bpy.context.scene
    ms = milliseconds(lambda: bpy.ops.wcrafter.open_shot(filepath=str(shot.folder)))
    row("open 1,000 frames and a million points, particles shown", ms, "goal 2,000")
    for preset in ("rain-moderate", "blizzard"):
        api.apply_preset(preset)
        times = []
        for frame in (1000, 37, 512, 900, 250):
            api.set_weather(wind_speed={1: 0, 1000: frame / 100})
            times.append(milliseconds(lambda frame=frame: scene.frame_set(frame)))
        row(f"{preset}: any frame after a key change, worst of 5", max(times), "goal 500")
        times = [milliseconds(lambda frame=frame: scene.frame_set(frame)) for frame in range(251, 275)]
        row(f"{preset}: playing, a frame", float(np.median(times)), "24 fps is 41.7")


def simulation_zone() -> bpy.types.NodeTree:
    """The peer: gravity, wind and an octave of 4D noise added to a velocity, which moves the points."""
    tree = bpy.data.node_groups.new("Zone", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    graph = Graph(tree)
    start, end = (tree.nodes.new(f"GeometryNodeSimulation{side}") for side in ("Input", "Output"))
    start.pair_with_output(end)
    tree.links.new(graph.node("NodeGroupInput")[0], start.inputs["Geometry"])
    seconds = graph.node("GeometryNodeInputSceneTime")["Seconds"]
    noise = graph.node("ShaderNodeTexNoise", {"W": seconds, "Detail": 0}, noise_dimensions="4D")["Color"]

    def vector(operation: str, *inputs: object) -> bpy.types.NodeSocket:
        return graph.node("ShaderNodeVectorMath", dict(enumerate(inputs)), operation=operation)[0]

    step_s = start.outputs["Delta Time"]
    velocity = graph.attribute("velocity", "FLOAT_VECTOR")
    faster = vector("MULTIPLY_ADD", vector("ADD", noise, (1, 0, -9.8)), step_s, velocity)
    inputs = {"Geometry": start.outputs["Geometry"], "Name": "velocity", "Value": faster}
    points = graph.node("GeometryNodeStoreNamedAttribute", inputs, data_type="FLOAT_VECTOR")[0]
    moved = graph.node("GeometryNodeSetPosition", {0: points, "Offset": vector("MULTIPLY", velocity, step_s)})
    tree.links.new(moved[0], end.inputs["Geometry"])
    graph.node("NodeGroupOutput", {0: end.outputs["Geometry"]})
    return tree


def against_a_simulation_zone(shot: Shot) -> None:
    """Both give Blender evaluated points with attributes. Neither row draws them."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene, mesh = bpy.context.scene, bpy.data.meshes.new("Points")
    points = bpy.data.objects.new("Points", mesh)
    scene.collection.objects.link(points)

    def a_frame(write: Callable[[int], object]) -> float:
        return float(
            np.median([milliseconds(lambda at=at: (write(at), scene.frame_set(at))) for at in range(1, 21)])
        )

    timeline = load_preset("snow-heavy").timeline(shot.frames)
    share = PARTICLES / len(ParticleField(shot, timeline).state(1))
    field = ParticleField(
        shot, replace(timeline, values={**timeline.values, "density": timeline.values["density"] * share})
    )

    def write_all(frame: int) -> None:
        particles = field.state(frame)
        write_points(mesh, particles.position.T, {"velocity": particles.velocity.T})

    ours, count = a_frame(write_all), len(mesh.vertices)
    shown, shown_count = (
        a_frame(lambda frame: write_particles(mesh, field, frame + 20, field.at(frame + 20))),
        len(mesh.vertices),
    )
    write_all(41)
    tree = simulation_zone()
    points.modifiers.new("Zone", "NODES").node_group = tree
    points.use_simulation_cache = False
    peer = a_frame(lambda frame: None)
    row(f"simulation zone with 4D noise, {len(mesh.vertices):,} points", peer, "the peer")
    row(f"{count:,} particles stepped and written", ours, f"{peer / ours:.1f} times as fast; goal 4")
    row(
        f"the same as the add-on shows them: {shown_count:,}, 8 attributes",
        shown,
        f"{peer / shown:.1f} times as fast",
    )
    next(node for node in tree.nodes if node.type == "TEX_NOISE").noise_dimensions = "3D"
    still = a_frame(lambda frame: None)
    row(
        "simulation zone with 3D noise, which does not change in time",
        still,
        f"ours is {still / ours:.1f} times as fast",
    )


def in_the_window(blender: str, folder: Path) -> None:
    shot = full_hd_shot(folder / "short", 48, 50_000, write_movie(folder / "plate.mp4", 48))
    environment = clean_environment(folder)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    install_zip(blender, folder, environment)
    session = Path(__file__).with_name("blender_window.py")
    for what, (ms, beside) in run_session(blender, session, folder, environment, shot=shot.folder).items():
        row(what, ms, beside)


def main() -> None:
    blender = sys.argv[1] if sys.argv[1:] else os.environ.get("BLENDER") or shutil.which("blender")
    with tempfile.TemporaryDirectory() as name:
        os.environ["WCRAFTER_HOME"] = str(Path(name) / "home")
        addon.register()
        bpy.ops.wm.read_homefile(use_empty=True)
        shot = full_hd_shot(Path(name) / "long", 1000, 1_000_000)
        open_and_scrub(shot)
        against_a_simulation_zone(shot)
        addon.unregister()
        if blender:
            in_the_window(blender, Path(name))
        else:
            print("The rows of the window need a Blender executable: name it, or set BLENDER.")


if __name__ == "__main__":
    main()
