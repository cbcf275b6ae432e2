"""Travelling cameras from tracks that are made up, so that no picture is needed."""

import numpy as np
import pytest

from tests.solve.truth_shots import path_errors
from tests.synthetic import camera_at
from wcrafter_addon.core.shot.planes import Plane
from wcrafter_server.solve.classical.bundle import adjust
from wcrafter_server.solve.classical.ground import under_first_camera
from wcrafter_server.solve.classical.tracks import Tracks
from wcrafter_server.solve.classical.travelling import Sparse, _grown

SIZE, TRACKS = (480, 270), 120


def drive(steps_m, radius_m=20):
    angles = np.cumsum(steps_m) / radius_m
    places = radius_m * np.column_stack([np.cos(angles) - 1, np.sin(angles)])
    return [
        camera_at((*place, 1.6), yaw=np.degrees(angle), size=SIZE, fov=65)
        for place, angle in zip(places, angles, strict=True)
    ]


def tracks_of(cameras):
    """A few are lost at every frame, and others take their place."""
    dice, points, live, ids, pixels = np.random.default_rng(0), np.empty((0, 3)), np.empty(0, int), [], []
    for camera in cameras:
        seen, depths = camera.project(points[live])
        live = live[(depths > 1) & ((seen > 0) & (seen < SIZE)).all(axis=1) & (dice.random(len(live)) > 0.05)]
        rays = camera.rays(dice.random((TRACKS - len(live), 2)) * SIZE) @ camera.rotation
        live = np.append(live, len(points) + np.arange(len(rays)))
        points = np.vstack([points, camera.position + rays * dice.uniform(4, 30, (len(rays), 1))])
        ids.append(live)
        pixels.append(camera.project(points[live])[0] + dice.normal(0, 0.1, (TRACKS, 2)))
    return Tracks(ids, pixels, [])


@pytest.mark.parametrize("seeded", [range(5), range(17, 22)], ids=["onwards", "backwards"])
def test_the_scale_is_kept_through_a_halt(seeded):
    truth = drive([0.7] * 6 + [0] * 10 + [0.7] * 6)
    found = _grown(tracks_of(truth), list(range(22)), {key: truth[key] for key in seeded}, lambda done: None)
    assert path_errors([found[key] for key in range(22)], truth)[2] == pytest.approx(1, abs=0.05)


def test_the_bundle_does_not_shrink_a_path_to_steady_it():
    truth = drive([1] * 5 + [0] * 3 + [1] * 5, radius_m=500)
    found = adjust(tracks_of(truth), dict(enumerate(truth)), {0}, (True, False), 6)
    assert path_errors(list(found.values()), truth)[2] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("dip_m", "climb"), [(0.25, 0), (0, 0.05)], ids=["out of a dip", "a crane"])
def test_the_first_height_is_borne_out_by_the_ground_that_is_passed_over(dip_m, climb):
    """The camera waits, and sees no ground within 8 m. The road is level only from there."""
    ys = [0] * 25 + [*range(50)]
    cameras = [camera_at((0, y, 1.6 + climb * y - dip_m * max(0, 1 - y / 8))) for y in ys]
    ground = np.random.default_rng(0).uniform((-4, 8, 0), (4, 60, 0), (2000, 3))
    sparse = Sparse(ground, np.interp(ground[:, 1], (8, 14, 60), (0, 25, 74)), np.ones(2000, bool))
    under = under_first_camera(Plane(np.array([0, 0, 1.0]), 0.0), cameras, sparse)
    assert under.height(cameras[0].position) == pytest.approx(1.6, rel=0.06)
