"""Arrays into meshes and out of them."""

from collections.abc import Iterator, Mapping

import numpy as np
from bpy.types import Depsgraph, DepsgraphObjectInstance, Mesh, Object

from ...core.base.arrays import Array


def write_points(mesh: Mesh, positions: Array, attributes: Mapping[str, Array]) -> None:
    """Make `mesh` loose points. Blender copies float32 attributes whole; anything else, one by one."""
    mesh.clear_geometry()
    mesh.vertices.add(len(positions))
    for name, values in {"position": positions, **attributes}.items():
        if values.ndim == 2:
            kind, field, dtype = (
                ("FLOAT_VECTOR", "vector", "f4") if values.shape[1] == 3 else ("FLOAT_COLOR", "color", "f4")
            )
        else:
            kind, dtype = {"b": ("BOOLEAN", "?"), "f": ("FLOAT", "f4")}.get(values.dtype.kind, ("INT", "i4"))
            field = "value"
        attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")
        attribute.data.foreach_set(field, np.ascontiguousarray(values, dtype).ravel())
    mesh.update_tag()


def surfaces(depsgraph: Depsgraph) -> Iterator[DepsgraphObjectInstance]:
    """Every mesh, instanced or not. Curves and text come as instances of meshes."""
    return (instance for instance in depsgraph.object_instances if instance.object.type == "MESH")


def owner_of(instance: DepsgraphObjectInstance) -> Object:
    """The object in the scene that it comes from."""
    return (instance.parent if instance.is_instance else instance.object).original


def is_solid(instance: DepsgraphObjectInstance) -> bool:
    """Whether the camera sees a surface there. A box that only bounds fog would otherwise be a wall."""
    tree = instance.object.active_material and instance.object.active_material.node_tree
    output = tree and tree.get_output_node("ALL")
    is_volume = output and output.inputs["Volume"].is_linked and not output.inputs["Surface"].is_linked
    return bool(owner_of(instance).visible_camera and not is_volume)


def triangles_of(instance: DepsgraphObjectInstance) -> Array:
    """(n, 3, 3) float32, in Blender's world."""
    mesh = instance.object.data
    points = np.empty(len(mesh.vertices) * 3, np.float32)
    corners = np.empty(len(mesh.loop_triangles) * 3, np.int32)
    if len(corners):
        mesh.attributes["position"].data.foreach_get("vector", points)
        mesh.loop_triangles.foreach_get("vertices", corners)
    return transformed(points.reshape(-1, 3)[corners], np.array(instance.matrix_world)).reshape(-1, 3, 3)


def transformed(points: Array, matrix: Array) -> Array:
    return (points @ matrix[:3, :3].T + matrix[:3, 3]).astype(np.float32)
