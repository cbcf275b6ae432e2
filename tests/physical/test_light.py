"""Day, night, fades and grain."""

import cv2
import numpy as np
import pytest

from tests.physical.helpers import SIZE, around, film, layers_of, picture, render, still
from tests.synthetic import camera_at, classes_of
from wcrafter_addon.core.shot import ShotWriter
from wcrafter_server.engines.physical.grain import lost_grain
from wcrafter_server.media import open_footage

LAMPS = [np.s_[94:100, left : left + 6] for left in range(10, 310, 18)]
SKY = np.s_[5:30, 20:150]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return still(tmp_path_factory.mktemp("street"))


@pytest.fixture(scope="module")
def lit_street(tmp_path_factory):
    """A night that is exposed as brightly as a dull day, with its lamps on a wall."""

    def night(linear, camera, depth, _):
        linear[:] = 0.08
        linear[np.isinf(depth)] = 0.01
        for lamp in LAMPS:
            linear[lamp] = (1, 0.8, 0.4)

    return still(tmp_path_factory.mktemp("lit"), boxes=[((-9, 12, 0), (9, 13, 4))], retouch=night)


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-heavy", "fog"])
def test_a_brightly_exposed_night_keeps_its_lamps_and_its_dark_sky(lit_street, preset):
    result = picture(lit_street, preset)
    assert min(result[lamp][..., 0].min() for lamp in LAMPS) > 0.9
    sky, by_day = np.median(result[:12]), np.median(picture(lit_street, preset, night=-1.0)[:12])
    assert sky < 0.1 and by_day > 3 * sky


def test_wet_ground_draws_a_lamp_out_into_a_streak(lit_street):
    wet = layers_of(lit_street, "rain-heavy", particles=0.0)["wetness"][128:, :, 0]
    under, between = wet[:, 155:159].mean(axis=1), wet[:, 164:168].mean(axis=1)
    assert (under > between + 0.01).sum() > 5 * 6  # the lamp is 6 rows tall


def test_in_a_pool_of_lamplight_snow_is_lighter_than_the_ground_and_has_its_colour(tmp_path):
    pool, amber = np.s_[125:165, 110:210], (0.2, 0.13, 0.05)

    def night(linear, *_):
        linear[:] = 0.004
        linear[pool] = amber

    shot = still(tmp_path, boxes=(), retouch=night)
    red, green, blue = picture(shot, "snow-heavy", particles=0.0, haze=0.0)[135:155, 140:180].mean(
        axis=(0, 1)
    )
    assert green > amber[1] and red > green > blue


def test_the_light_follows_a_fade_and_does_not_foresee_it(tmp_path):
    def fade(linear, camera, depth, index):
        linear *= min(1, (24 - index) / 5) ** 2.2

    cameras = [camera_at(size=(96, 54))] * 24
    steady, fading = (
        np.array([each.pixels[:10].mean() for each in render(shot, "snow-heavy", particles=0.0)])
        for shot in (film(tmp_path / "steady", cameras), film(tmp_path / "fading", cameras, retouch=fade))
    )
    np.testing.assert_allclose(fading[:20], steady[:20], rtol=0.01)
    np.testing.assert_allclose(fading[21:] / steady[21:], (np.array([3, 2, 1]) / 5) ** 2.2, rtol=0.15)


def test_the_new_sky_has_the_plates_grain(tmp_path):
    def grain(linear, *_):
        linear[:] = (
            np.sqrt(linear) + 0.008 * np.random.default_rng(0).standard_normal((*SIZE[::-1], 1))
        ) ** 2

    def deviation(pixels):
        tones = np.sqrt(pixels[..., 1])
        return (tones - cv2.blur(tones, (5, 5)))[SKY].std()

    shot = still(tmp_path, retouch=grain)
    own = deviation(next(open_footage(shot.footage).read()).pixels)
    bare = {"particles": 0.0, "sky_contrast": 0.0}
    assert 0.75 < deviation(picture(shot, "rain-heavy", **bare)) / own < 1.25
    assert deviation(picture(shot, "rain-heavy", grain=0.0, **bare)) / own < 0.2


def test_a_near_person_keeps_their_colour_in_snow(tmp_path):
    face, skin = np.zeros(SIZE[::-1], bool), np.array([0.5, 0.28, 0.18])
    face[110:170, 140:180] = True

    def add_face(linear, *_):
        linear[face] = skin

    shot = film(tmp_path, [camera_at(pitch=-40, size=SIZE)], boxes=(), retouch=add_face)
    ShotWriter(shot.folder).write_classes(1, classes_of([("person", face)], sky=0 * face, soil=1))
    red, _, blue = picture(shot, "snow-heavy", particles=0.0, haze=0.0)[140, 160]
    assert red / blue > 0.85 * skin[0] / skin[2]


def test_cloud_takes_the_suns_glitter_off_water(tmp_path):
    def glitter(linear, camera, depth, _):
        linear[np.isfinite(depth)] = 0.15
        linear[92:, 145:175] = (1, 0.8, 0.5)

    shot = still(tmp_path, boxes=(), retouch=glitter)
    ShotWriter(shot.folder).write_classes(1, classes_of(sky=shot.classes(1).sky, water=1))
    row = picture(shot, "rain-heavy", particles=0.0)[130, :, 0]
    assert row[155:165].mean() < 1.6 * row[20:60].mean()  # it was 6.7 times


def test_the_sky_is_graded_apart_from_the_snow(street):
    usual, dark = (
        picture(street, "snow-heavy", particles=0.0, haze=0.0, sky_brightness=level) for level in (1.0, 0.5)
    )
    assert dark[SKY].mean() / usual[SKY].mean() == pytest.approx(0.5, abs=0.01)
    assert around(dark / usual, street, (-1, 6, 0)).mean() == pytest.approx(1, abs=0.01)
    flat, bold = (picture(street, "storm", particles=0.0, sky_contrast=level)[SKY] for level in (0.0, 2.0))
    assert flat[..., 1].std() < 0.01 * bold[..., 1].std()


@pytest.mark.parametrize(("control", "rises", "falls"), [("warmth", 0, 2), ("tint", 0, 1)])
def test_warmth_and_tint_colour_the_sky_and_the_ground_alike(street, control, rises, falls):
    change = picture(street, "rain-heavy", **{control: 1.0}) / picture(street, "rain-heavy")
    sky, ground = (part[..., rises].mean() / part[..., falls].mean() for part in (change[SKY], change[150:]))
    assert sky > 1.2 and ground == pytest.approx(sky, rel=0.05)


def test_shade_under_a_blue_sky_gets_its_own_colours_back(tmp_path):
    brick = np.s_[60:66, 150:170]

    def shaded(linear, *_):
        linear[:] = 0.2
        linear[brick] = (0.24, 0.2, 0.17)
        linear *= (0.8, 1, 1.3)

    shot = still(tmp_path, boxes=[((-9, 9, 0), (9, 10, 9))], retouch=shaded)
    red, _, blue = picture(shot, "rain-heavy", particles=0.0, haze=0.0)[brick].mean(axis=(0, 1))
    assert red > 1.15 * blue  # in the footage it is 0.87 times


def test_the_texture_of_a_sky_that_is_mostly_cloud_is_not_taken_for_grain():
    white = np.random.default_rng(0).standard_normal((2, 160, 160), np.float32)
    tones = 0.7 + 0.0003 * white[0]
    tones[:112] += 0.05 * cv2.GaussianBlur(white[1], (0, 0), 1.5)[:112]
    grain = lost_grain(tones**2, np.full_like(tones, 0.25), np.ones_like(tones), np.ones_like(tones))
    assert grain[:100].std() < 5 * grain[124:].std()


def test_a_clipped_sky_is_given_grain_as_strong_as_the_rest_has():
    plate = (0.5 + 0.008 * np.random.default_rng(0).standard_normal((160, 160), np.float32)) ** 2
    sky = np.zeros_like(plate)
    plate[:80] = sky[:80] = 1
    grain = lost_grain(plate, np.full_like(plate, 0.25), np.ones_like(plate), sky)
    assert grain[:60].std() == pytest.approx(grain[100:].std(), rel=0.25)
