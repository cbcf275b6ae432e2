"""Lays the street out along +Y, with the road's surface at z = 0."""

from itertools import cycle
from random import Random

from . import props
from .buildings import clock_tower, house
from .model import Finish, Model, place

KERB_X, FRONT_X, KERB_Z, END_Y = 4.6, 8.2, 0.13, 84
WALLS = [
    Finish("plaster", (0.7, 0.62, 0.48)),
    Finish("plaster", (0.72, 0.46, 0.17)),
    Finish("brick", (0.33, 0.11, 0.06)),
    Finish("plaster", (0.42, 0.53, 0.56)),
    Finish("plaster", (0.74, 0.69, 0.6)),
    Finish("plaster", (0.62, 0.3, 0.2)),
    Finish("brick", (0.42, 0.27, 0.14)),
]
SHOPS = ["FLOWERS", "CAFE", "BAKERY", "BOOKS", "GROCER", "HOTEL", "CYCLES", "MUSIC", "TAILOR"]
AWNINGS = {"CAFE": (0.5, 0.025, 0.02), "GROCER": (0.02, 0.17, 0.08), "CYCLES": (0.03, 0.1, 0.3)}
# x, y, colour
CARS = [
    (3.55, 19.5, (0.24, 0.012, 0.012)),
    (3.6, 25.2, (0.36, 0.38, 0.4)),
    (3.55, 36.0, (0.02, 0.08, 0.25)),
    (3.55, 47.0, (0.7, 0.5, 0.08)),
    (-3.55, 21.5, (0.02, 0.07, 0.16)),
    (-3.6, 28.0, (0.72, 0.72, 0.68)),
    (-3.55, 41.0, (0.03, 0.04, 0.04)),
    (-3.55, 55.0, (0.4, 0.03, 0.02)),
]


def build_town() -> None:
    x: float
    y: float
    random = Random(4)
    _ground(random)
    _houses(random)
    trees, lamp, bollard = [props.tree(random) for _ in range(2)], props.lamp(), props.bollard()
    for side, tree_ys, lamp_ys in (
        (1, (27, 44, 60, 74), (15.5, 35, 53)),
        (-1, (11, 24, 38, 53, 68), (16, 31, 46)),
    ):
        for y in tree_ys:
            place(random.choice(trees), (side * 5.5, y, KERB_Z), random.uniform(0, 4) // 1 * 90)
        for y in lamp_ys:
            place(lamp, (side * 5.05, y, KERB_Z))
        for y in (7.0, 8.6, 12.8, 14.2):
            place(bollard, (side * 4.95, y, KERB_Z))
    table, planter = props.cafe_table(), props.planter(random)
    for y in (12.6, 15.0, 17.4):
        place(table, (7.1, y, KERB_Z), random.uniform(-25, 25))
    for x, y in ((7.6, 10.8), (6.2, 19.0), (-7.7, 15.0), (-7.7, 19.5)):
        place(planter, (x, y, KERB_Z))
    for x, y, colour in CARS:
        props.car((x, y, 0), random.uniform(-2, 2) + (180 if x < 0 else 0), colour)


def _ground(random: Random) -> None:
    y: float
    model, marking = Model(), Finish("asphalt", (0.5, 0.49, 0.46))
    model.box((-300, 300), (-100, 400), (-1, 0), Finish("asphalt", (0.115, 0.113, 0.11)))
    for side in (-1, 1):
        model.box(
            (side * (KERB_X + 0.2), side * 30),
            (-20, END_Y),
            (0, KERB_Z),
            Finish("paving", (0.38, 0.34, 0.29)),
        )
        model.box(
            (side * (KERB_X - 0.35), side * KERB_X),
            (-20, END_Y),
            (0, 0.006),
            Finish("paving", (0.2, 0.19, 0.18)),
        )
        for y in range(-20, END_Y):
            kerb = Finish("plaster", (random.uniform(0.36, 0.46),) * 3)
            model.box((side * KERB_X, side * (KERB_X + 0.2)), (y, y + 0.98), (0, KERB_Z + 0.01), kerb)
    for y in range(14, END_Y, 5):
        model.box((-0.06, 0.06), (y, y + 2.5), (0, 0.004), marking)
    for stripe in range(-4, 4):
        model.box((stripe + 0.25, stripe + 0.75), (9, 12), (0, 0.004), marking)
    for x, y, shade in ((-1.9, 13.2, 0.075), (0.6, 22, 0.13), (1.6, 6.2, 0.085)):  # repairs
        model.box((x, x + 1.2), (y, y + 2.4), (0, 0.002), Finish("asphalt", (shade,) * 3))
    for x, y in ((1.3, 14.5), (-1.2, 7.6)):  # manholes
        model.column(x, y, [(0, 0.42), (0.005, 0.42)], Finish("asphalt", (0.2, 0.19, 0.18)), 24)
        model.column(x, y, [(0, 0.34), (0.01, 0.34)], Finish("asphalt", (0.05, 0.04, 0.035)), 24)
    place(model.mesh())


def _houses(random: Random) -> None:
    walls, shops = cycle(WALLS), cycle(SHOPS)

    def add(x: float, y: float, heading: float, width: float, storeys: int) -> None:
        shop = next(shops)
        house((x, y, KERB_Z), heading, width, storeys, next(walls), shop, AWNINGS.get(shop), random)

    # The sunny side is the taller; the other is low, so that its shadow leaves most of the road lit.
    for y, storeys in zip(range(2, END_Y - 9, 9), cycle((2, 2, 3, 2, 1, 3)), strict=False):
        add(FRONT_X + random.uniform(0, 0.25), y + 9, -90, 9, storeys)
    for y, storeys in zip(range(-6, END_Y - 7, 8), cycle((1, 1, 1, 2, 1, 2)), strict=False):
        add(-FRONT_X - random.uniform(0, 0.25), y, 90, 8, storeys)
    for x in (-28, -18, -8, 7.6, 17.6):
        add(x, END_Y + 12, 0, 10, 2)
    clock_tower((4.8, END_Y + 11, 0))
