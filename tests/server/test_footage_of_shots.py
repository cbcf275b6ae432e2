"""A shot knows its footage, and a cached solve is that of the footage as it is now."""

import json
import os
import shutil

import numpy as np
import pytest

from tests.server.helpers import digests, wcrafter
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.shot import open_shot
from wcrafter_server.base import cache
from wcrafter_server.media import open_footage, read_image, write_image

LOG = "ARRI LogC4"


@pytest.fixture
def film(street, tmp_path, monkeypatch, home):
    """The working folder, with three uncompressed frames in plate/."""
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3):
        write_image(
            tmp_path / f"plate/p.{number}.bmp", read_image(street.footage / f"street.000{number}.png")
        )
    return tmp_path


def repaint(file):
    """Leaves its size and its date."""
    before = file.stat()
    content = bytearray(file.read_bytes())
    content[-9000:] = bytes(9000)
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def still(source, *options, frame=2):
    assert wcrafter("render", source, "-o", "o.png", "--overwrite", "--frames", frame, *options) == 0
    return next(open_footage("o.png").read()).pixels


def test_a_shot_is_rendered_in_the_colour_space_that_it_was_solved_in(film):
    assert wcrafter("solve", "plate", "-o", "shot", "--colour-space", LOG) == 0
    as_solved = still("shot")
    assert json.loads((film / "o.png.json").read_text())["footage_options"]["colour_space"] == LOG
    assert np.array_equal(as_solved, still("plate", "--colour-space", LOG))
    assert not np.array_equal(as_solved, still("shot", "--colour-space", "sRGB"))
    made_by = open_shot(film / "shot").made_by
    assert (made_by["wcrafter"], made_by["options"]["solver"]) == (release(), "classical")

    assert wcrafter("adjust", "shot", "--horizon", "0,40,160,44") == 0  # which writes the shot anew
    assert wcrafter("export", "shot", "-o", "shot.npz") == 0
    assert wcrafter("import", "shot.npz", "-o", "again", "--footage", "plate") == 0
    for shot in (open_shot(film / "shot"), open_shot(film / "again")):
        assert (shot.colour_space, list(shot.fingerprints.frames)) == (LOG, [1, 2, 3])
    assert wcrafter("adjust", "shot", "--colour-space", "LogC5") == 1
    assert wcrafter("adjust", "shot", "--colour-space", "") == 0
    assert open_shot(film / "shot").colour_space is None


@pytest.mark.parametrize("footage", ["plate", "plate.mp4"])
def test_other_footage_of_the_same_name_and_size_is_refused_until_it_is_accepted(film, footage, capsys):
    movie = ["render", "plate", "-o", "plate.mp4", "--overwrite", "--preset"]
    assert wcrafter(*movie, "clear") == 0
    assert wcrafter("solve", footage, "-o", "shot") == 0
    before = still("shot")
    repaint(film / "plate/p.2.bmp")
    assert wcrafter(*movie, "fog") == 0

    assert wcrafter("render", "shot", "-o", "take/f.#.png") == 1
    assert "is not what its shot was made from" in capsys.readouterr().err
    assert not digests(film / "take")
    assert wcrafter("render", "shot", "-o", "still.png", "--frames", 2) == 1
    assert wcrafter("adjust", "shot", "--footage", footage) == 0
    assert not np.array_equal(still("shot"), before)


def test_moved_footage_is_named_and_accepted_only_if_it_fits(film, capsys):
    assert wcrafter("solve", "plate", "-o", "shot") == 0
    before = still("shot")
    shutil.copytree("plate", "moved", copy_function=shutil.copyfile)
    shutil.rmtree("plate")
    assert wcrafter("render", "shot", "-o", "o.mp4") == 1
    assert "wcrafter adjust --footage" in capsys.readouterr().err

    write_image(film / "small.png", np.zeros((9, 16, 3)))
    index = (film / "shot/shot.json").read_bytes()
    for wrong in ("small.png", "moved/p.1.bmp", "nowhere"):
        assert wcrafter("adjust", "shot", "--footage", wrong) == 1
    assert (film / "shot/shot.json").read_bytes() == index
    assert wcrafter("adjust", "shot", "--footage", "moved") == 0
    assert np.array_equal(still("shot"), before)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_solve_is_found_again_after_copying_but_not_after_a_repaint(film, home, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(cache, "_QUICK_TO_READ_BYTES", 0)
    still("plate", frame=1)
    shutil.copytree("plate", "copy", copy_function=shutil.copyfile)
    still("copy", frame=1)
    assert len(list(home.glob("cache/*/shot-*"))) == 1
    repaint(film / "plate/p.2.bmp")
    still("plate", frame=1)
    assert len(list(home.glob("cache/*/shot-*"))) == 2


def test_a_large_file_is_read_again_only_once_it_has_been_written(film, monkeypatch):
    monkeypatch.setattr(cache, "_QUICK_TO_READ_BYTES", 0)
    file, answers = film / "plate/p.1.bmp", iter("abc")
    assert [cache.remembered_digest([file], "", answers.__next__) for _ in range(2)] == ["a", "a"]
    repaint(file)
    assert cache.remembered_digest([file], "", answers.__next__) == "b"
