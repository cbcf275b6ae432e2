"""`wcrafter select`, with SAM 2.1's real weights."""

import pytest

from tests.conftest import ROOT
from tests.server.helpers import wcrafter
from wcrafter_server.media import read_image

SHIRT, JEANS, HAIR, PATH, LEAVES = (195, 160), (195, 250), (190, 85), (480, 480), (60, 120)


def test_two_clicks_follow_the_woman_both_ways(shared, recognition, tmp_path):
    clip, clicks = shared / "footage/clips/dog_walker.mp4", [f"--at={x},{y}" for x, y in (SHIRT, JEANS)]
    assert not wcrafter(
        "select", clip, "-o", tmp_path / "her.####.png", "--frames", "19-23", "--frame", 21, *clicks
    )
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == [f"her.{number:04d}.png" for number in range(19, 24)]
    for matte in (read_image(file)[..., 0] for file in files):
        assert [round(matte[y, x]) for x, y in (SHIRT, JEANS, HAIR, PATH, LEAVES)] == [1, 1, 1, 0, 0]
        assert 0.03 < matte.mean() < 0.05


def test_a_click_on_another_frame_corrects_it_there_and_only_there(shared, recognition, tmp_path):
    given = shared / "footage/clips/dog_walker.mp4", "--frames", "19-22"
    first, second = tmp_path / "first.####.png", tmp_path / "second.####.png"
    assert not wcrafter("select", *given, "-o", first, *(f"--at={x},{y}" for x, y in (SHIRT, JEANS)))
    correction = "--frame", 22, "--not", "{},{}".format(*JEANS), "--correct", first, "--keep", 19
    assert not wcrafter("select", *given, "-o", second, *correction)
    for number in range(19, 23):
        before, after = (
            read_image(tmp_path / f"{name}.{number:04d}.png")[..., 0] for name in ("first", "second")
        )
        assert [round(after[y, x]) for x, y in (SHIRT, HAIR, JEANS)] == [1, 1, number < 21]
        assert (before == after).all() == (number < 21)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--at", "10;10"], "Write it as X,Y"),
        (["--at", "10,10", "--not", "9000,10"], "9000,10 is outside the picture"),
        (["--at", "nan,10"], "outside the picture"),
        (["--at", "10,10", "--frame", "99"], "Frame 99 is not among"),
        (["--at", "10,10", "-o", "matte.mp4"], "PNG, TIFF or EXR"),
        (["--not", "10,10"], "Give a pixel of the thing"),
        (["--at", "10,10", "--keep", "3"], "needs --correct"),
        (["--at", "10,10", "--correct", "gone.####.png"], "no matte images at"),
        (["--at", "10,10"], "Recognition cannot run"),
    ],
)
def test_a_wrong_click_is_named_and_nothing_is_written(tmp_path, capsys, arguments, expected):
    assert wcrafter("select", ROOT / "demo/street.mp4", "-o", tmp_path / "m.####.png", *arguments) == 1
    assert expected in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
