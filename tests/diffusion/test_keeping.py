"""A stand-in for the video model scrambles a face and snows under an awning. The take has neither fault."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.diffusion.stand_in import noise
from tests.diffusion.studio import Take
from tests.synthetic import camera_at, make_shot, trace_depth, true_classes
from wcrafter_addon.core.shot import open_shot
from wcrafter_addon.core.weather.regions import Region
from wcrafter_addon.core.weather.timeline import Obstacles
from wcrafter_server.engines.diffusion.compositing import Compositor
from wcrafter_server.media import write_image

SIZE, SNOW = (480, 270), 0.9
PERSON, FACE = np.s_[60:200, 60:140], np.s_[75:125, 75:125]
AWNING = np.array([[(0.5, 4, 3), (9, 4, 3), (9, 12, 3)], [(0.5, 4, 3), (9, 12, 3), (0.5, 12, 3)]], np.float32)
UNDER, OPEN = np.s_[225:262, 330:470], np.s_[225:262, 160:240]


def in_the_weather(picture):
    return 0.7 * picture + 0.12


@pytest.fixture
def filmed(studio):
    random, camera = np.random.default_rng(0), camera_at(size=SIZE)
    boxes, person = [((-30, 20, 0), (30, 22, 30))], np.zeros(SIZE[::-1], np.float32)
    person[PERSON] = 1
    plate = 0.35 + 0.08 * noise(random, SIZE, 5)[..., None] + np.array([0.06, 0, -0.04], np.float32)
    plate[FACE] += 0.12 * noise(random, SIZE, 12)[FACE][..., None]
    write_image(studio.folder / "frames/1.png", plate.clip(0, 1))

    def classes(camera, depth):
        return true_classes(camera, depth, [("person", person)])

    make_shot(studio.folder / "shot", [camera], boxes, footage=studio.folder / "frames", classes=classes)
    generated = in_the_weather(plate)
    generated[(trace_depth(camera, boxes) < 19.9) & (person == 0)] = SNOW
    generated[FACE] = generated[FACE][::-1, ::-1]
    generated[60:63, 60:140] = SNOW

    masks = np.zeros((1, *person.shape), np.uint8)
    masks[0, 210:, 145:260] = 255

    def finish(weather=None, region=None, **look):
        rendering = studio.rendering(
            open_shot(studio.folder / "shot"), weather={"density": 0, "grain": 0, **(weather or {})}, **look
        )
        passes = rendering.passes
        passes = replace(
            passes,
            timeline=replace(
                passes.timeline,
                regions=(region,) if region else (),
                obstacles=lambda _: Obstacles(AWNING, region_masks=masks),
            ),
        )
        rendering, (frame,) = replace(rendering, passes=passes), rendering.footage.read(range(1, 2))
        small = cv2.resize(generated, (320, 180), interpolation=cv2.INTER_AREA)
        return Take(rendering, [Compositor(rendering)(frame, small)]).pixels[0]

    return SimpleNamespace(plate=plate, finish=finish)


def likeness(one, other):
    return np.corrcoef(one[..., 1].ravel(), other[..., 1].ravel())[0, 1]


@pytest.mark.parametrize("finish", ["full", "look"])
def test_the_face_is_the_footages_in_the_generated_light_and_the_awning_is_bare(filmed, finish):
    take = filmed.finish(finish=finish)
    for kept in (FACE, UNDER):
        assert likeness(take[kept], filmed.plate[kept]) > 0.98
        assert np.abs(take[kept] - in_the_weather(filmed.plate[kept])).mean() < 0.025
    assert take[OPEN].mean() == pytest.approx(SNOW, abs=0.02)
    assert take[61, 70:130].mean() > 0.7  # the snow on the head


def test_the_models_own_face_can_be_asked_for_and_raw_keeps_nothing(filmed):
    assert likeness(filmed.finish(keep_people=False)[FACE], filmed.plate[FACE]) < 0.5
    raw = filmed.finish(finish="raw")
    assert likeness(raw[FACE], filmed.plate[FACE]) < 0.5
    assert raw[UNDER].mean() == pytest.approx(SNOW, abs=0.02)


def test_flakes_still_fall_in_front_of_what_is_kept(filmed):
    change = np.abs(filmed.finish({"density": 3}) - filmed.finish()).max(axis=2)
    assert change[PERSON].max() > 0.1
    assert change[OPEN].max() == 0


def test_a_region_takes_the_snow_away_and_then_the_light_and_the_haze(filmed):
    plate = filmed.plate[OPEN]
    for bare in (Region("drawn", multipliers={"cover": 0}), Region("drawn", treat_as="water")):
        assert np.abs(filmed.finish(region=bare)[OPEN] - in_the_weather(plate)).mean() < 0.025
    untouched = Region("drawn", multipliers=dict.fromkeys(("cover", "relight", "haze"), 0))
    assert np.abs(filmed.finish(region=untouched)[OPEN] - plate).max() < 1 / 255
