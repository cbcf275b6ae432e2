"""Meshes from boxes and tubes, in metres."""

from collections.abc import Sequence
from itertools import pairwise
from math import cos, radians, sin, tau
from typing import Any, NamedTuple

import bpy
from mathutils import Vector

from .materials import Rgb, material

Point = Sequence[float]
Span = tuple[float, float]


class Finish(NamedTuple):
    kind: str  # of material
    colour: Rgb


WHITE = Finish("plain", (0.75, 0.73, 0.68))
IRON = Finish("plain", (0.02, 0.024, 0.026))
GLASS = Finish("glass", (0.012, 0.016, 0.02))


class Model:
    def __init__(self) -> None:
        self._points: dict[tuple[float, ...], int] = {}
        self._faces: list[tuple[list[int], Finish, bool]] = []

    def face(self, corners: Sequence[Point], finish: Finish, smooth: bool = False) -> None:
        # Only smooth faces share corners with their neighbours.
        apart = -1 if smooth else len(self._faces)
        indices = [self._points.setdefault((*corner, apart), len(self._points)) for corner in corners]
        self._faces.append((indices, finish, smooth))

    def box(self, xs: Span, ys: Span, zs: Span, finish: Finish) -> None:
        (x0, x1), (y0, y1) = sorted(xs), sorted(ys)
        self.skin([[(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)] for z in zs], finish)

    def skin(self, rings: Sequence[Sequence[Point]], finish: Finish, smooth: bool = False) -> None:
        """A closed surface through rings of as many points each."""
        for low, high in pairwise(rings):
            for i in range(len(low)):
                self.face([low[i - 1], low[i], high[i], high[i - 1]], finish, smooth)
        self.face(rings[0][::-1], finish)
        self.face(rings[-1], finish)

    def tube(self, path: Sequence[tuple[Point, float]], finish: Finish, sides: int = 10) -> None:
        """Through (centre, radius) pairs. Every ring is square to the line from the first to the last."""
        turn = (Vector(path[-1][0]) - Vector(path[0][0])).to_track_quat("Z", "Y")
        angles = [tau * (side + 0.5) / sides for side in range(sides)]
        circle = [turn @ Vector((cos(angle), sin(angle), 0)) for angle in angles]
        rings = [[tuple(Vector(centre) + out * radius) for out in circle] for centre, radius in path]
        self.skin(rings, finish, smooth=sides > 6)

    def column(self, x: float, y: float, profile: Sequence[Span], finish: Finish, sides: int = 10) -> None:
        """An upright tube through (height, radius) pairs."""
        self.tube([((x, y, z), radius) for z, radius in profile], finish, sides)

    def mesh(self) -> Any:
        mesh = bpy.data.meshes.new("model")
        mesh.from_pydata([point[:3] for point in self._points], [], [face[0] for face in self._faces])
        kinds = sorted({finish.kind for _, finish, _ in self._faces})
        for kind in kinds:
            mesh.materials.append(material(kind))
        mesh.polygons.foreach_set("material_index", [kinds.index(face[1].kind) for face in self._faces])
        mesh.polygons.foreach_set("use_smooth", [face[2] for face in self._faces])
        colours = [part for corners, finish, _ in self._faces for part in (*finish.colour, 1) * len(corners)]
        mesh.color_attributes.new("colour", "FLOAT_COLOR", "CORNER").data.foreach_set("color", colours)
        return mesh


def place(data: Any, at: Point = (0, 0, 0), heading: float = 0, parent: Any = None) -> Any:
    """Put a mesh, a light or a camera in the scene, turned by `heading` degrees about the vertical."""
    placed = bpy.data.objects.new("object", data)
    placed.location, placed.rotation_euler.z, placed.parent = at, radians(heading), parent
    bpy.context.scene.collection.objects.link(placed)
    return placed
