import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.field import paper
from tests.field.helpers import STILL_AIR, in_picture, passes_of, quad, timeline_of
from tests.field.signal import AUTHORS, AUTHORS_WIDTH_PX, measure_signal
from tests.synthetic import camera_at, make_shot
from wcrafter_addon.core.baked import FIELD_CONTROLS, bake_passes, open_passes
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.field.simulation import ParticleField
from wcrafter_addon.core.pass_files import write_pass_images
from wcrafter_addon.core.passes.control_pass import control_profile
from wcrafter_addon.core.passes.stamps import Stamps, draw_stamps
from wcrafter_addon.core.weather.controls import CONTROLS
from wcrafter_addon.core.weather.timeline import Obstacles

SIZE = (320, 180)


def test_stamps_match_the_papers_kernel_at_any_angle_and_fraction_of_a_pixel():
    rng, count, size = np.random.default_rng(1), 300, (200, 120)
    centre = rng.uniform(-10, np.add(size, 10), (count, 2))
    theta, gamma = rng.uniform(-np.pi, np.pi, count), rng.uniform(0.3, 4, count)
    sigma_y = rng.uniform(0.8, 3, count)
    sigma_x = sigma_y * rng.uniform(1, 10, count)
    opacity, depth = rng.uniform(0.05, 1, count), rng.choice([2.0, 4.0, 9.0], count)
    scene = np.where(np.arange(size[0]) < 90, 3, np.inf).astype(np.float32) * np.ones(
        (size[1], 1), np.float32
    )
    direction = np.column_stack([np.cos(theta), np.sin(theta)])
    stamps = Stamps(centre, direction, sigma_x / gamma**0.5, sigma_y / gamma**0.5, opacity, depth)
    literal = paper.alpha_image(
        size, zip(centre, theta, sigma_x, sigma_y, gamma, opacity, depth, strict=True), scene
    )
    assert np.abs(draw_stamps(stamps, size, scene) - literal).max() < 0.02


def test_the_control_layer_matches_a_literal_projection(sky):
    passes, camera = passes_of(sky, "sleet", density=0.3), sky.camera(5).resized(SIZE)
    frame = passes.frame(5)
    world = ParticleField(sky, passes.timeline).at(5)
    stamps = control_profile(frame.particles, SIZE, frame.weather, frame.range_m)
    literal = []
    for index, particle in enumerate(frame.particles.id):
        x, v = (values[:, world.id == particle][:, 0] for values in (world.position, world.velocity))
        here, soon = (camera.intrinsics @ (camera.world_to_camera @ [*p, 1])[:3] for p in (x, x + 1e-3 * v))
        du, dv = soon[:2] / soon[2] - here[:2] / here[2]
        sigmas = stamps.sigma_along_px[index], stamps.sigma_across_px[index]
        literal.append((here[:2] / here[2], math.atan2(dv, du), *sigmas, 1, stamps.peak[index], here[2]))
    assert len(literal) > 300
    assert (
        np.abs(frame.particle_alpha(SIZE, control_profile) - paper.alpha_image(SIZE, literal, np.inf)).max()
        < 0.02
    )


def streak_angle(passes):
    """Degrees from the picture's vertical, on the drawn pixels, blurred so that differences are unbiased."""
    alpha = cv2.GaussianBlur(passes.frame(1).particle_alpha((640, 360)), (0, 0), 2.5)
    dy, dx = np.gradient(alpha)
    return -math.degrees(math.atan2(2 * (dx * dy).sum(), (dx * dx - dy * dy).sum()) / 2)


def test_under_a_rolled_camera_streaks_follow_gravity_unless_alignment_is_off(tmp_path):
    camera = camera_at(roll=20)
    shot = make_shot(tmp_path / "shot", [camera], ground=False)
    down = camera.rotation @ (0, 0, -1)
    true_angle = math.degrees(math.atan2(down[0], down[1]))
    assert abs(true_angle) == pytest.approx(20)
    assert streak_angle(passes_of(shot, **STILL_AIR)) == pytest.approx(true_angle, abs=2)
    assert streak_angle(passes_of(shot, gravity_alignment=0.0, **STILL_AIR)) == pytest.approx(0, abs=2)


def test_driving_forward_streaks_fan_out_unless_projection_is_off(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at((0, 30 / 24 * index, 1.6)) for index in range(3)])

    def outwardness(**settings):
        seen = in_picture(passes_of(shot, "snow-heavy", **STILL_AIR, **settings).particles(2))
        outward, streak = (seen.centre - 0.5) * shot.size, seen.streak * shot.size
        return np.mean((outward * streak).sum(axis=1) / np.hypot(*outward.T) / np.hypot(*streak.T))

    assert outwardness() > 0.95
    assert abs(outwardness(camera_projection=0.0)) < 0.3


def test_the_shutter_stretches_and_the_aperture_softens(sky):
    plain, slow, open_lens = (
        passes_of(sky, **settings).particles(1)
        for settings in ({"shutter_angle": 90.0}, {"shutter_angle": 180.0}, {"aperture": 20.0})
    )
    far = plain.depth_m > 1
    np.testing.assert_allclose(slow.streak[far], 2 * plain.streak[far], atol=1e-6)
    np.testing.assert_allclose(open_lens.blur, 5 * plain.blur, rtol=1e-5)
    assert open_lens.blur[np.abs(plain.depth_m - 8) < 0.1].max() < 0.01 * open_lens.blur.max()


def test_lens_distortion_moves_particles_as_opencv_says(tmp_path):
    camera = replace(camera_at(), distortion=np.array([-0.2, 0.03, 0.002, -0.001, 0, 0, 0, 0]))
    shot = make_shot(tmp_path / "shot", [camera], ground=False)
    passes = passes_of(shot)
    seen, world = passes.particles(1), ParticleField(shot, passes.timeline).at(1)
    points = camera.to_camera(world.position[:, np.isin(world.id, seen.id)].T)
    pixels, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.intrinsics, camera.distortion)
    np.testing.assert_allclose(seen.centre * camera.size, pixels[:, 0], atol=0.01)


@pytest.mark.parametrize("kind", AUTHORS)
@pytest.mark.parametrize(("fov", "fps"), [(60, 24), (85, 30), (35, 15)])
def test_the_control_pass_looks_like_the_authors_signal(tmp_path, kind, fov, fps):
    shot = make_shot(tmp_path / "shot", [camera_at(fov=fov)] * 30, ground=False, fps=fps)
    shares, peak, aspect = AUTHORS[kind]
    for level, share in zip(("light", "moderate", "heavy"), shares, strict=True):
        found = measure_signal(passes_of(shot, f"{kind}-{level}"), (1, 15, 30))
        for ours, theirs in zip((found[0], found[1], found[3]), (share, peak, aspect), strict=True):
            assert 2 / 3 < ours / theirs < 1.5, (level, found)
        assert AUTHORS_WIDTH_PX[0] <= found[2] <= AUTHORS_WIDTH_PX[1]


def test_the_gain_scales_the_lift_and_the_ablation_removes_it(sky):
    usual = passes_of(sky).control(1, SIZE)
    np.testing.assert_allclose(passes_of(sky, control_gain=3.0).control(1, SIZE), 3 * usual, atol=1e-6)
    assert usual.any() and not passes_of(sky, particles=0.0).control(1, SIZE).any()


def test_one_depth_is_one_grey_throughout_the_shot(tmp_path):
    cameras = [camera_at((0.4 * index, 0, 1.6)) for index in range(12)]
    shot = make_shot(tmp_path / "shot", cameras, boxes=[((4, 2, 0), (6, 3, 3))])
    passes = passes_of(shot, "clear")
    first, last = (passes.control(number, shot.size) for number in (1, 12))
    assert last.mean() > 1.5 * first.mean()
    assert first[80, 2] == pytest.approx(last[80, 2], abs=1e-3)
    assert first[80, 2] > first[50, 2] > first[0, 2] == 0


def test_particles_end_on_surfaces_where_rain_splashes_and_none_fall_under_a_roof(street):
    rain = ParticleField(street, timeline_of(street, density=10.0)).at(12)
    x, y, z = rain.position
    seen_ground = (np.abs(x) < 0.9) & (y > 7) & (y < 14)
    on_block = (x > 2.3) & (x < 4.7) & (y > 8.5) & (y < 11)
    under_roof = (x > -4) & (x < -1.3) & (y > 7.5) & (y < 12)
    for region, height in ((seen_ground, 0), (on_block, 1), (under_roof, 2.5)):
        assert z[region].min() == pytest.approx(height, abs=0.03)
        assert (region & rain.is_splash).sum() > 3
        np.testing.assert_allclose(z[region & rain.is_splash], height, atol=0.03)
    for settings in ({"snow": 1.0}, {"splashes": 0.0}):
        assert not ParticleField(street, timeline_of(street, **settings)).at(12).is_splash.any()


def test_shelters_holdouts_and_mattes_are_honoured(street):
    awning, board = quad((-1, 3, 2.4), (3, 0, 0), (0, 4, 0)), quad((-9, 0.1, 0), (9, 0, 0), (0, 0, 9))
    sheltered = passes_of(street, density=4.0, wind_speed=8.0, obstacles=Obstacles(shelters=awning))
    x, y, z = ParticleField(street, sheltered.timeline).at(1).position
    assert z[(x > -0.98) & (x < 1.98) & (y > 3.02) & (y < 6.98)].min() == pytest.approx(2.4)
    dry = sheltered.frame(1).sheltered
    for point, expected in (((0.5, 6, 0), 1), ((-3, 10, 0), 1), ((0.5, 9, 0), 0), ((3, 10, 1), 0)):
        column, row = street.camera(1).project(np.array(point))[0].astype(int)
        assert dry[row, column] == expected

    open_air = passes_of(street, "snow-heavy").frame(1).particle_alpha(SIZE)
    for obstacles in (Obstacles(holdouts=board), Obstacles(matte=np.repeat([[1.0, 0]], 160, 1).astype("f4"))):
        alpha = passes_of(street, "snow-heavy", obstacles=obstacles).frame(1).particle_alpha(SIZE)
        assert open_air[:, :160].any() and not alpha[:, :160].any()
        assert np.array_equal(alpha[:, 160:], open_air[:, 160:])


def test_baked_passes_equal_live_ones_and_keep_the_placement(street, tmp_path):
    raised = np.diag([2.0, 2, 2, 1])
    obstacles = Obstacles(quad((-1, 3, 4), (3, 0, 0), (0, 4, 0)), None, np.full((2, 2), 0.3, np.float32))
    live = replace(
        passes_of(street.placed(raised), obstacles=obstacles, severity={1: 0.5, 9: 1.0}), frames=range(4, 7)
    )
    bake_passes(live, tmp_path / "passes")
    baked = open_passes(tmp_path / "passes")
    assert baked.frames == live.frames and baked.timeline.at(5) == live.timeline.at(5)
    assert np.array_equal(baked.control(5, SIZE), live.control(5, SIZE))
    assert np.array_equal(baked.frame(5).sheltered, live.frame(5).sheltered)


def test_a_bake_is_reused_only_where_its_particles_would_be_the_same(street, tmp_path):
    def simulated(**settings):
        passes = replace(passes_of(street, "sleet", **settings), frames=range(1, 3))
        count = bake_passes(passes, tmp_path / "passes", overwrite=True, reuse=tmp_path / "passes")
        assert np.array_equal(
            open_passes(tmp_path / "passes").particles(2).centre, passes.particles(2).centre
        )
        return count

    others = {name: control.maximum for name, control in CONTROLS.items() if name not in FIELD_CONTROLS}
    awning = Obstacles(shelters=quad((-1, 3, 2.4), (3, 0, 0), (0, 4, 0)))
    assert [simulated(), simulated(**others), simulated(obstacles=awning), simulated(seed=1)] == [2, 0, 2, 2]


def test_pass_images_read_back_and_are_not_overwritten(street, tmp_path):
    passes = replace(passes_of(street, "snow-heavy"), frames=range(3, 5))
    write_pass_images(passes, tmp_path, (161, 91))
    control, depth, particles = (
        cv2.imread(str(tmp_path / kind / "0004.png"), cv2.IMREAD_UNCHANGED)
        for kind in ("control", "depth", "particles")
    )
    np.testing.assert_allclose(control / 65535, passes.control(4, (161, 91)), atol=1e-4)
    np.testing.assert_allclose(depth / 65535, passes.control(4, (161, 91), particles=False), atol=1e-4)
    np.testing.assert_allclose(particles[..., 3] / 255, passes.frame(4).particle_alpha((161, 91)), atol=0.002)
    with pytest.raises(WCrafterError, match="already exists"):
        write_pass_images(passes, tmp_path)
