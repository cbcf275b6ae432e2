"""Shots rendered by Blender, with known cameras: `python -m tests.solve.truth_shots NAME DIR`."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.synthetic import camera_at
from wcrafter_addon.core.shot.levelling import best_rotation, degrees_between

SIZE = (480, 270)
FOV = 65.0
HEIGHT_M = 1.65
SLOPE = np.tan(np.radians(18))  # of the hillside, across the view
NAMES = ("turn", "rolled", "wall", "hillside", "above")


def true_cameras(name):
    def camera(position, **angles):
        return camera_at(position, size=SIZE, fov=FOV, **angles)

    if name == "turn":
        angles = np.linspace(0, np.pi / 2, 30)
        return [
            camera((10 * np.cos(a) - 10, 10 * np.sin(a), HEIGHT_M), yaw=np.degrees(a), pitch=-3)
            for a in angles
        ]
    paths = {
        "rolled": lambda t: camera((0.6 * t, 4 * t, HEIGHT_M), yaw=6 * t, pitch=-4, roll=30),
        "wall": lambda t: camera((2.5 * t, 0.4 * t, HEIGHT_M), yaw=3 * t, pitch=2),
        "hillside": lambda t: camera((0, 4 * t, HEIGHT_M), yaw=6 * t, pitch=-4),
        "above": lambda t: camera((8 * t, 3 * t, 35), yaw=4 * t, pitch=-88),
    }
    return [paths[name](t) for t in np.linspace(0, 1, 12)]


def rendered(name, folder):
    """The folder of the shot's frames. Blender runs in a process of its own."""
    command = [sys.executable, "-m", "tests.solve.truth_shots", name, str(folder)]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, capture_output=True, timeout=600)
    return folder


def gravity_error_degrees(cameras, truth):
    return max(
        degrees_between(one.rotation[:, 2], true.rotation[:, 2])
        for one, true in zip(cameras, truth, strict=True)
    )


def path_errors(cameras, truth):
    """Metres RMS after a similarity alignment, the worst rotation in degrees, and length / true length."""
    found, true = (np.array([camera.position for camera in side]) for side in (cameras, truth))
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    found = found @ best_rotation(found, true).T
    rms = np.sqrt(((found * (found * true).sum() / (found**2).sum() - true) ** 2).sum(axis=1).mean())
    traces = [
        np.trace(one.rotation @ cameras[0].rotation.T @ truth[0].rotation @ other.rotation.T)
        for one, other in zip(cameras, truth, strict=True)
    ]
    found_m, true_m = (np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in (found, true))
    return rms, np.degrees(np.arccos(np.clip((min(traces) - 1) / 2, -1, 1))), found_m / true_m


def _blocks(name):
    """(centre, size) of each. They keep clear of the camera's path."""
    if name == "wall":
        return [((0, 8, 10), (80, 1, 20))]
    random = np.random.default_rng(1)
    path = np.array([camera.position[:2] for camera in true_cameras(name)])
    blocks = []
    for x, y in random.uniform(-40, 40, (130, 2)):
        thin = name == "hillside"
        size = (0.4, 0.4, 8) if thin else (*random.uniform(2, 6, 2), random.uniform(3, 11))
        if name == "above" or np.linalg.norm(path - (x, y), axis=1).min() > (3 if thin else 8):
            blocks.append(((x, y, size[2] / 2 - 0.2 + thin * SLOPE * x), size))
    return blocks


def _render(name, folder):
    import bpy
    from mathutils import Matrix

    def glowing(dark, light, scale):
        """Emission needs no light paths, so a few samples give a clean picture."""
        material = bpy.data.materials.new("glow")
        material.use_nodes = True
        nodes, link = material.node_tree.nodes, material.node_tree.links.new
        place, noise, ramp = (
            nodes.new(f"ShaderNode{kind}") for kind in ("NewGeometry", "TexNoise", "ValToRGB")
        )
        for setting, value in {"Scale": scale, "Detail": 4, "Roughness": 0.7}.items():
            noise.inputs[setting].default_value = value
        for stop, position, colour in zip(ramp.color_ramp.elements, (0.35, 0.65), (dark, light), strict=True):
            stop.position, stop.color = position, (*colour, 1)
        link(place.outputs["Position"], noise.inputs["Vector"])
        link(noise.outputs[0], ramp.inputs[0])
        link(ramp.outputs[0], nodes["Material Output"].inputs["Surface"])
        material.cycles.emission_sampling = "NONE"
        return material

    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    bpy.ops.mesh.primitive_plane_add(size=600, rotation=(0, -np.arctan(SLOPE) * (name == "hillside"), 0))
    bpy.context.object.data.materials.append(glowing((0.04, 0.05, 0.03), (0.25, 0.25, 0.2), 1.0))
    paints = [
        glowing(np.multiply(tint, 0.35), tint, 0.8)
        for tint in ((0.8, 0.5, 0.3), (0.2, 0.1, 0.08), (0.5, 0.5, 0.4))
    ]
    for number, (centre, size) in enumerate(_blocks(name)):
        bpy.ops.mesh.primitive_cube_add(size=1, location=centre, scale=size)
        bpy.context.object.data.materials.append(paints[number % 3])
    for x in np.arange(-9, 12, 2.4) if name == "wall" else ():
        bpy.ops.mesh.primitive_cube_add(size=1, location=(x, 7.5, 2.4), scale=(1.1, 0.1, 1.8))
        bpy.context.object.data.materials.append(paints[1])
    scene.world = bpy.data.worlds.new("sky")
    scene.world.color = (0.25, 0.45, 0.85)
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.angle, scene.camera.data.clip_end = np.radians(FOV), 1000
    scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 4, 0, False
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.render.use_persistent_data = True
    for number, camera in enumerate(true_cameras(name), 1):
        scene.camera.matrix_world = Matrix(np.linalg.inv(camera.world_to_camera) @ np.diag([1, -1, -1, 1]))
        scene.render.filepath = str(folder / f"{number:04d}.png")
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    _render(sys.argv[1], Path(sys.argv[2]).resolve())
