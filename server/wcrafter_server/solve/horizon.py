"""Which way is up, from the pictures alone. Every cue scores every direction, and the best sum wins.

Scores are log likelihoods with long tails, so that one cue that is wrong is outvoted and not averaged in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import Lines, SeenLevel

Score = Callable[[Array], Array]  # of (m, 3) directions for up

_MOST_SAMPLES = 2500
_COARSE_DEGREES, _FINE_DEGREES, _MOST_ROLL_DEGREES = 2.0, 0.2, 44
_RECOGNISED_SHARE, _RECOGNISED_WEIGHT = 0.04, 2.6  # of the picture: the head's usual error, and its say
_WRONG_SIDE_SHARE, _WRONG_SIDE_WEIGHT = 0.005, 3.0  # the same for ground above the horizon, or sky below it
_UPRIGHTS_WEIGHT, _ENOUGH_EDGES = 14.0, 20  # in a picture
_VANISHING_DEGREES, _VANISHING_WEIGHT, _VANISHING_POINTS = 1.0, 5.0, 3
_ENOUGH_CONVERGING_PX, _WIDE_FAN = 500, 0.12  # of edges in a picture; the square of their spread in radians
_STRICTNESS = 2  # narrows the tolerance: an edge far from its vanishing point would fit many
_SEA_DEGREES, _SEA_WEIGHT, _ENOUGH_SEA = 0.3, 4.0, 0.25  # of the picture's width
_USUAL_ROLL_DEGREES, _LEVEL_WEIGHT = 1.5, 1.2
_PITCH_SPREAD_DEGREES = 25.0
_BEYOND_THE_EDGE_DEGREES = 15.0  # how far outside the picture a horizon that is not in it usually lies
_AGREEING, _TELLING = 1.5, 1.5  # a cue agrees if it loses under the first here, and the second when tilted
_TILT_DEGREES = 4.0
_IN_VIEW = 0.1  # of the picture, on each side of the horizon


@dataclass(frozen=True, eq=False)
class Evidence:
    uprights: Lines
    levels: Lines
    directions: Array  # (n, 3), spread over the pictures
    above: Array  # for each, the chance that it is above the horizon
    below: Array  # and by its class, from 1 for level ground to -1 for sky
    sea: Array  # (m, 3) along the sea's horizon
    sea_share: float  # of the pictures' width


def likeliest_level(evidence: Evidence, cameras: Sequence[Camera], recognised: bool) -> SeenLevel:
    middle = cameras[len(cameras) // 2]
    cues = {
        "the recognised horizon" if recognised else "the skyline": _sides(evidence),
        "vertical lines": _uprights(evidence.uprights),
        "converging lines": _vanishing(evidence.levels, -middle.rotation[1]),
        "the sea's horizon": _sea(evidence),
    }
    priors = [_held_level(cameras), _usual_pitch(evidence, middle, recognised)]

    def best(pitches: Array, rolls: Array) -> tuple[float, float]:
        pitch, roll = (part.ravel() for part in np.meshgrid(pitches, rolls))
        ups = _ups(middle, pitch, roll)
        chosen = np.argmax(sum(score(ups) for score in (*cues.values(), *priors)))
        return pitch[chosen], roll[chosen]

    pitch, roll = best(*(np.arange(-most, most + 1, _COARSE_DEGREES) for most in (88, _MOST_ROLL_DEGREES)))
    around = np.arange(-1.5 * _COARSE_DEGREES, 1.51 * _COARSE_DEGREES, _FINE_DEGREES)
    pitch, roll = best(pitch + around, roll + around)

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
    )


def _ups(camera: Camera, pitch_degrees: Array, roll_degrees: Array) -> Array:
    pitch, roll = np.radians([pitch_degrees, roll_degrees])
    own = np.column_stack([np.cos(pitch) * np.sin(roll), -np.cos(pitch) * np.cos(roll), np.sin(pitch)])
    return (own @ camera.rotation).astype(np.float32)


def _sides(evidence: Evidence) -> Score:
    """The share of the picture that would lie on the wrong side of the horizon."""
    rows = np.random.default_rng(0).permutation(len(evidence.directions))[:_MOST_SAMPLES]
    directions, above, below = (
        part[rows].astype(np.float32) for part in (evidence.directions, evidence.above, evidence.below)
    )
    least = np.minimum(above, 1 - above).mean()

    def score(ups: Array) -> Array:
        is_above = (ups @ directions.T > 0).astype(np.float32)
        doubted = above.mean() + is_above @ (1 - 2 * above) / len(rows) - least
        wrong = (is_above @ below + np.maximum(-below, 0).sum()) / len(rows)
        return (
            -_RECOGNISED_WEIGHT * np.log1p(np.maximum(doubted, 0) / _RECOGNISED_SHARE)
            - _WRONG_SIDE_WEIGHT * np.log1p((wrong / _WRONG_SIDE_SHARE) ** 2) / 2
        )

    return score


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
