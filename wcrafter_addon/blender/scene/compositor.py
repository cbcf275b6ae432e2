"""The compositor's tree for a take's layers: each through a grade of its own, stacked as the take is."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Image, NodeSocket, NodeTree, Scene

from ...core.base.errors import WCrafterError
from ...core.base.sequences import frame_files
from ...core.take_folders import LAYERS, StoredTake
from . import paths
from .nodes import Graph

_LAYERS, _GRADE, _STACKED = "WCrafter Layers", "WCrafter Grade", "WCrafter Stack"
_ADDED = ("light", "wetness", "splashes", "cover", "sky")
_ADDED_WHOLE = ("surface", "particles")  # where a take has no such parts, as the diffusion engine's has not
_LAID_OVER = ("haze", "particles_far", "particles_middle", "particles_near")
_WHITE = (1, 1, 1, 1)
_COLUMN, _ROW, _WIDTH = 320, 190, 200


def build_compositor(scene: Scene, take: StoredTake) -> None:
    """The artist's own nodes stay. So do the grades, when the tree is built again for another take."""
    tree, image = _tree(scene, create=True), _layers_image(take)
    source = tree.nodes.get(_LAYERS)
    source = source or Graph(tree).node("CompositorNodeImage", name=_LAYERS, label="Layers").data
    earlier, source.image = source.image, image
    if earlier and not earlier.users:
        bpy.data.images.remove(earlier)
    source.frame_start, source.frame_duration = take.frames[0], len(take.frames)
    source.frame_offset, source.use_auto_refresh = take.frames[0] - 1, True
    _stack(Graph(tree), source)
    scene.render.use_compositing = True


def composites_a_take(scene: Scene) -> bool:
    return bool((tree := _tree(scene)) and _LAYERS in tree.nodes)


def _layers_image(take: StoredTake) -> Image:
    patterns = take.folder / LAYERS, Path(take.manifest["layers"] or take.folder / LAYERS)
    if not (file := next(filter(None, (frame_files(each).get(take.frames[0]) for each in patterns)), None)):
        raise WCrafterError(
            f"{take.folder.name} has no layers. Tick Output > Compositing Layers, and render it again."
        )
    image = bpy.data.images.load(str(file))
    image.name, image.filepath, image.source = f"{take.folder.name} layers", paths.stored(file), "SEQUENCE"
    image.colorspace_settings.name = "Linear Rec.709"
    return image


def _tree(scene: Scene, create: bool = False) -> NodeTree:
    if bpy.app.version >= (5, 0):
        if create and not scene.compositing_node_group:
            scene.compositing_node_group = bpy.data.node_groups.new("Weather", "CompositorNodeTree")
        return scene.compositing_node_group
    if create:
        is_new, scene.use_nodes = not scene.node_tree, True
        if is_new:  # with its Render Layers node, Blender would render the 3D scene for nothing
            scene.node_tree.nodes.clear()
    return scene.node_tree


def _stack(graph: Graph, source: Any) -> None:
    nodes = graph.tree.nodes
    added = _ADDED if _ADDED[0] in source.outputs else _ADDED_WHOLE
    names = [name for name in ("plate", *added, *_LAID_OVER) if name in source.outputs]
    ours = [node for node in nodes if node.name.startswith((_GRADE, _STACKED))]
    if {node.name for node in ours if node.name.startswith(_GRADE)} == {f"{_GRADE} {name}" for name in names}:
        for name in names:  # whose links are gone if the layers' node was deleted
            if not (socket := nodes[f"{_GRADE} {name}"].inputs[0]).is_linked:
                graph.tree.links.new(source.outputs[name], socket)
        return
    for node in ours:
        nodes.remove(node)
    top = min((node.location.y - 2 * _ROW for node in nodes if node != source), default=0)
    source.location, source.width, picture = (0, top), _WIDTH, None
    for row, name in enumerate(names):
        label, y = name.replace("_", " ").title(), top - row * _ROW
        grade = graph.node(
            "CompositorNodeGroup", name=f"{_GRADE} {name}", label=label, node_tree=_grade(name in _LAID_OVER)
        ).data
        graph.tree.links.new(source.outputs[name], grade.inputs[0])
        grade.location, grade.width, layer = (_COLUMN, y), _WIDTH, grade.outputs[0]
        if picture:
            layer = _mix(graph, "ADD", picture, layer) if name in added else _over(graph, picture, layer)
            layer.node.name, layer.node.location = f"{_STACKED} {name}", (2 * _COLUMN, y)
        picture = layer
    viewer = graph.node("CompositorNodeViewer", name=f"{_STACKED} viewer").data
    for row, output in enumerate((_output(graph), viewer)):
        graph.tree.links.new(picture, output.inputs[0])
        output.location = 3 * _COLUMN, y + row * _ROW


def _grade(is_veil: bool) -> NodeTree:
    """Only products and sums, since a layer may be negative. A veil's gain thins it."""
    name = f"{_GRADE} of a Veil" if is_veil else _GRADE
    if name in bpy.data.node_groups:
        return bpy.data.node_groups[name]
    tree = bpy.data.node_groups.new(name, "CompositorNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Image", in_out=direction, socket_type="NodeSocketColor")
    tree.interface.new_socket("Tint", socket_type="NodeSocketColor").default_value = _WHITE
    gain = tree.interface.new_socket("Gain", socket_type="NodeSocketFloat")
    gain.default_value, gain.min_value, gain.max_value = 1, 0, 2
    graph = Graph(tree)
    given = graph.node("NodeGroupInput")
    tinted = _mix(graph, "MULTIPLY", given["Image"], given["Tint"])
    if is_veil:
        graded = graph.node("CompositorNodeSetAlpha", {0: tinted, 1: given["Gain"]})[0]
    else:
        graded = _mix(graph, "MULTIPLY", tinted, given["Gain"])
    graph.node("NodeGroupOutput", {0: graded})
    return tree


def _mix(graph: Graph, operation: str, first: NodeSocket, second: NodeSocket) -> NodeSocket:
    """It keeps the first one's alpha."""
    kind = "ShaderNodeMixRGB" if bpy.app.version >= (5, 0) else "CompositorNodeMixRGB"
    return graph.node(kind, {0: 1, 1: first, 2: second}, blend_type=operation)[0]


def _over(graph: Graph, behind: NodeSocket, front: NodeSocket) -> NodeSocket:
    first = int(bpy.app.version < (5, 0))
    return graph.node("CompositorNodeAlphaOver", {first: behind, first + 1: front})[0]


def _output(graph: Graph) -> Any:
    kind = "NodeGroupOutput" if bpy.app.version >= (5, 0) else "CompositorNodeComposite"
    if kind == "NodeGroupOutput" and not graph.tree.interface.items_tree:
        graph.tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    return next((node for node in graph.tree.nodes if node.bl_idname == kind), None) or graph.node(kind).data
