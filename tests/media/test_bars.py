import cv2
import numpy as np
import pytest

from tests.media.clips import picture, quantised, save_movie, save_still
from wcrafter_addon.core.shot.bars import NO_BARS, Bars
from wcrafter_server.media import open_footage
from wcrafter_server.media.bars import find_bars, without_bars

SIZE = (192, 128)
KINDS = {
    "letterbox": Bars(0, 18, 0, 22),
    "pillarbox": Bars(40, 0, 40, 0),
    "a phone held upright": Bars(66, 0, 66, 0),
    "windowbox": Bars(24, 16, 24, 16),
    "one side": Bars(0, 0, 0, 20),
    "thin": Bars(4, 0, 2, 0),
}


def barred(bars, black=0.0, noise=0.0, seed=0):
    frame = np.full((*SIZE[::-1], 3), black, np.float32)
    frame[bars.inside] = picture(size=bars.picture_size(SIZE))
    return (frame + np.random.default_rng(seed).normal(0, noise, (*SIZE[::-1], 1))).clip(0, 1)


def found_in(path):
    footage = open_footage(path)
    return find_bars(footage, footage.frames)


@pytest.mark.parametrize(("black", "noise"), [(0, 0), (16 / 255, 0), (8 / 255, 3 / 255)])
@pytest.mark.parametrize("kind", KINDS)
def test_bars_on_any_side_are_found_through_compression(tmp_path, kind, black, noise):
    frames = [barred(KINDS[kind], black, noise, seed) for seed in range(3)]
    assert found_in(save_movie(tmp_path / "a.mp4", frames, options={"crf": "23"})) == KINDS[kind]


def test_subtitles_a_logo_and_a_fade_do_not_hide_them(tmp_path):
    bars, frames = Bars(0, 20, 0, 20), []
    for light, words in [(0, ""), (0.3, "It may snow"), (1, "all through the night.")]:
        frame = cv2.putText(
            quantised(barred(bars) * light), words, (8, 122), cv2.FONT_HERSHEY_PLAIN, 1, (255,) * 3
        )
        frames.append(cv2.circle(frame, (175, 14), 10, (255, 40, 40), -1) / 255)
    assert found_in(save_movie(tmp_path / "a.mp4", frames)) == bars


def test_a_bar_that_is_full_of_text(tmp_path):
    frame = barred(Bars(0, 24, 0, 24))
    frame[108:124, 10:182] = np.random.default_rng(0).random((16, 172, 1)) > 0.6
    assert found_in(save_still(tmp_path / "a.png", quantised(frame))) == Bars(0, 24, 0, 24)


def test_bars_that_come_and_go_are_picture(tmp_path):
    assert not found_in(save_movie(tmp_path / "a.mp4", [barred(KINDS["letterbox"]), barred(NO_BARS)]))


def test_the_picture_is_read_without_them(tmp_path):
    bars = KINDS["windowbox"]
    inside = without_bars(open_footage(save_still(tmp_path / "a.png", quantised(barred(bars)))), bars)
    twin = quantised(barred(bars))[16:112, 24:168]
    assert np.array_equal(quantised(next(inside.read()).pixels), twin)
    assert np.array_equal(next(inside.previews(inside.size)), twin)


def nights():
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]]
    roofs = np.random.default_rng(0).integers(8, 40, SIZE[0] // 12).repeat(12)
    return {
        "black": np.zeros(rows.shape),
        "a skyline": rows > roofs,
        "a level horizon": rows > 0.4 * SIZE[1],
        "dusk": ((rows - 20) / 60).clip(0, 1),
        "a torch": (1.3 - np.hypot(rows - 64, columns - 96) / 35).clip(0, 1),
        "a peephole": np.hypot(rows - 64, columns - 96) < 70,
    }


@pytest.mark.parametrize("name", nights())
def test_the_dark_is_not_a_bar(tmp_path, name):
    assert not found_in(
        save_still(tmp_path / "a.png", quantised(barred(NO_BARS) * nights()[name][..., None]))
    )


def test_a_bar_that_meets_a_black_sky_is_as_wide_as_the_one_opposite(tmp_path):
    frame = barred(Bars(0, 16, 0, 16))
    frame[:60] = 0
    assert found_in(save_still(tmp_path / "a.png", quantised(frame))) == Bars(0, 16, 0, 16)


@pytest.mark.parametrize("name", ["night_street", "phone_night_dog", "sunset_shore"])
@pytest.mark.parametrize("crushed", [0, 20])
def test_real_nights_have_bars_only_when_they_are_given_some(shared, tmp_path, name, crushed):
    footage = open_footage(shared / f"footage/clips/{name}.mp4")
    frames = [(each / 255 - crushed / 255).clip(0) for each in footage.previews((320, 240), [1, 20, 40])]
    assert not found_in(save_movie(tmp_path / "plain.mp4", frames))
    boxed = [np.pad(each, ((30, 30), (0, 0), (0, 0))) for each in frames]
    assert found_in(save_movie(tmp_path / "boxed.mp4", boxed)) == Bars(0, 30, 0, 30)
