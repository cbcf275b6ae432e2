"""Procedural surfaces and sky. A surface takes its colour from the mesh, and adds grain, joints and gloss."""

from functools import cache
from typing import Any

import bpy

Rgb = tuple[float, float, float]

# Stands in for the later bounces of light, which would cost time and add noise.
FILL_LIGHT = 0.05


class Graph:
    def __init__(self, owner: Any) -> None:
        if not owner.node_tree:
            owner.use_nodes = True
        self.tree = owner.node_tree
        self.tree.nodes.clear()

    def node(self, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
        """Add a node whose inputs are values or other nodes' outputs, and return its outputs."""
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(node, name, value)
        for name, value in (inputs or {}).items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[name])
            else:
                node.inputs[name].default_value = value
        return node.outputs

    def vector(self, operation: str, first: Any, second: Any) -> Any:
        outputs = self.node("VectorMath", {0: first, 1: second}, operation=operation)
        return outputs["Value" if operation == "DOT_PRODUCT" else "Vector"]

    def remap(self, value: Any, source: tuple[float, float], target: tuple[float, float] = (0, 1)) -> Any:
        return self.node("MapRange", dict(enumerate((value, *source, *target))))[0]

    def mix(self, share: Any, *colours: Any) -> Any:
        first, second = ((*each, 1) if isinstance(each, tuple) else each for each in colours)
        return self.node("Mix", {0: share, 6: first, 7: second}, data_type="RGBA")[2]

    def noise(self, place: Any, scale: float, detail: float, roughness: float) -> Any:
        inputs = {"Vector": place, "Scale": scale, "Detail": detail, "Roughness": roughness}
        return self.node("TexNoise", inputs, noise_dimensions="2D")[0]

    def bricks(self, place: Any, width: float, height: float, joint: float, joint_shade: float) -> Any:
        shades = {"Color1": 0.75, "Color2": 1.15, "Mortar": joint_shade}
        inputs = {
            "Vector": place,
            "Scale": 1,
            "Brick Width": width,
            "Row Height": height,
            "Mortar Size": joint,
        }
        return self.node("TexBrick", inputs | {name: (shade,) * 4 for name, shade in shades.items()})[0]


@cache
def material(kind: str) -> Any:
    made = bpy.data.materials.new(kind)
    graph = Graph(made)
    colour = graph.node("VertexColor", layer_name="colour")[0]
    if kind == "lettering":  # text has no mesh to hold a colour
        colour = (0.8, 0.7, 0.45, 1)
    for shade in _shading(graph, kind):
        colour = graph.vector("MULTIPLY", colour, shade)
    diffuse = graph.node("BsdfDiffuse", {"Color": colour})[0]
    fill = graph.node("Emission", {"Color": colour, "Strength": FILL_LIGHT * (3 if kind == "leaf" else 1)})[0]
    surface = graph.node("AddShader", {0: diffuse, 1: fill})[0]
    if kind in ("glass", "paint"):
        mirror = graph.node("BsdfAnisotropic", {"Roughness": 0.0 if kind == "glass" else 0.08})[0]
        share = graph.node("Fresnel", {"IOR": 2.3 if kind == "glass" else 1.7})[0]
        surface = graph.node("MixShader", {0: share, 1: surface, 2: mirror})[0]
    graph.node("OutputMaterial", {"Surface": surface})
    made.cycles.emission_sampling = "NONE"
    return made


def _shading(graph: Graph, kind: str) -> list[Any]:
    """Factors around 1 that vary the colour from place to place."""
    ground = graph.node("NewGeometry")["Position"]
    wall = graph.node(
        "CombineXYZ",
        {i: graph.vector("DOT_PRODUCT", ground, axis) for i, axis in enumerate([(1, 1, 0), (0, 0, 1)])},
    )[0]

    def stains(place: Any, scale: float, amount: float, detail: float = 5) -> Any:
        return graph.remap(graph.noise(place, scale, detail, 0.75), (0.3, 0.7), (1 - amount, 1 + amount))

    match kind:
        case "asphalt":
            tyre_tracks = graph.vector("MULTIPLY", ground, (1, 0.06, 1))
            return [stains(ground, 0.5, 0.2), stains(ground, 14, 0.22, 1), stains(tyre_tracks, 0.9, 0.16, 1)]
        case "paving":
            return [graph.bricks(ground, 0.6, 0.4, 0.012, 0.4), stains(ground, 0.8, 0.18)]
        case "brick":
            return [graph.bricks(wall, 0.3, 0.1, 0.009, 1.7), stains(wall, 0.7, 0.25, 3)]
        case "stone":
            return [graph.bricks(wall, 0.9, 0.42, 0.014, 0.45), stains(wall, 1.2, 0.15, 3)]
        case "tiles":
            return [graph.bricks(wall, 0.28, 0.2, 0.025, 0.45)]
        case "plaster":
            return [stains(graph.vector("MULTIPLY", wall, (1, 0.4, 1)), 0.8, 0.13)]
        case "bark":
            return [stains(graph.vector("MULTIPLY", wall, (1, 0.25, 1)), 14, 0.55, 2)]
    return []


def sky() -> Any:
    world = bpy.data.worlds.new("sky")
    graph = Graph(world)
    direction = graph.node("TexCoord")["Generated"]
    height = graph.vector("DOT_PRODUCT", direction, (0, 0, 1))
    blue = graph.mix(graph.remap(height, (0, 0.42)), (0.5, 0.68, 0.92), (0.11, 0.29, 0.74))
    on_cloud_layer = graph.vector("DIVIDE", direction, graph.remap(height, (0, 1), (0.22, 1.22)))
    thickness = graph.noise(graph.vector("ADD", on_cloud_layer, (3.1, 7.4, 0)), 1.7, 7, 0.58)
    cloud = graph.mix(graph.remap(thickness, (0.6, 0.75)), (0.97, 0.96, 0.95), (0.66, 0.7, 0.79))
    seen = graph.node("Background", {"Color": graph.mix(graph.remap(thickness, (0.51, 0.61)), blue, cloud)})[
        0
    ]
    # An even sky lights the street with less noise than the one that is seen.
    lighting = graph.node("Background", {"Color": (0.55, 0.68, 0.95, 1)})[0]
    surface = graph.node("MixShader", {0: graph.node("LightPath")["Is Diffuse Ray"], 1: seen, 2: lighting})[0]
    graph.node("OutputWorld", {"Surface": surface})
    world.cycles.sampling_method = "NONE"
    return world
