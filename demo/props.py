"""Trees, cars and street furniture, each standing on the origin."""

from itertools import pairwise
from random import Random
from typing import Any

from mathutils import Vector

from .materials import Rgb
from .model import GLASS, IRON, WHITE, Finish, Model, Point, place

WOOD = Finish("plain", (0.28, 0.13, 0.05))


def _direction(random: Random) -> Vector:
    return Vector([random.gauss(0, 1) for _ in range(3)]).normalized()


def foliage(
    model: Model, centre: Point, radii: Point, leaves: int, leaf_m: float, colour: Rgb, random: Random
) -> None:
    for _ in range(leaves):
        outwards = _direction(random)
        at = Vector(centre) + outwards * Vector(radii) * random.random() ** 0.4
        facing = outwards + _direction(random) * 0.8 + Vector((0, 0, 0.5))
        along = facing.cross(_direction(random)).normalized() * leaf_m
        across = facing.cross(along).normalized() * leaf_m * 0.65
        shade = random.uniform(0.75, 1.25)
        green = Finish("leaf", (colour[0] * shade, colour[1] * shade, colour[2]))
        model.face([at - along, at - across, at + along, at + across], green)


def tree(random: Random) -> Any:
    model, bark = Model(), Finish("bark", (0.15, 0.11, 0.075))
    model.box((-0.6, 0.6), (-0.6, 0.6), (0, 0.01), Finish("asphalt", (0.07, 0.045, 0.03)))
    model.tube([((0, 0, 0), 0.2), ((0, 0, 0.3), 0.15), ((0.05, 0, 2.6), 0.12), ((0, 0, 5.5), 0.03)], bark)
    for _ in range(42):
        tip = Vector((0, 0, 5.1)) + _direction(random) * Vector((1.8, 1.8, 1.9)) * random.uniform(0.6, 1)
        fork = Vector((0.04, 0, max(2.4, tip.z - 2.2)))
        model.tube([(fork, 0.05), (fork.lerp(tip, 0.5) - Vector((0, 0, 0.15)), 0.03), (tip, 0.01)], bark, 5)
        colour = (random.uniform(0.07, 0.14), random.uniform(0.16, 0.22), 0.025)
        foliage(model, tip, (0.68, 0.68, 0.45), 230, 0.1, colour, random)
    return model.mesh()


def lamp() -> Any:
    model = Model()
    model.column(0, 0, [(0, 0.13), (0.15, 0.1), (0.9, 0.09), (1.0, 0.055), (3.7, 0.04), (3.85, 0.12)], IRON)
    model.column(0, 0, [(3.85, 0.15), (4.35, 0.27)], Finish("glass", (0.6, 0.6, 0.52)), 4)
    model.column(0, 0, [(4.35, 0.33), (4.55, 0.09), (4.75, 0.01)], IRON, 4)
    return model.mesh()


def bollard() -> Any:
    model = Model()
    model.column(0, 0, [(0, 0.07), (0.75, 0.05), (0.8, 0.07), (0.87, 0.06), (0.9, 0.02)], IRON)
    return model.mesh()


def cafe_table() -> Any:
    model = Model()
    model.column(0, 0, [(0, 0.22), (0.04, 0.03), (0.72, 0.03)], IRON)
    model.column(0, 0, [(0.72, 0.38), (0.75, 0.38)], WHITE, 20)
    for side in (-1, 1):
        model.box((-0.2, 0.2), (side * 0.45, side * 0.85), (0.43, 0.47), WOOD)
        for z in (0.6, 0.76):
            model.box((-0.2, 0.2), (side * 0.84, side * 0.87), (z, z + 0.11), WOOD)
        for x in (-0.19, 0.19):
            for y, height in ((0.47, 0.43), (0.87, 0.87)):
                model.column(x, side * y, [(0, 0.018), (height, 0.018)], IRON, 4)
    return model.mesh()


def planter(random: Random) -> Any:
    model = Model()
    model.column(0, 0, [(0, 0.22), (0.5, 0.32)], Finish("plaster", (0.42, 0.16, 0.07)), 14)
    foliage(model, (0, 0, 0.85), (0.4, 0.4, 0.45), 900, 0.055, (0.05, 0.13, 0.025), random)
    return model.mesh()


# Cross-sections from tail to nose: y, half width, waist and roof heights, and which panels ahead are glass.
_CAR = [
    (-2.05, 0.72, 0.80, 0.84, ""),
    (-2.0, 0.84, 0.93, 0.98, ""),
    (-1.85, 0.87, 0.96, 1.03, "top"),
    (-1.4, 0.88, 0.96, 1.46, ""),
    (-1.2, 0.88, 0.95, 1.48, "side"),
    (-0.4, 0.88, 0.93, 1.5, ""),
    (-0.3, 0.88, 0.93, 1.5, "side"),
    (0.3, 0.88, 0.92, 1.46, "top side"),
    (1.05, 0.88, 0.9, 0.99, ""),
    (1.15, 0.88, 0.89, 0.97, ""),
    (1.9, 0.85, 0.74, 0.82, ""),
    (2.08, 0.68, 0.64, 0.68, ""),
]


def car(at: Point, heading: float, colour: Rgb) -> None:
    body, parts, paint = Model(), Model(), Finish("paint", colour)
    rings = []
    for y, half, waist, roof, _ in _CAR:
        lean = 0.42 * (roof - waist)
        outline = [
            (half - 0.06, 0.2),
            (half, 0.32),
            (half + 0.02, waist - 0.16),
            (half - 0.03, waist),
            (half - 0.05 - lean, roof - 0.05),
            (half - 0.14 - lean, roof),
        ]
        rings.append([(x, y, z) for x, z in outline] + [(-x, y, z) for x, z in reversed(outline)])
    for (rear, front), (*_, glazed) in zip(pairwise(rings), _CAR, strict=False):
        for i in range(12):
            panel = {4: "side", 8: "side", 6: "top"}.get(i, "none")
            finish = GLASS if panel in glazed else IRON if i in (0, 1, 11) else paint
            body.face([rear[i], rear[i - 1], front[i - 1], front[i]], finish, smooth=True)
    for end in (rings[0], rings[-1][::-1]):
        for i in range(5):
            body.face([end[i], end[i + 1], end[-2 - i], end[-1 - i]], paint if i else IRON, smooth=True)
    for side in (-1, 1):
        for y in (-1.25, 1.3):
            for outer, radius, finish in (
                (0.897, 0.38, Finish("plain", (0.003,) * 3)),
                (0.91, 0.315, IRON),
                (0.915, 0.2, Finish("paint", (0.45,) * 3)),
                (0.92, 0.07, IRON),
            ):
                parts.tube(
                    [((side * 0.66, y, 0.315), radius), ((side * outer, y, 0.315), radius)], finish, 20
                )
        parts.box((side * 0.86, side * 1.02), (0.66, 0.74), (0.95, 1.06), paint)
        parts.box((side * 0.44, side * 0.78), (-2.045, -1.85), (0.71, 0.85), IRON)
        parts.box(
            (side * 0.46, side * 0.79), (-2.055, -1.87), (0.73, 0.83), Finish("glass", (0.5, 0.04, 0.01))
        )
        parts.box((side * 0.4, side * 0.7), (1.9, 2.06), (0.57, 0.68), Finish("glass", (0.7, 0.7, 0.7)))
        parts.box((-0.26, 0.26), (side * 2.0, side * 2.09), (0.42, 0.52), Finish("plain", (0.5, 0.5, 0.48)))
        parts.box((-0.7, 0.7), (side * 1.8, side * 2.06), (0.24, 0.38), IRON)
        for y in (-1.0, -0.15):
            parts.box((side * 0.86, side * 0.9), (y, y + 0.18), (0.8, 0.83), IRON)
    parts.box((-0.34, 0.34), (2.0, 2.085), (0.54, 0.63), IRON)
    shell = place(body.mesh(), at, heading)
    shell.modifiers.new("rounded", "SUBSURF").render_levels = 2
    place(parts.mesh(), parent=shell)
