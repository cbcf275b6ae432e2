"""The field holds still under scrubbing, notes and camera moves."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT, require
from tests.field.helpers import in_both, in_picture, passes_of, timeline_of
from tests.synthetic import camera_at, make_shot
from wcrafter_addon.core.field.simulation import ParticleField

SIZE = (320, 180)
DRAW = """
import sys, numpy, pathlib
from tests.field.helpers import passes_of
from wcrafter_addon.core.shot import open_shot
passes = passes_of(open_shot(pathlib.Path(sys.argv[1])), "sleet", seed=7)
numpy.save(sys.argv[2], [passes.control(20, (320, 180)), passes.frame(20).particle_alpha((320, 180))])
"""


def pictures(passes, number):
    return np.array([passes.control(number, SIZE), passes.frame(number).particle_alpha(SIZE)])


def drawn_elsewhere(python, shot, file, **environment):
    subprocess.run(
        [python, "-c", DRAW, shot.folder, file], cwd=ROOT, env=os.environ | environment, check=True
    )
    return np.load(file)


def test_a_frame_is_the_same_alone_in_order_backwards_and_in_another_process(street, tmp_path):
    alone = pictures(passes_of(street, "sleet", seed=7), 20)
    assert alone[1].max() > 0.2
    for order in (range(1, 20), (24, 22, 21)):
        passes = passes_of(street, "sleet", seed=7)
        for number in order:
            passes.particles(number)
        assert np.array_equal(pictures(passes, 20), alone)
    assert np.array_equal(drawn_elsewhere(sys.executable, street, tmp_path / "frame.npy"), alone)
    assert not np.array_equal(pictures(passes_of(street, "sleet", seed=8), 20), alone)


def test_a_frame_is_the_same_without_the_cpus_vector_units(street, tmp_path):
    extensions = " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))
    plain = drawn_elsewhere(
        sys.executable, street, tmp_path / "frame.npy", NPY_DISABLE_CPU_FEATURES=extensions
    )
    assert np.abs(plain - pictures(passes_of(street, "sleet", seed=7), 20)).max() < 1 / 255


def test_a_frame_is_the_same_under_another_numpy(street, tmp_path):
    python = os.environ.get("OTHER_PYTHON", "")
    require(Path(python).is_file(), "a Python with another numpy, in $OTHER_PYTHON")
    other = drawn_elsewhere(python, street, tmp_path / "frame.npy")
    assert np.abs(other - pictures(passes_of(street, "sleet", seed=7), 20)).max() < 1 / 255


@pytest.mark.parametrize(
    ("preset", "less", "more"),
    [
        ("rain-heavy", {"severity": 0.4}, {"severity": 0.9}),
        ("snow-heavy", {"severity": 0.4}, {"severity": {1: 0.1, 5: 0.9}}),
        ("sleet", {"density": 0.3}, {"density": 1.5}),
    ],
)
def test_raising_severity_or_density_adds_particles_and_moves_none(street, preset, less, more):
    few, many = (ParticleField(street, timeline_of(street, preset, **each)).at(9) for each in (less, more))
    kept, within = in_both(few, many)
    assert 100 < len(kept) == len(few) < len(many) / 2
    assert np.array_equal(few.position[:, kept], many.position[:, within])
    assert (few.fade[kept] <= many.fade[within]).all()


def test_no_severity_draws_nothing(street):
    assert not len(passes_of(street, severity={1: 0.0, 10: 1.0}).particles(1))


def test_a_wind_key_changes_nothing_before_its_frame(street):
    calm = passes_of(street, "snow-moderate", wind_speed=1.0)
    gust = passes_of(street, "snow-moderate", wind_speed={10: 1.0, 11: 12.0})
    assert np.array_equal(pictures(calm, 10), pictures(gust, 10))
    assert not np.array_equal(pictures(calm, 11), pictures(gust, 11))
    assert gust.particles(20).streak[:, 0].mean() > 5 * calm.particles(20).streak[:, 0].mean() > 0


MOVES = {
    "drive": lambda index: camera_at((0, 30 / 24 * max(index - 8, 0), 1.6)),
    "whip pan": lambda index: camera_at(yaw=25 * np.clip(index - 8, 0, 9), pitch=index),
}


@pytest.fixture(scope="module", params=MOVES)
def fast_move(request, tmp_path_factory):
    cameras = [MOVES[request.param](index) for index in range(30)]
    return make_shot(tmp_path_factory.mktemp("move") / "shot", cameras, ground=False)


def test_the_density_in_view_holds_from_the_first_frame_through_fast_moves(fast_move, sky):
    def seen(passes):
        return np.array([in_picture(passes.particles(number)).fade.sum() for number in passes.frames])

    at_rest = seen(passes_of(sky, "snow-heavy"))
    assert np.abs(seen(passes_of(fast_move, "snow-heavy")) / at_rest.mean() - 1).max() < 0.15


def test_nothing_pops(fast_move):
    """Whatever is clearly seen was, a frame before and a frame after, where its velocity puts it.

    The exception is a particle for which that place is out of the picture or beyond its reach.
    """
    field = ParticleField(fast_move, timeline_of(fast_move, "snow-moderate", **{"gusts": 0.0}))
    frames = {number: field.at(number) for number in range(8, 20)}
    for number, other in [(n, n + step) for n in range(9, 19) for step in (-1, 1)]:
        now, then = frames[number], frames[other]
        camera = fast_move.camera(other)
        expected = now.position + now.velocity * (other - number) / 24
        pixels, depth = camera.project(expected.T)
        distance = np.linalg.norm(expected.T - camera.position, axis=1)
        in_sight = ((pixels > 0) & (pixels < camera.size)).all(axis=1) & (depth > 0.3)
        expected_there = in_sight & (distance < 0.8 * now.reach_m) & (now.fade > 0.1)
        pixels, depth = fast_move.camera(number).project(now.position.T)
        expected_there &= ((pixels > 0) & (pixels < camera.size)).all(axis=1) & (depth > 0.3)
        mine, theirs = in_both(now.select(expected_there), then)
        assert len(mine) == expected_there.sum() > 200
        assert np.abs(expected[:, expected_there][:, mine] - then.position[:, theirs]).max() < 0.03


@pytest.mark.parametrize(("height", "pitch"), [(0.3, -40), (1.6, 0), (120, -45)])
def test_from_a_close_up_to_a_drone_the_picture_is_filled_and_depth_has_no_border(tmp_path, height, pitch):
    shot = make_shot(tmp_path / "shot", [camera_at((0, 0, height), pitch=pitch)])
    seen = in_picture(passes_of(shot, "snow-heavy", density=3.0).particles(1))
    quarters, _, _ = np.histogram2d(*seen.centre.T, bins=2, range=[(0, 1)] * 2)
    assert quarters.min() > 300
    counts, _ = np.histogram(np.log(seen.depth_m), bins=14, weights=seen.fade)
    assert np.abs(np.diff([0, *counts, 0])).max() < 0.6 * counts.max()
