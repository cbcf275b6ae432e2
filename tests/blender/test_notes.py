"""The job that the add-on is for: a still, a take, and then a director's four notes."""

import json
import shutil

import bpy
import numpy as np
import pytest

from tests.blender.scenes import add_mask, add_plane, filmed_shot, key, live, read_picture, write_frame
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene import baking
from wcrafter_addon.blender.scene.obstacles import obstacle_reader
from wcrafter_addon.blender.scene.takes import find_take
from wcrafter_addon.core.baked import open_passes
from wcrafter_addon.core.base.errors import WCrafterError

SIZE = 160, 90


@pytest.fixture
def shot(project):
    return filmed_shot(project, count=6, first_frame=1097)


@pytest.fixture
def renders(scene, shot, monkeypatch):
    """Renders a take of snow, and returns its passes and how many frames had to be simulated."""
    simulated, bake = [], baking.bake_passes
    monkeypatch.setattr(
        baking, "bake_passes", lambda *given, **named: simulated.append(bake(*given, **named))
    )
    api.apply_preset("snow-heavy")
    scene.wcrafter.output.engine = "physical"
    solved_at = shot.identity

    def render():
        assert bpy.ops.wcrafter.render_take() == {"FINISHED"}
        assert shot.identity == solved_at
        return open_passes(find_take(scene).folder / "passes"), simulated[-1]

    return render


def picture(scene, number, frame):
    return read_picture(str(find_take(scene, number).output).replace("####", str(frame)))[..., :3]


def test_a_gust_at_frame_1100_leaves_the_frames_before_it_alone(scene, renders):
    before, _ = renders()
    calm = scene.wcrafter.wind_speed
    key(scene, "wcrafter.wind_speed", {1099: calm, 1100: 18.0})
    after, _ = renders()

    assert np.array_equal(picture(scene, 1, 1099), picture(scene, 2, 1099))
    assert not np.array_equal(picture(scene, 1, 1102), picture(scene, 2, 1102))
    sideways = [np.median(passes.particles(1102).streak[:, 0]) for passes in (before, after)]
    assert sideways[1] > 2 * abs(sideways[0])


@pytest.mark.parametrize("hidden", [False, True])
def test_nothing_falls_or_settles_under_the_awning(scene, renders, hidden):
    def under_it(passes):
        particles, camera = passes.particles(1100), passes.shot.camera(1100)
        rays = camera.rays(particles.centre * SIZE) * particles.depth_m[:, None]
        x, y, z = (rays @ camera.rotation + camera.position).T
        return ((abs(x - 1) < 1.8) & (abs(y - 6) < 1.8) & (z < 2.4)).sum()

    before, _ = renders()
    awning = add_plane((1, 6, 2.5), 4)
    bpy.ops.wcrafter.mark_obstacles(kind="shelters")
    scene.frame_set(1100)
    x, y, z = live(scene).T
    assert not ((abs(x - 1) < 1.8) & (abs(y - 6) < 1.8) & (z < 2.4)).any()
    awning.hide_viewport = scene.wcrafter.shelters.hide_viewport = hidden
    after, _ = renders()

    assert under_it(before) > 20
    assert under_it(after) == 0
    assert awning.hide_viewport == hidden
    column, row = after.shot.camera(1100).project(np.array([1.0, 6, 0]))[0].astype(int)
    patch = np.s_[row - 2 : row + 3, column - 8 : column + 9]
    assert picture(scene, 2, 1100)[patch].mean() < picture(scene, 1, 1100)[patch].mean() - 0.1


@pytest.mark.parametrize("source", ["mask", "images"])
def test_the_flakes_stay_off_her_face_with_nothing_simulated_again(scene, renders, project, source):
    before, first = renders()
    if source == "mask":
        scene.wcrafter.matte.mask = add_mask(0.25, 0.5)
    else:
        for frame in range(1097, 1103):
            white = np.zeros((45, 80, 3))
            white[:, 20:40] = 1
            write_frame(project / "roto" / f"face_{frame}.png", white)
        scene.wcrafter.matte.images = str(project / "roto" / "face_1099.png")
    after, again = renders()

    assert (first, again) == (6, 0)
    was, now = (passes.frame(1102).particle_alpha(SIZE) for passes in (before, after))
    assert was[:, 42:78].max() > 0.1
    assert now[:, 42:78].max() == 0
    assert np.array_equal(was[:, 84:], now[:, 84:])
    assert (len(bpy.data.scenes), len(bpy.data.masks)) == (1, source == "mask")


def test_same_flakes_and_more_on_the_ground_with_nothing_simulated_again(scene, renders):
    scene.wcrafter.accumulation = 0.15
    before, _ = renders()
    scene.wcrafter.accumulation = 1
    after, simulated = renders()

    assert simulated == 0
    assert np.array_equal(before.particles(1100).centre, after.particles(1100).centre)
    assert picture(scene, 2, 1100)[60:].mean() > picture(scene, 1, 1100)[60:].mean() + 0.05


def test_a_moving_holdout_hides_the_particles_behind_it(scene, tmp_path):
    api.set_weather(severity=1)
    card = add_plane((0, 0, 0), 1, rotation=(np.pi / 2, 0, 0))
    key(card, "location", {1097: (-0.5, 0.1, 1.6), 1102: (0.5, 0.25, 1.6)})
    bpy.ops.wcrafter.mark_obstacles(kind="holdouts")
    api.render_passes(tmp_path)
    first, last = (read_picture(tmp_path / "particles" / f"{frame}.png")[..., 3] for frame in (1097, 1102))
    assert first[:, 85:].any() and not first[:, :75].any()
    assert last[:, :75].any() and not last[:, 85:].any()


def test_an_animated_mask_is_read_at_each_frame_wherever_the_playhead_is(scene, shot):
    mask = scene.wcrafter.matte.mask = add_mask(0.25, 0.5)
    key(mask, "layers[0].alpha", {1098: 0.0, 1101: 1.0})
    scene.frame_set(1)
    with obstacle_reader(scene, shot) as obstacles:
        early, late = (obstacles(frame).matte for frame in (1098, 1101))
    assert not early.any()
    assert np.array_equal(late, np.broadcast_to(np.arange(160) // 40 == 1, late.shape))


def test_a_matte_that_lacks_a_frame_is_refused(scene, project):
    for frame in (1, 2):
        write_frame(project / "roto" / f"{frame}.png", np.ones((4, 4, 3)))
    scene.wcrafter.matte.images = str(project / "roto" / "#.png")
    with pytest.raises(WCrafterError, match="no frame 1097"):
        api.render_passes(project / "passes")


def test_takes_are_numbered_shown_and_never_overwritten(scene, renders):
    scene.frame_set(1100)
    bpy.ops.wcrafter.render_take(still=True)
    assert scene.camera.data.background_images[-1].image.size[:] == SIZE
    scene.wcrafter.output.format = "mp4"
    renders()
    renders()
    shutil.rmtree(find_take(scene, 2).folder)
    with pytest.raises(WCrafterError):
        api.render(engine="diffusion", models="no-such-set")
    renders()

    assert [(take.name, take.summary) for take in scene.wcrafter.takes] == [
        ("take_001", "physical, frame 1100"),
        ("take_003", "physical, 1097-1102"),
        ("take_004", "physical, 1097-1102"),
    ]
    footage, take = scene.camera.data.background_images
    assert take.image.filepath.endswith("take_004.mp4")
    assert (take.image.source, take.image_user.frame_start, take.image_user.frame_duration) == (
        "MOVIE",
        1097,
        6,
    )
    bpy.ops.wcrafter.take_to_sequencer()
    editor = scene.sequence_editor
    (strip,) = editor.strips if hasattr(editor, "strips") else editor.sequences
    assert (strip.name, strip.type) == ("take_004", "MOVIE")
    scene.wcrafter.view = "LIVE"
    assert list(scene.camera.data.background_images) == [footage]


def test_a_take_restores_its_settings(scene, renders):
    settings = scene.wcrafter
    key(scene, "wcrafter.wind_speed", {1097: 1.0, 1102: 9.0})
    settings.seed, settings.look.note, settings.stack["flutter"].enabled = 4, "dusk", False
    settings.shot.ground.location.z = -0.5
    first, _ = renders()

    api.apply_preset("storm", keep_animation=False)
    scene.driver_add("wcrafter.severity").driver.expression = "frame / 2000"
    settings.seed, settings.look.note, settings.shot.ground.location.z = 0, "", 0
    settings.matte.mask = add_mask(0, 1)
    (warning,) = api.restore_take(1)
    again, simulated = renders()

    assert warning.startswith("severity")
    assert json.dumps(again.timeline.to_json()) == json.dumps(first.timeline.to_json())
    assert simulated == 0
    assert np.array_equal(picture(scene, 1, 1100), picture(scene, 2, 1100))
    assert (settings.look.note, settings.stack["flutter"].enabled) == ("dusk", False)
    assert len(find_take(scene, 2).settings["keys"]["wcrafter.wind_speed"]) == 2


def test_the_preview_is_that_frame_of_a_take_and_the_control_pass_is_grey(scene, renders):
    renders()
    scene.frame_set(1101)
    scene.wcrafter.view = "PREVIEW"
    file = api.preview()
    assert np.array_equal(read_picture(file)[..., :3], picture(scene, 1, 1101))
    assert scene.camera.data.background_images[-1].image.filepath == str(file)
    control = read_picture(api.preview(control=True))
    assert control[-1, :, 0].mean() > 0.9 > 0.1 > control[0, :, 0].mean()
