"""The node groups and materials that draw the particles and the point cloud."""

from typing import Any

import bpy
from bpy.types import Material, NodeSocket, NodeTree

PARTICLES, CLOUD = "WCrafter Particles", "WCrafter Points"


class Graph:
    """Writes a node tree as nested calls."""

    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree

    def node(self, kind: str, inputs: dict[str | int, Any] | None = None, **settings: Any) -> Any:
        """The new node's outputs. Inputs are sockets to link or values to set, by name or place."""
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        column = 0.0
        for socket, value in (inputs or {}).items():
            if isinstance(value, NodeSocket):
                self.tree.links.new(value, node.inputs[socket])
                column = max(column, value.node.location.x + 220)
            else:
                node.inputs[socket].default_value = value
        above = sum(other.location.x == column for other in self.tree.nodes if other != node)
        node.location = column, -220 * above
        return node.outputs

    def attribute(self, name: str, data_type: str = "FLOAT") -> NodeSocket:
        return self.node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type=data_type)["Attribute"]

    def math(self, operation: str, *values: Any) -> NodeSocket:
        return self.node("ShaderNodeMath", dict(enumerate(values)), operation=operation)[0]

    def measure(self, operation: str, *vectors: Any) -> NodeSocket:
        return self.node("ShaderNodeVectorMath", dict(enumerate(vectors)), operation=operation)["Value"]

    def store(self, geometry: NodeSocket, name: str, value: NodeSocket) -> NodeSocket:
        inputs: dict[str | int, Any] = {"Geometry": geometry, "Name": name, "Value": value}
        return self.node("GeometryNodeStoreNamedAttribute", inputs)[0]


def particle_nodes() -> NodeTree:
    """Each point becomes a ball, drawn out along its streak and never thinner than a render can show."""
    if PARTICLES in bpy.data.node_groups:
        return bpy.data.node_groups[PARTICLES]
    graph, given = _group(
        PARTICLES,
        ("Size", "NodeSocketFloat", 1.0, "Multiplies the width of drops and flakes"),
        ("Streak", "NodeSocketFloat", 1.0, "Multiplies the length of their streaks"),
        ("Thinnest", "NodeSocketFloat", 0.0012, "The least width, as a share of the distance to the camera"),
        ("Material", "NodeSocketMaterial", _particle_material(), "It can read the attribute `opacity`"),
    )
    camera = graph.node("GeometryNodeInputActiveCamera")[0]
    eye = graph.node("GeometryNodeObjectInfo", {"Object": camera}, transform_space="RELATIVE")["Location"]
    distance = graph.measure("DISTANCE", graph.node("GeometryNodeInputPosition")[0], eye)
    true_width = graph.math(
        "MULTIPLY", graph.attribute("diameter_mm"), graph.math("DIVIDE", given["Size"], 1e3)
    )
    width = graph.math("MAXIMUM", true_width, graph.math("MULTIPLY", distance, given["Thinnest"]))
    streak = graph.attribute("streak", "FLOAT_VECTOR")
    length = graph.math("MULTIPLY_ADD", graph.measure("LENGTH", streak), given["Streak"], width)
    # What is spread over more than its own size is fainter, though less so than in nature.
    spread = graph.math("POWER", graph.math("DIVIDE", true_width, length), 0.35)
    opacity = graph.math("MINIMUM", graph.math("MULTIPLY", graph.attribute("opacity"), spread), 1)
    ball = graph.node("GeometryNodeMeshIcoSphere", {"Subdivisions": 1, "Radius": 0.6})[0]
    instances = graph.node(
        "GeometryNodeInstanceOnPoints",
        {
            "Points": graph.store(given["Geometry"], "opacity", opacity),
            "Instance": graph.node("GeometryNodeSetShadeSmooth", {0: ball})[0],
            "Rotation": graph.node("FunctionNodeAlignRotationToVector", {"Vector": streak}, axis="Z")[0],
            "Scale": graph.node("ShaderNodeCombineXYZ", {0: width, 1: width, 2: length})[0],
        },
    )[0]
    return _finish(graph, instances, given["Material"])


def cloud_nodes() -> NodeTree:
    """Small solids rather than points, since Solid shading colours only meshes by their attributes."""
    if CLOUD in bpy.data.node_groups:
        return bpy.data.node_groups[CLOUD]
    graph, given = _group(
        CLOUD,
        ("Size", "NodeSocketFloat", 1.0, "Multiplies the size of the points"),
        ("Most Shown", "NodeSocketInt", 80_000, "The viewport shows an even sample of this many points"),
        ("Material", "NodeSocketMaterial", _cloud_material(), ""),
    )
    count = graph.node("GeometryNodeAttributeDomainSize", {0: given["Geometry"]})["Point Count"]
    share = graph.math("DIVIDE", given["Most Shown"], count)
    shown = graph.node("FunctionNodeRandomValue", {"Probability": share}, data_type="BOOLEAN")["Value"]
    solid = graph.node("GeometryNodeMeshCone", {"Vertices": 3, "Depth": 1.4}, fill_type="NGON")[0]
    radius = graph.math("MULTIPLY", graph.attribute("spacing"), given["Size"])
    inputs: dict[str | int, Any] = {"Points": given["Geometry"], "Selection": shown, "Instance": solid}
    instances = graph.node("GeometryNodeInstanceOnPoints", inputs | {"Scale": radius})[0]
    # The first mesh of a join decides which colour attribute is the active one.
    joined = graph.node(
        "GeometryNodeJoinGeometry", {0: graph.node("GeometryNodeRealizeInstances", {0: instances})[0]}
    )[0]
    first = graph.node("GeometryNodeInputIndex")[0]
    one_point = graph.node("GeometryNodeDeleteGeometry", {0: given["Geometry"], "Selection": first})[0]
    graph.tree.links.new(one_point, joined.node.inputs[0])
    return _finish(graph, joined, given["Material"])


def _group(name: str, *inputs: tuple[str, str, Any, str]) -> tuple[Graph, Any]:
    tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
    tree.is_modifier = True
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    for label, kind, default, tooltip in inputs:
        tree.interface.new_socket(label, description=tooltip, socket_type=kind).default_value = default
    graph = Graph(tree)
    return graph, graph.node("NodeGroupInput")


def _finish(graph: Graph, instances: NodeSocket, material: NodeSocket) -> NodeTree:
    # One mesh draws many times faster than as many instances.
    mesh = graph.node("GeometryNodeRealizeInstances", {0: instances})[0]
    graph.node(
        "NodeGroupOutput", {0: graph.node("GeometryNodeSetMaterial", {0: mesh, "Material": material})[0]}
    )
    return graph.tree


def _material(name: str) -> tuple[Material, Graph]:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.node_tree.nodes.clear()
    return material, Graph(material.node_tree)


def _particle_material() -> Material:
    material, graph = _material(PARTICLES)
    material.diffuse_color = 0.9, 0.95, 1, 1
    soft_rim = graph.math("SUBTRACT", 1, graph.node("ShaderNodeLayerWeight", {"Blend": 0.6})["Facing"])
    opacity = graph.math(
        "MULTIPLY", graph.node("ShaderNodeAttribute", attribute_name="opacity")["Fac"], soft_rim
    )
    white = (0.9, 0.93, 1, 1)
    # A little light of their own stands for the sky's, which a scene of footage and CG seldom has.
    surface: dict[str | int, Any] = {"Base Color": white, "Emission Color": white, "Emission Strength": 0.3}
    shader = graph.node("ShaderNodeBsdfPrincipled", surface | {"Alpha": opacity})[0]
    graph.node("ShaderNodeOutputMaterial", {"Surface": shader})
    material.cycles.emission_sampling = "NONE"
    return material


def _cloud_material() -> Material:
    material, graph = _material(CLOUD)
    colour = graph.node("ShaderNodeAttribute", attribute_name="colour")["Color"]
    graph.node("ShaderNodeOutputMaterial", {"Surface": graph.node("ShaderNodeEmission", {0: colour})[0]})
    return material
