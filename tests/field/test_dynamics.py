from functools import partial

import numpy as np
import pytest

from tests.field import paper
from tests.field.helpers import STILL_AIR, in_both, timeline_of
from tests.synthetic import camera_at, make_shot
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.field import noise
from wcrafter_addon.core.field.operators import EDDY_TURN_RATE
from wcrafter_addon.core.field.simulation import ParticleField
from wcrafter_addon.core.field.stack import OPERATORS, operator
from wcrafter_addon.core.weather.timeline import DEFAULT_STACK
from wcrafter_addon.core.weather.wind import wind_velocity

WITHOUT_DRAG = tuple(name for name in DEFAULT_STACK if name != "drag")
GUNN_KINZER = {1: 4.03, 2: 6.49, 3: 8.06, 4: 8.83, 5: 9.09}


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-heavy"])
def test_without_drag_the_stack_follows_the_papers_equations(sky, preset):
    speed, strength, scale, steps, dt = 0.5, 1.0, 3.0, 8, 1 / 24
    settings = {"wind_speed": speed, "wind_direction": 90.0, "gusts": 0.0, "turbulence": strength}
    settings["density"] = 4.0
    field = ParticleField(sky, timeline_of(sky, preset, seed=5, stack=WITHOUT_DRAG, **settings))
    start = field.state(1)
    offset = start.position - np.array([[0], [0], [1.6]])
    # Young ones in the middle of large boxes, which neither die nor wrap on the way.
    central = (np.abs(offset[[0, 2]]).max(axis=0) < 6) & (np.abs(offset[1] - 15) < 8)
    start = start.select((start.birth_frame > -3) & (start.reach_m > 30) & central)
    end = field.state(1 + steps)
    assert len(start) >= 5
    first, second = noise.lattice_gradients(5)
    d_w = np.array([0.0, 1, 0])

    def eddies(time, x):
        gradients = np.cos(EDDY_TURN_RATE * time) * first + np.sin(EDDY_TURN_RATE * time) * second
        return paper.curl(gradients, (x - speed * d_w * time) / scale) / noise.CURL_RMS

    for before, after in list(zip(*in_both(start, end), strict=True))[:5]:
        x, v = start.position[:, before].astype(float), start.velocity[:, before].astype(float)
        mass = 2e-6
        coupling = mass / float(start.response_s[before])
        forces = {"g": 9.81, "d_g": np.array([0.0, 0, -1]), "alpha": coupling * speed, "d_w": d_w}
        for step in range(1, steps + 1):
            curl_at = partial(eddies, step * dt)
            x, v = paper.euler_step(
                x, v, mass=mass, beta=coupling * strength, curl_at=curl_at, dt=dt, **forces
            )
        # The splines follow Perlin's curl to about 2%; this is 2% of what the eddies can add.
        eddy_speed = coupling / mass * strength * steps * dt
        assert np.linalg.norm(end.velocity[:, after] - v) < 0.02 * eddy_speed
        assert np.linalg.norm(end.position[:, after] - x) < 0.02 * eddy_speed * steps * dt / 2


@pytest.mark.parametrize("h", [0.002, 0.01])
def test_turbulence_has_no_divergence(h):
    points = np.random.default_rng(0).uniform(-5, 5, (3, 4000)).astype(np.float32)
    steps = h * np.eye(3, dtype=np.float32)[:, :, None]
    gradient = np.array(
        [noise.curl_noise(1, points + s, 0.7) - noise.curl_noise(1, points - s, 0.7) for s in steps]
    )
    assert np.sqrt(np.mean(np.trace(gradient) ** 2)) < 0.02 * np.sqrt(np.mean(gradient**2))


def test_turbulence_has_unit_strength_and_changes_with_time():
    points = np.random.default_rng(0).uniform(0, 4, (3, 20000)).astype(np.float32)
    now, later = (noise.curl_noise(3, points, turn) for turn in (0, np.pi / 2))
    assert np.sqrt((now**2).sum(axis=0).mean()) == pytest.approx(1, abs=0.1)
    assert abs(np.corrcoef(now.ravel(), later.ravel())[0, 1]) < 0.2


def test_rain_falls_at_the_measured_speeds(sky):
    field = ParticleField(sky, timeline_of(sky, severity=1.0, **STILL_AIR))
    rain = field.at(10)
    for diameter_mm, speed in GUNN_KINZER.items():
        near = np.abs(rain.diameter_mm / diameter_mm - 1) < 0.03
        assert -rain.velocity[2, near].mean() == pytest.approx(speed, rel=0.03)


@pytest.mark.parametrize("severity", [0.5, 0.8])
def test_thinned_drops_follow_marshall_palmer(sky, severity):
    drops = ParticleField(sky, timeline_of(sky, severity=severity, density=3.0)).state(1).diameter_mm
    sizes = np.linspace(0.5, 5.8, 2000)
    weight = sizes**2 * np.exp(-4.1 * (45 * severity**3) ** -0.21 * sizes)
    assert drops.mean() == pytest.approx(np.average(sizes, weights=weight), rel=0.015)


def test_snow_falls_at_about_a_metre_a_second_and_sleet_holds_both(sky):
    sleet = ParticleField(sky, timeline_of(sky, "sleet", **STILL_AIR)).at(1)
    assert sleet.is_snow.mean() == pytest.approx(0.45, abs=0.1)
    flakes = sleet.select(sleet.is_snow)
    np.testing.assert_allclose(-flakes.velocity[2], 0.8 * flakes.diameter_mm**0.16, rtol=1e-3)
    assert 0.1 < flakes.velocity[0].std() < 0.3
    assert not sleet.velocity[0, ~sleet.is_snow].any()


@pytest.mark.parametrize("fps", [1, 8, 240])
def test_drag_is_stable_at_any_frame_rate(tmp_path, fps):
    shot = make_shot(tmp_path / "shot", [camera_at()] * 3, ground=False, fps=fps)
    snow = ParticleField(shot, timeline_of(shot, "blizzard", gusts=0.0, density=0.3)).at(3)
    assert snow.velocity[0].mean() == pytest.approx(9, abs=0.5)
    assert np.linalg.norm(snow.velocity, axis=0).max() < 9 + 4 * 2


def test_gusts_vary_the_wind_around_its_mean(sky):
    timeline = timeline_of(sky, wind_speed=10.0, gusts=1.0)
    speeds = np.linalg.norm([wind_velocity(timeline, sky.fps, frame) for frame in range(0, 6000, 9)], axis=1)
    assert speeds.mean() == pytest.approx(10, rel=0.1)
    assert speeds.std() > 2


def test_a_script_extends_the_stack(sky):
    @operator
    def updraught(particles, step):
        """Lift everything."""
        particles.acceleration[2] += 2 * 9.81
        particles.lifted_s = getattr(particles, "lifted_s", 0) + np.full(len(particles), step.dt_s)

    try:
        stack = ("emit", "gravity", "updraught", "drag", "integrate")
        snow = ParticleField(sky, timeline_of(sky, "snow-light", stack=stack)).at(1)
    finally:
        del OPERATORS["updraught"]
    np.testing.assert_allclose(snow.lifted_s, (2 - snow.birth_frame) / 24)
    assert (snow.velocity[2, snow.lifted_s > 0.5] > 0).all()


def test_an_unknown_operator_is_named(sky):
    with pytest.raises(WCrafterError, match=r"'graviti'.*gravity"):
        ParticleField(sky, timeline_of(sky, stack=("emit", "graviti")))


def test_too_many_particles_are_refused_before_any_is_made(tmp_path):
    shot = make_shot(
        tmp_path / "shot", [camera_at(yaw=yaw, pitch=yaw / 3, fov=4) for yaw in range(0, 180, 10)]
    )
    with pytest.raises(WCrafterError, match="Keep it under 17"):
        ParticleField(shot, timeline_of(shot, density=50.0))
