"""Houses with shops below. Each front runs along +X from the origin, and faces -Y."""

from itertools import pairwise
from math import cos, radians, sin
from random import Random
from typing import Any

import bpy

from .materials import Rgb, material
from .model import GLASS, IRON, WHITE, Finish, Model, Point, Span, place
from .props import foliage

SHOP_M, STOREY_M, DEPTH_M, REVEAL_M = 3.7, 2.9, 9.0, 0.2
STONE = Finish("stone", (0.5, 0.44, 0.35))
TRIM = Finish("plaster", (0.72, 0.68, 0.6))
ROOFS = [Finish("tiles", (0.3, 0.09, 0.04)), Finish("tiles", (0.08, 0.085, 0.1))]
JOINERY = [(0.015, 0.09, 0.06), (0.22, 0.02, 0.02), (0.02, 0.06, 0.16), (0.1, 0.2, 0.2), (0.09, 0.04, 0.02)]


def house(
    at: Point,
    heading: float,
    width: float,
    storeys: int,
    wall: Finish,
    shop: str,
    awning: Rgb | None,
    random: Random,
) -> None:
    model, top = Model(), SHOP_M + storeys * STOREY_M
    joinery = Finish("plain", random.choice(JOINERY))
    model.box((0, width), (REVEAL_M, DEPTH_M), (0, top), wall)
    bays = round(width / 2.4)
    centres = [width * (bay + 0.5) / bays for bay in range(bays)]
    edges = [0, *(centre + side for centre in centres for side in (-0.55, 0.55)), width]
    for pier in zip(edges[::2], edges[1::2], strict=True):
        model.box(pier, (0, REVEAL_M), (SHOP_M, top), wall)
    shutters = joinery if wall.kind == "plaster" and random.random() < 0.7 else None
    for storey in range(storeys):
        floor = SHOP_M + storey * STOREY_M
        for centre in centres:
            opening = centre - 0.55, centre + 0.55
            model.box(opening, (0, REVEAL_M), (floor, floor + 0.7), wall)
            model.box(opening, (0, REVEAL_M), (floor + 2.4, floor + STOREY_M), wall)
            _window(model, opening, (floor + 0.7, floor + 2.4), shutters, random)
        if storey == 0 and not shutters:
            _balcony(model, (centres[0] - 0.9, centres[bays // 2] + 0.9), floor + 0.5)
    _shop_front(model, width, joinery, random)
    _roof(model, width, top, wall, random)
    model.column(0.15, -0.08, [(0, 0.05), (top, 0.05)], Finish("plain", (0.12, 0.12, 0.12)))
    if awning:
        _awning(model, (0.6, width - 0.6), awning)
    built = place(model.mesh(), at, heading)
    _sign(shop, (width / 2, -0.11, 3.2), built)


def _glazing(model: Model, xs: Span, zs: Span, panes: int, frame: Finish, glass: Finish) -> None:
    model.box(xs, (0.17, REVEAL_M), zs, glass)
    for pane in range(panes + 1):
        x = xs[0] + (xs[1] - xs[0]) * pane / panes
        model.box((x - 0.045, x + 0.045), (0.12, REVEAL_M), zs, frame)
    for z in (zs[0], zs[1] - 0.5, zs[1]):
        model.box(xs, (0.125, REVEAL_M), (z - 0.04, z + 0.04), frame)


def _window(model: Model, xs: Span, zs: Span, shutters: Finish | None, random: Random) -> None:
    (left, right), (sill, head) = xs, zs
    _glazing(model, xs, zs, 2, WHITE, GLASS)
    if random.random() < 0.5:
        blind = Finish("glass", (0.45, 0.42, 0.34))
        model.box(xs, (0.16, REVEAL_M), (head - random.uniform(0.3, 1.2), head), blind)
    model.box((left - 0.12, right + 0.12), (-0.12, 0.1), (sill - 0.09, sill + 0.01), TRIM)
    model.box((left - 0.12, right + 0.12), (-0.05, 0.1), (head - 0.01, head + 0.2), TRIM)
    if shutters:
        model.box((left - 0.48, left - 0.02), (-0.05, 0), zs, shutters)
        model.box((right + 0.02, right + 0.48), (-0.05, 0), zs, shutters)
    if random.random() < 0.3:
        model.box(xs, (-0.3, -0.1), (sill - 0.1, sill + 0.1), Finish("plain", (0.25, 0.1, 0.05)))
        for colour in ((0.05, 0.14, 0.02), (0.04, 0.1, 0.02), (0.65, 0.03, 0.06)):
            foliage(
                model, ((left + right) / 2, -0.22, sill + 0.18), (0.6, 0.16, 0.18), 70, 0.06, colour, random
            )


def _balcony(model: Model, xs: Span, floor: float) -> None:
    model.box(xs, (-0.8, 0), (floor - 0.14, floor), TRIM)
    corners = [(xs[0], 0.0), (xs[0], -0.76), (xs[1], -0.76), (xs[1], 0.0)]
    for (x0, y0), (x1, y1) in pairwise(corners):
        model.tube([((x0, y0, floor + 0.95), 0.035), ((x1, y1, floor + 0.95), 0.035)], IRON, 4)
        bars = round((abs(x1 - x0) + abs(y1 - y0)) / 0.16)
        for share in (bar / bars for bar in range(bars)):
            model.column(
                x0 + (x1 - x0) * share,
                y0 + (y1 - y0) * share,
                [(floor, 0.016), (floor + 0.95, 0.016)],
                IRON,
                4,
            )


def _shop_front(model: Model, width: float, joinery: Finish, random: Random) -> None:
    door = width - 2.0, width - 0.6
    for pier in ((0, 0.6), (door[0] - 0.45, door[0]), (door[1], width)):
        model.box(pier, (-0.04, REVEAL_M), (0, SHOP_M), STONE)
    model.box((0.3, width - 0.3), (-0.1, REVEAL_M), (2.85, 3.55), joinery)
    model.box((0, width), (-0.18, REVEAL_M), (3.55, SHOP_M + 0.02), TRIM)
    display = 0.6, door[0] - 0.45
    model.box(display, (0.02, REVEAL_M), (0, 0.7), joinery)
    _glazing(model, display, (0.7, 2.85), round(width / 2.4), joinery, GLASS)
    model.box(door, (0.1, REVEAL_M), (0, 1.0), joinery)
    _glazing(model, door, (1.0, 2.85), 2, joinery, GLASS)
    for _ in range(round(width * 1.5)):  # wares and posters behind the glass
        x, z = random.uniform(display[0], display[1] - 0.4), random.choice((0.75, 0.75, 1.4))
        colour = (random.uniform(0.2, 0.6), random.uniform(0.1, 0.4), random.uniform(0.03, 0.25))
        model.box(
            (x, x + 0.35),
            (random.uniform(0.14, 0.165), REVEAL_M),
            (z, z + random.uniform(0.2, 0.5)),
            Finish("glass", colour),
        )


def _roof(model: Model, width: float, top: float, wall: Finish, random: Random) -> None:
    model.box((0, width), (-0.15, 0.3), (top - 0.3, top - 0.1), TRIM)
    model.box((0, width), (-0.38, 0.3), (top - 0.1, top + 0.05), TRIM)
    ridge, tiles = top + random.uniform(2.8, 3.8), random.choice(ROOFS)
    model.skin([[(x, 0, top), (x, DEPTH_M, top), (x, DEPTH_M / 2, ridge)] for x in (0, width)], wall)
    for eaves in (-0.42, DEPTH_M + 0.42):
        slope = [
            (eaves, top + 0.06),
            (DEPTH_M / 2, ridge + 0.05),
            (DEPTH_M / 2, ridge + 0.2),
            (eaves, top + 0.16),
        ]
        model.skin([[(x, y, z) for y, z in slope] for x in (-0.15, width + 0.15)], tiles)
    x = random.choice((0.3, width - 1.0))
    model.box((x, x + 0.7), (1.6, 2.8), (top, ridge + 0.3), Finish("brick", (0.3, 0.11, 0.06)))
    for y in (1.9, 2.5):
        model.column(x + 0.35, y, [(ridge + 0.3, 0.14), (ridge + 0.8, 0.1)], ROOFS[0])


def _awning(model: Model, xs: Span, colour: Rgb) -> None:
    stripes = round((xs[1] - xs[0]) / 0.3)
    edges = [xs[0] + (xs[1] - xs[0]) * stripe / stripes for stripe in range(stripes + 1)]
    for stripe, (left, right) in enumerate(pairwise(edges)):
        cloth = WHITE if stripe % 2 else Finish("plain", colour)
        for (y0, z0), (y1, z1) in pairwise([(-0.1, 2.95), (-2.1, 2.4), (-2.11, 2.2)]):
            model.face([(left, y0, z0), (left, y1, z1), (right, y1, z1), (right, y0, z0)], cloth)
    for x in xs:
        model.tube([((x, 0, 2.3), 0.02), ((x, -2.1, 2.38), 0.02)], IRON, 4)


def _sign(text: str, at: Point, parent: Any) -> None:
    letters = bpy.data.curves.new("sign", "FONT")
    letters.body, letters.size, letters.offset, letters.space_character = text, 0.5, 0.008, 1.25
    letters.align_x = letters.align_y = "CENTER"
    letters.materials.append(material("lettering"))
    place(letters, at, parent=parent).rotation_euler.x = radians(90)


def clock_tower(at: Point) -> None:
    model = Model()
    model.box((-2.8, 2.8), (0, 5.6), (0, 21), STONE)
    for z in (6, 15, 20.7):
        model.box((-3.1, 3.1), (-0.3, 5.9), (z, z + 0.45), TRIM)
    for x, z in ((-1.1, 9), (1.1, 9), (0, 0)):
        model.box((x - 0.55, x + 0.55), (-0.05, 0), (z, z + 3.6), IRON)
    model.column(
        0, 2.8, [(21, 4.2), (22.6, 2.4), (29, 0.08), (30.5, 0.05)], Finish("plaster", (0.13, 0.3, 0.25)), 4
    )
    for depth, radius, finish in ((0.1, 1.9, IRON), (0.2, 1.65, WHITE)):
        model.tube([((0, 0, 18), radius), ((0, -depth, 18), radius)], finish, 24)
    for angle, length in ((radians(60), 1.45), (radians(-55), 1.0)):
        model.tube(
            [((0, -0.3, 18), 0.16), ((length * sin(angle), -0.3, 18 + length * cos(angle)), 0.1)], IRON, 4
        )
    place(model.mesh(), at)
