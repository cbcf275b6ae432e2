"""Which way is up, from the pictures alone. Every cue scores every direction, and the best sum wins.

Scores are log likelihoods with long tails, so that one cue that is wrong is outvoted and not averaged in.
Their weights were fitted on the tuning half of `benchmarks.horizons`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import Lines, SeenLevel

Score = Callable[[Array], Array]  # of (m, 3) directions for up

_MOST_SAMPLES = 2500
_COARSE_DEGREES, _MOST_ROLL_DEGREES = 2.0, 44
# About the best so far: a fifth of a degree apart there, and ever wider out to 27 and 7 degrees.
_NEAR_PITCHES, _NEAR_ROLLS = (np.sinh(0.2 * np.arange(-steps, steps + 1)) for steps in (20, 13))
_RECOGNISED_SHARE, _RECOGNISED_WEIGHT = 0.01, 1.8  # of the picture: the head's usual error, and its say
_WRONG_SIDE_SHARE, _WRONG_SIDE_WEIGHT = 0.005, 2.0  # the same for ground above the horizon, or sky below it
_SLANT_WEIGHT, _EYE_LEVEL_WEIGHT = 1.6, 5.0
_UPRIGHTS_WEIGHT, _ENOUGH_EDGES = 10.0, 20  # in a picture
_VANISHING_DEGREES, _VANISHING_WEIGHT, _VANISHING_POINTS = 1.0, 4.5, 3
_ENOUGH_CONVERGING_PX, _WIDE_FAN = 500, 0.12  # of edges in a picture; the square of their spread in radians
_STRICTNESS = 2  # narrows the tolerance: an edge far from its vanishing point would fit many
_SEA_DEGREES, _SEA_WEIGHT, _ENOUGH_SEA = 0.3, 6.0, 0.25  # of the picture's width
_USUAL_ROLL_DEGREES, _LEVEL_WEIGHT = 1.8, 1.5
_PITCH_SPREAD_DEGREES = 25.0
_BEYOND_THE_EDGE_DEGREES = 15.0  # how far outside the picture a horizon that is not in it usually lies
_AGREEING, _TELLING = 1.5, 1.5  # a cue agrees if it loses under the first here, and the second when tilted
_TILT_DEGREES = 4.0
_IN_VIEW = 0.1  # of the picture, on each side of the horizon
_CLOSE_SHARE, _CLOSE_ROLL_DEGREES, _SURE_CHANCE = 0.05, 2.0, 0.95  # the first is of the picture's height


@dataclass(frozen=True, eq=False)
class Marks:
    """Directions that are about level."""

    directions: Array  # (n, 3)
    spreads: Array  # in radians
    weights: Array  # already shared among the pictures

    def misses(self, ups: Array) -> Array:
        """(m, n), squared, in spreads."""
        return (ups @ self.directions.T / self.spreads) ** 2


@dataclass(frozen=True, eq=False)
class Evidence:
    uprights: Lines
    levels: Lines
    directions: Array  # (n, 3), spread over the pictures
    above: Array  # for each, the chance that it is above the horizon
    shown: Array  # False behind a subject, where that chance is only filled in
    below: Array  # and by its class, from 1 for level ground to -1 for sky
    slants: Marks  # along the recognised horizon
    eye_levels: Marks  # on people and vehicles
    sea: Array  # (m, 3) along the sea's horizon
    sea_share: float  # of the pictures' width


def likeliest_level(evidence: Evidence, cameras: Sequence[Camera], recognised: bool) -> SeenLevel:
    middle = cameras[len(cameras) // 2]
    cues = {
        "the recognised horizon" if recognised else "the skyline": _sides(evidence),
        "vertical lines": _uprights(evidence.uprights),
        "converging lines": _vanishing(evidence.levels, -middle.rotation[1]),
        "the sea's horizon": _sea(evidence),
        "eye level": _eye_level(evidence.eye_levels),
    }
    others = [_slant(evidence.slants), _held_level(cameras), _usual_pitch(evidence, middle, recognised)]

    def best(pitches: Array, rolls: Array) -> tuple[float, float, Array]:
        pitch, roll = np.meshgrid(pitches, rolls)
        ups = _ups(middle, pitch.ravel(), roll.ravel())
        total = np.sum([score(ups) for score in (*cues.values(), *others)], axis=0).reshape(pitch.shape)
        return pitch.flat[total.argmax()], roll.flat[total.argmax()], total

    pitch, roll, _ = best(*(np.arange(-most, most + 1, _COARSE_DEGREES) for most in (88, _MOST_ROLL_DEGREES)))
    for _ in range(2):
        pitch, roll, total = best(pitch + _NEAR_PITCHES, roll + _NEAR_ROLLS)

    # Only a cue that tells the pitch counts, since the roll is seldom in doubt.
    tilted = _ups(middle, pitch + _TILT_DEGREES * np.array([0, -1, 1, -0.5, 0.5, -3, 3]), np.full(7, roll))
    scores = {name: score(tilted) for name, score in cues.items()}
    agreed = [
        name
        for name, (here, *off) in scores.items()
        if here - max(off[:2]) > _TELLING / 2 and max(off) - here < _AGREEING
    ]
    return SeenLevel(
        tilted[0].astype(np.float64),
        agreed,
        recognised and _IN_VIEW < float(np.mean(evidence.above > 0.5)) < 1 - _IN_VIEW,
        _chance_of_close(total, middle) > _SURE_CHANCE,
    )


def _chance_of_close(total: Array, camera: Camera) -> float:
    """That the true horizon is close to the best one, from the scores about it."""
    chances = np.exp(total - total.max()) * np.outer(np.gradient(_NEAR_ROLLS), np.gradient(_NEAR_PITCHES))
    close_degrees = np.degrees(_CLOSE_SHARE * camera.size[1] / camera.intrinsics[1, 1])
    close = np.outer(np.abs(_NEAR_ROLLS) < _CLOSE_ROLL_DEGREES, np.abs(_NEAR_PITCHES) < close_degrees)
    return float(chances[close].sum() / chances.sum())


def _ups(camera: Camera, pitch_degrees: Array, roll_degrees: Array) -> Array:
    pitch, roll = np.radians([pitch_degrees, roll_degrees])
    own = np.column_stack([np.cos(pitch) * np.sin(roll), -np.cos(pitch) * np.cos(roll), np.sin(pitch)])
    return (own @ camera.rotation).astype(np.float32)


def _sides(evidence: Evidence) -> Score:
    """The share of the picture that would lie on the wrong side of the horizon."""
    rows = np.random.default_rng(0).permutation(len(evidence.directions))[:_MOST_SAMPLES]
    directions, above, shown, below = (
        part[rows].astype(np.float32)
        for part in (evidence.directions, evidence.above, evidence.shown, evidence.below)
    )
    leaning = (1 - 2 * above) * shown

    def score(ups: Array) -> Array:
        is_above = (ups @ directions.T > 0).astype(np.float32)
        doubted = np.maximum(is_above @ leaning - np.minimum(leaning, 0).sum(), 0) / len(rows)
        wrong = (is_above @ below + np.maximum(-below, 0).sum()) / len(rows)
        return (
            -_RECOGNISED_WEIGHT * np.log1p(doubted / _RECOGNISED_SHARE)
            - _WRONG_SIDE_WEIGHT * np.log1p((wrong / _WRONG_SIDE_SHARE) ** 2) / 2
        )

    return score


def _slant(marks: Marks) -> Score:
    """The head may put the whole horizon too high or too low, and still show its roll."""
    return lambda ups: -_SLANT_WEIGHT * np.log1p(marks.misses(ups)) @ marks.weights


def _eye_level(marks: Marks) -> Score:
    """Most cameras are about as high as a face, and one that is not loses nothing by it."""
    weights = _EYE_LEVEL_WEIGHT * marks.weights / np.sqrt(max(marks.weights.sum(), 1))
    return lambda ups: 1 / (1 + marks.misses(ups)) @ weights


def _uprights(lines: Lines) -> Score:
    few = lines.thinned(600)
    weight = _UPRIGHTS_WEIGHT * min(1, len(lines.lengths) / lines.pictures / _ENOUGH_EDGES)
    return lambda ups: weight * few.support(ups) if weight else np.zeros(len(ups))


def _vanishing(lines: Lines, picture_up: Array) -> Score:
    """Level edges that are parallel meet on the horizon."""
    points: list[Array] = []
    weights, left = [], lines.thinned(900)
    enough_px = _ENOUGH_CONVERGING_PX * lines.pictures * left.lengths.sum() / max(lines.lengths.sum(), 1)
    while len(points) < _VANISHING_POINTS and len(left.lengths) > 6:
        tried = left.meetings()
        tried = tried[np.abs(tried @ picture_up) < np.sqrt(0.5)]
        if not len(tried):
            break
        outer = (left.normals[:, :, None] * left.normals[:, None]).reshape(-1, 9)
        scatters = np.linalg.eigvalsh(
            (left.fits(tried) ** _STRICTNESS * left.lengths @ outer).reshape(-1, 3, 3)
        )
        point = tried[(scatters.sum(axis=1) * _fanned(scatters)).argmax()]
        for _ in range(3):
            fits = left.fits(point[None])[0] ** _STRICTNESS
            spreads, axes = np.linalg.eigh(left.normals.T * (fits * left.lengths) @ left.normals)
            point = axes[:, 0]
        points.append(point)
        weights.append(_VANISHING_WEIGHT * _fanned(spreads) * min(1.0, fits @ left.lengths / enough_px))
        left = left.select(fits < 0.1)
    vanishing = np.reshape(points, (-1, 3))
    return lambda ups: _near_zero(ups @ vanishing.T, _VANISHING_DEGREES) @ np.array(weights)


def _fanned(spreads: Array) -> Array:
    """Edges that lie along one line say nothing of where on it they meet."""
    return np.minimum(spreads[..., 1] / (spreads[..., 2] + 1e-12) / _WIDE_FAN, 1)


def _sea(evidence: Evidence) -> Score:
    sea = evidence.sea[:: len(evidence.sea) // 200 + 1]
    weight = _SEA_WEIGHT * min(1, evidence.sea_share / _ENOUGH_SEA) / max(len(sea), 1)
    # The wider of the two leads the coarse search to the narrower.
    return lambda ups: (
        weight
        * (_near_zero(ups @ sea.T, _SEA_DEGREES) + _near_zero(ups @ sea.T, _COARSE_DEGREES)).sum(axis=1)
    )


def _held_level(cameras: Sequence[Camera]) -> Score:
    rights = np.array([camera.rotation[0] for camera in cameras])
    return lambda ups: (
        -_LEVEL_WEIGHT * np.log1p(((ups @ rights.T / np.radians(_USUAL_ROLL_DEGREES)) ** 2).mean(axis=1))
    )


def _usual_pitch(evidence: Evidence, camera: Camera, recognised: bool) -> Score:
    """Level, unless all of the picture is on one side of the horizon."""
    outside = np.degrees(np.arctan(camera.size[1] / 2 / camera.intrinsics[1, 1])) + _BEYOND_THE_EDGE_DEGREES
    share_above = float(np.mean(evidence.above > 0.5))
    usual = -outside if share_above < 0.01 else outside if share_above > 0.99 and recognised else 0
    return lambda ups: (
        -0.5
        * ((np.degrees(np.arcsin((ups @ camera.rotation[2]).clip(-1, 1))) - usual) / _PITCH_SPREAD_DEGREES)
        ** 2
    )


def _near_zero(sines: Array, spread_degrees: float) -> Array:
    return 1 / (1 + (sines / np.radians(spread_degrees)) ** 2)
