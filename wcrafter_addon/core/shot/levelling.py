"""Which way is up, and where the ground is.

The paper takes the largest plane, which may be a wall or a slope. Here a plane is the ground only if it
faces up and little lies under it, and it is trusted when a second cue agrees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..base.arrays import Array
from ..base.messages import Message
from .camera import Camera
from .planes import Plane, large_planes, nearest_viewpoints

AGREEMENT_DEGREES, DISAGREEMENT_DEGREES = 2.5, 3.5
STEEPEST_STREET_DEGREES = 20
LINE_TOLERANCE = np.radians(1.2)
CLEAR_SLOPE_DEGREES, STEEPEST_GROUND_DEGREES = 5, 35
FEWEST_GROUND_POINTS = 30
FEWEST_SKY_SAMPLES = 400
NOWHERE = np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Lines:
    """Straight edges in the pictures, in the solver's axes."""

    normals: Array  # (n, 3): of the plane through the camera and the edge
    middles: Array  # (n, 3): the direction of its middle
    lengths: Array  # (n,)
    pictures: int

    def fits(self, directions: Array) -> Array:
        """(m, n) from 0 to 1: how well each edge points at the vanishing point of each direction."""
        sines = (directions @ self.normals.T) ** 2 / np.maximum(1 - (directions @ self.middles.T) ** 2, 1e-6)
        return np.maximum(1 - sines / (2 * LINE_TOLERANCE) ** 2, 0) ** 2

    def support(self, directions: Array) -> Array:
        return self.fits(directions) @ self.lengths / self.lengths.sum()

    def select(self, rows: Array) -> "Lines":
        return Lines(self.normals[rows], self.middles[rows], self.lengths[rows], self.pictures)

    def thinned(self, most: int) -> "Lines":
        return self.select(np.argsort(-self.lengths, kind="stable")[:most])

    def meetings(self) -> Array:
        """The directions in which random pairs of edges meet."""
        pairs = np.random.default_rng(0).choice(
            len(self.lengths), (2, 1500), p=self.lengths / self.lengths.sum()
        )
        meetings = np.cross(*self.normals[pairs])
        return unit(meetings[np.linalg.norm(meetings, axis=1) > 1e-4])  # one edge, seen twice, meets nowhere


@dataclass(frozen=True, eq=False)
class SeenLevel:
    """Up as the pictures alone show it, and the cues that agree on its pitch."""

    up: Array
    cues: list[str]
    is_in_view: bool  # the horizon was recognised within the pictures
    is_sure: bool = False


@dataclass(frozen=True, eq=False)
class Cues:
    """What the footage adds to a scene's points."""

    lines: Lines | None = None
    skyward: Array = field(default_factory=lambda: NOWHERE)  # directions (n, 3) in which sky was seen
    seen: SeenLevel | None = None
    is_ground: Callable[[Array], Array] | None = None  # of points, by their class


@dataclass(frozen=True, eq=False)
class Level:
    up: Array
    ground: Plane | None  # as it lies, so on a hillside its normal is not `up`
    cues: list[str]
    warning: str = ""


def unsure(doubt: str) -> Message:
    return Message.coded("level_unsure", doubt=doubt)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def degrees_between(first: Array, second: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def best_rotation(source: Array, target: Array) -> Array:
    """The rotation that takes directions (n, 3) closest to others (Kabsch)."""
    left, _, right = np.linalg.svd(target.T @ source)
    return left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right


def find_level(points: Array, cameras: Sequence[Camera], cues: Cues | None = None) -> Level:
    """`points` may be empty. Whatever gave the level, it is doubted if the pictures show another horizon."""
    level, seen = _best_level(points, cameras, cues or Cues()), cues and cues.seen
    if (
        seen
        and seen.is_in_view
        and not level.warning
        and (gap := degrees_between(seen.up, level.up)) > DISAGREEMENT_DEGREES
    ):
        return replace(
            level,
            warning=unsure(f"The horizon in the picture is {gap:.0f} degrees from the one that was solved."),
        )
    return level


def _best_level(points: Array, cameras: Sequence[Camera], cues: Cues) -> Level:
    lines, skyward, seen, is_ground = cues.lines, cues.skyward, cues.seen, cues.is_ground
    rights = np.array([camera.rotation[0] for camera in cameras])
    positions = np.array([camera.position for camera in cameras])
    picture_up = -unit(np.mean([camera.rotation[1] for camera in cameras], axis=0))
    by_turn = _turning_axis(rights, picture_up)
    by_lines = _vertical_of(lines, rights, picture_up) if lines else None
    planes = large_planes(points, positions, picture_up) if len(points) else []
    low = points[is_ground(points)] if is_ground and len(points) else NOWHERE
    floors = large_planes(low, positions, picture_up, most=3) if len(low) >= FEWEST_GROUND_POINTS else []

    def walls_on(plane: Plane) -> list[Plane]:
        return [other for other in planes if abs(degrees_between(other.normal, plane.normal) - 90) < 1.5]

    def seconders(plane: Plane) -> list[str]:
        walls = walls_on(plane)
        agreed = {
            "vertical lines": lines and _lines_agree(lines, by_lines, plane.normal, rights),
            "the camera's turn": by_turn is not None and degrees_between(by_turn, plane.normal) < 4,
            "the horizon": seen and seen.cues and degrees_between(seen.up, plane.normal) < AGREEMENT_DEGREES,
            "walls": any(30 < degrees_between(wall.normal, walls[0].normal) < 150 for wall in walls),
        }
        return [cue for cue, agrees in agreed.items() if agrees]

    def merit(plane: Plane) -> float:
        roll = np.degrees(np.abs(np.mean(rights @ plane.normal)))
        return plane.share**0.5 * (1 + 3 * len(seconders(plane))) * (1 + 2 * np.exp(-((roll / 5) ** 2)))

    grounds = [
        plane
        for plane in floors or planes
        if (floors or plane.share_behind < max(0.12, plane.share / 2))
        and (by_turn is None or degrees_between(by_turn, plane.normal) < STEEPEST_GROUND_DEGREES)
        and (degrees_between(plane.normal, picture_up) < 75 or "the camera's turn" in seconders(plane))
        and not (len(skyward) > FEWEST_SKY_SAMPLES and np.mean(skyward @ plane.normal < -0.1) > 0.5)
    ]
    # Of a floor and a wall that both face somewhat up, the floor is the one nearer the picture's up.
    grounds = [
        plane
        for plane in grounds
        if not any(
            abs(other.normal @ plane.normal) < 0.2 and (other.normal - plane.normal) @ picture_up > 0.4
            for other in grounds
        )
    ]
    if grounds:
        ground = max(grounds, key=merit)
        if agreed := seconders(ground):
            return Level(ground.normal, ground, ["the ground", *agreed])
        # A horizon in view has weighed the lines among its cues. Alone, they are far oftener wrong.
        in_view = seen and seen.is_in_view and seen.cues
        if by_lines is not None and not in_view and (slope := degrees_between(by_lines, ground.normal)) < 40:
            doubt = unsure(f"The ground slopes by {slope:.0f} degrees against the vertical lines.")
            # On a hillside walls follow the lines. One that follows the ground outvotes them.
            if any(abs(degrees_between(wall.normal, by_lines) - 90) > 5 for wall in walls_on(ground)):
                doubt = unsure("The ground and a wall agree on up, but the picture's lines do not.")
                return Level(ground.normal, ground, ["the ground"], doubt)
            held_level = abs(np.mean(rights @ by_lines)) < np.radians(AGREEMENT_DEGREES)
            confirmed = held_level and slope < STEEPEST_STREET_DEGREES
            agreed = ["vertical lines", "the level camera"] if confirmed else ["vertical lines"]
            return Level(by_lines, ground, agreed, "" if confirmed else doubt)
        least = CLEAR_SLOPE_DEGREES if by_lines is None else AGREEMENT_DEGREES
        slope = degrees_between(seen.up, ground.normal) if seen else 0
        if seen and seen.cues and least < slope < STEEPEST_GROUND_DEGREES:
            doubt = unsure(f"The ground slopes by {slope:.0f} degrees against the horizon.")
            return Level(seen.up, ground, seen.cues, "" if seen.is_sure else doubt)
        doubt = unsure("Only the ground shows which way is up, so a slope would pass for level.")
        return Level(ground.normal, ground, ["the ground"], doubt)

    if planes and len(skyward) <= FEWEST_SKY_SAMPLES and _is_seen_from_above(planes[0], points, cameras[0]):
        doubt = unsure("The camera seems to look straight down, but it may face a wall.")
        return Level(planes[0].normal, planes[0], ["the ground"], doubt)

    def only_from(cue: str) -> Message:
        return unsure(f"No ground was found, so up comes from {cue}.")

    if seen and is_ground and seen.cues:
        drops = (positions[0] - low) @ seen.up
        floor = (
            Plane(seen.up, float(np.median(drops) - seen.up @ positions[0]))
            if np.sum(drops > 0) > 2
            else None
        )
        return Level(seen.up, floor, seen.cues, "" if seen.is_sure else only_from(" and ".join(seen.cues)))
    if by_lines is not None:
        # Edges on a lone plane seen square on may as well be a street seen from above.
        square_on = planes and planes[0].share > 0.3 and len(skyward) <= FEWEST_SKY_SAMPLES
        return Level(
            by_lines, None, ["vertical lines"], only_from("straight edges alone") if square_on else ""
        )
    if by_turn is not None:
        return Level(by_turn, None, ["the camera's turn"], only_from("the camera's turn alone"))
    up = picture_up
    if planes and abs(planes[0].normal @ up) < 0.5:
        up = unit(up - planes[0].normal * (planes[0].normal @ up))
    return Level(up, None, [], only_from("the way the camera is held"))


def floor_height(level: Level, points: Array, cameras: Sequence[Camera]) -> float:
    """How far the first camera is above the ground; with none in view, above the lowest things that are."""
    start = cameras[0].position
    if level.ground and level.ground.height(start) > 0:
        return float(level.ground.height(start) / (level.ground.normal @ level.up))
    if not len(points):
        return 1.0
    points = points[:: len(points) // 5000 + 1]
    viewpoints = nearest_viewpoints(points, np.array([camera.position for camera in cameras]))
    reach = np.median(np.linalg.norm(points - viewpoints, axis=1))
    return float(max(np.percentile((start - points) @ level.up, 98), 0.1 * reach))


def _is_seen_from_above(plane: Plane, points: Array, camera: Camera) -> bool:
    """Much stands out from the ground, and little from a wall."""
    standing_out = np.mean(plane.height(points) > 0.05 * plane.height(camera.position))
    return bool(plane.normal @ camera.rotation[2] < -0.9 and plane.share_behind < 0.05 and standing_out > 0.1)


def _turning_axis(rights: Array, picture_up: Array) -> Array | None:
    """Operators keep the camera's x axis level, so over a turn it sweeps the horizontal plane."""
    spreads, axes = np.linalg.eigh(rights.T @ rights / len(rights))
    wobble, sweep = np.sqrt(np.abs(spreads[:2]))
    if sweep < np.radians(3) or wobble > 0.15 * sweep:
        return None
    return axes[:, 0] * np.copysign(1, axes[:, 0] @ picture_up)


def _vertical_of(lines: Lines, rights: Array, picture_up: Array) -> Array | None:
    """The vanishing direction, within 45 degrees of the picture's up, that most edges share."""
    if len(lines.lengths) < 6:
        return None
    directions = lines.meetings()
    directions *= np.sign(directions @ picture_up)[:, None]
    directions = np.vstack([picture_up, directions[directions @ picture_up > np.sqrt(0.5)]])
    up = directions[(lines.support(directions) * (directions @ picture_up)).argmax()]
    # Edges bunched in one part of the picture leave a direction open, which the camera's attitude fills.
    attitude = (np.eye(3) - np.outer(picture_up, picture_up) + 4 * rights.T @ rights / len(rights)) * 5e-4
    for _ in range(8):
        weights = lines.fits(up[None])[0] * lines.lengths + 1e-12
        up = np.linalg.eigh(lines.normals.T * (weights / weights.sum()) @ lines.normals + attitude)[1][:, 0]
        up *= np.sign(up @ picture_up)
    fitting = lines.normals[lines.fits(up[None])[0] > 0.5]
    # A few edges, or one seen in many frames, are not a family of parallels.
    if (
        len(fitting) < max(15, 5 * lines.pictures)
        or np.linalg.eigvalsh(fitting.T @ fitting / len(fitting))[1] < 0.003
    ):
        return None
    return up if lines.support(up[None])[0] > 0.08 else None


def _lines_agree(lines: Lines, vertical: Array | None, normal: Array, rights: Array) -> bool:
    if vertical is not None:
        supports = lines.support(np.array([normal, vertical]))
        return degrees_between(vertical, normal) < AGREEMENT_DEGREES or supports[0] > 0.9 * supports[1]
    # Poles too few to find the vertical by themselves can still confirm one.
    if not len(lines.lengths):
        return False
    support, *leaning = lines.support(
        unit(normal + np.outer([0, -0.16, -0.08, 0.08, 0.16], rights.mean(axis=0)))
    )
    return support > max(0.03, 2.5 * max(leaning)) and lines.fits(normal[None]).sum() > max(6, lines.pictures)
