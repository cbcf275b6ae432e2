import shutil
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.synthetic import camera_at, make_shot, trace_depth
from wcrafter_addon.core.baked import bake_passes, open_passes
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import whole
from wcrafter_addon.core.field.stack import OPERATORS, operator
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import Cloud, Geometry, Report, ShotWriter, new_shot, open_shot
from wcrafter_addon.core.shot.raster import triangle_depth
from wcrafter_addon.core.take_folders import TAKE_FILES, numbered_folder

angles = st.floats(-80, 80)
cameras = st.builds(camera_at, st.tuples(*[st.floats(0.5, 5)] * 3), angles, angles, angles, st.just((48, 27)))
lenses = st.tuples(st.floats(-0.15, 0.15), *[st.floats(-0.005, 0.005)] * 7).map(np.array)


@given(camera=cameras, lens=lenses)
def test_projection_agrees_with_opencv_and_undoes_unprojection(camera, lens):
    camera = replace(camera, distortion=lens)
    points = camera.unproject(np.full((27, 48), 7, np.float32)).reshape(-1, 3).astype(float)
    pixels, depth = camera.project(points)
    pose = cv2.Rodrigues(camera.rotation)[0], camera.world_to_camera[:3, 3]
    np.testing.assert_allclose(
        pixels, cv2.projectPoints(points, *pose, camera.intrinsics, lens)[0][:, 0], atol=1e-3
    )
    np.testing.assert_allclose(pixels, np.mgrid[:27, :48][::-1].reshape(2, -1).T + 0.5, atol=0.01)
    np.testing.assert_allclose(depth, 7, rtol=1e-5)


@given(camera=cameras)
def test_a_floor_that_reaches_behind_the_camera_rasterises_to_its_traced_depth(camera):
    corners = np.array([(-9e3, -9e3, 0), (9e3, -9e3, 0), (9e3, 9e3, 0), (-9e3, 9e3, 0)])
    traced, drawn = trace_depth(camera), triangle_depth(corners[[[0, 1, 2], [2, 3, 0]]], camera)
    np.testing.assert_allclose(drawn[traced < 500], traced[traced < 500], rtol=1e-3)
    assert (drawn[np.isinf(traced)] > 1000).all()


@given(
    camera=cameras,
    turn=cameras,
    scale=st.floats(1e-3, 1e3),
    first=st.integers(0, 20000),
    seed=st.integers(0, 99),
)
def test_a_shot_reads_back_in_the_world(tmp_path_factory, camera, turn, scale, first, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("shots") / "shot"
    sky, moving = rng.random((2, 27, 48)) < 0.2
    depth = np.where(sky, np.inf, 10 ** rng.uniform(-1, 3, sky.shape)).astype(np.float32)
    confidence, points = rng.random(sky.shape, np.float32), rng.normal(size=(5, 3))
    to_world = np.diag([scale, scale, scale, 1]) @ turn.world_to_camera
    report = Report("test", "measured", {"motion": "still"}, ["a warning"])
    with new_shot(folder) as writer:
        writer.write_geometry(first, Geometry(depth, confidence, moving))
        writer.finish(
            cameras=[camera],
            cloud=Cloud(points, np.zeros((5, 3))),
            footage=None,
            first_frame=first,
            fps=Fraction(30000, 1001),
            solver_to_world=to_world,
            report=report,
        )
    shot = open_shot(folder)
    geometry = shot.geometry(first)
    assert (shot.frames, shot.fps, shot.report) == (range(first, first + 1), Fraction(30000, 1001), report)
    np.testing.assert_allclose(geometry.depth, depth * scale, rtol=2e-4)
    np.testing.assert_allclose(geometry.confidence, confidence, atol=0.002)
    assert np.array_equal(geometry.moving, moving)
    seen = shot.camera(first).to_camera(shot.cloud().points) / scale
    np.testing.assert_allclose(seen, camera.to_camera(points), atol=1e-4)


def test_a_shot_moves_with_its_footage(tmp_path):
    make_shot(tmp_path / "a/shots/one", [camera_at()], footage=tmp_path / "a/plates/one.mov")
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert open_shot(tmp_path / "b/shots/one/shot.json").footage == tmp_path / "b/plates/one.mov"


def test_a_newer_or_damaged_shot_is_refused_by_name(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at()])
    (shot.folder / "geometry/0001.npz").write_bytes(b"PK")
    with pytest.raises(WCrafterError, match=r"0001\.npz"):
        shot.geometry(1)
    (shot.folder / "shot.json").write_text('{"version": 3}')
    with pytest.raises(WCrafterError, match="version 3"):
        open_shot(shot.folder)


def test_overwriting_a_shot_never_takes_other_files(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at()])
    (shot.folder / "notes.txt").write_text("mine")
    with pytest.raises(WCrafterError, match="more than a shot"), new_shot(shot.folder, overwrite=True):
        pass
    assert (shot.folder / "notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "take.txt").write_text("old")
    with pytest.raises(ZeroDivisionError), whole(tmp_path / "take.txt") as draft:
        draft.write_text("new")
        raise ZeroDivisionError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"take.txt": "old"}


def test_a_finished_shot_clears_what_killed_solves_of_it_left(tmp_path):
    for name in (".partial-0a1b2c3d-shot [1]", ".partial-0a1b2c3d-other"):
        (tmp_path / name / "geometry").mkdir(parents=True)
    make_shot(tmp_path / "shot [1]", [camera_at()])
    assert {path.name for path in tmp_path.iterdir()} == {"shot [1]", ".partial-0a1b2c3d-other"}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "geometry/notes.txt"])
def test_a_file_that_arrives_while_a_shot_is_written_is_kept(tmp_path, overwrite, name):
    folder = make_shot(tmp_path / "shot", [camera_at()]).folder if overwrite else tmp_path / "shot"
    with pytest.raises(WCrafterError) as refused, new_shot(folder, overwrite):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    assert refused.value.code == ("holds_more" if overwrite else "exists")
    assert (folder / name).read_text() == "mine"
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_shots_written_to_one_name_only_the_first_to_end_succeeds(tmp_path, overwrite):
    with pytest.raises(WCrafterError, match="Another run wrote"), new_shot(tmp_path / "shot", overwrite):
        first = make_shot(tmp_path / "shot", [camera_at()])
    assert open_shot(tmp_path / "shot").geometry(1).size == first.size
    assert list(tmp_path.iterdir()) == [first.folder]


def test_a_file_that_arrives_while_one_is_written_is_kept(tmp_path):
    with (
        pytest.raises(WCrafterError, match="already exists"),
        whole(tmp_path / "a", overwrite=False) as draft,
    ):
        draft.write_text("new")
        (tmp_path / "a").write_text("mine")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "mine"}


def test_a_numbered_folder_whose_work_fails_keeps_what_is_not_its_own(tmp_path):
    for foreign in ([], ["notes.txt"]):
        with pytest.raises(ZeroDivisionError), numbered_folder(tmp_path, "take", TAKE_FILES) as folder:
            (folder / "passes").mkdir()
            for name in ["passes/0001.npz", "pending.json", *foreign]:
                (folder / name).touch()
            raise ZeroDivisionError
        assert [path.name for path in tmp_path.rglob("*")] == ["take_001"] * len(foreign) + foreign


def test_the_identity_survives_copying_and_follows_cameras_depth_and_placement(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at()] * 3)
    copy = shutil.copytree(shot.folder, tmp_path / "copy", copy_function=shutil.copyfile)
    np.savez(copy / "cameras.npz", **np.load(shot.folder / "cameras.npz"))  # compressed otherwise
    assert open_shot(copy).identity == shot.identity

    one = shot.geometry(2)
    ShotWriter(copy).write_geometry(2, replace(one, depth=one.depth * 2))
    others = [
        open_shot(copy),
        make_shot(tmp_path / "turned", [camera_at(), camera_at(yaw=1), camera_at()]),
        shot.placed(np.diag([2, 2, 2, 1])),
        replace(shot, fps=Fraction(50)),
    ]
    assert len({each.identity for each in (shot, *others)}) == 5


def test_a_bake_is_not_reused_once_a_script_has_redefined_an_operator(tmp_path, monkeypatch):
    shot = make_shot(tmp_path / "shot", [camera_at()] * 2)
    timeline = load_preset("rain-light").timeline(shot.frames)

    def simulated(name):
        return bake_passes(simulate_passes(shot, timeline), tmp_path / name, reuse=tmp_path / "first")

    assert [simulated("first"), simulated("again")] == [2, 0]
    monkeypatch.setitem(OPERATORS, "wind", OPERATORS["wind"])  # so that it is put back

    @operator
    def wind(particles, step):
        particles.acceleration[0] += 30

    assert simulated("redefined") == 2


def test_passes_are_refused_once_their_shot_has_been_solved_again(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at()])
    bake_passes(simulate_passes(shot, load_preset("fog").timeline(shot.frames)), tmp_path / "passes")
    shutil.rmtree(shot.folder)
    make_shot(shot.folder, [camera_at(yaw=9)])
    with pytest.raises(WCrafterError, match="Bake it again"):
        open_passes(tmp_path / "passes")
