"""The artist's own sky, from the preset that names it to the picture."""

import json
import shutil

import numpy as np
import pytest

from tests.physical.helpers import SIZE, film, picture, render, still
from tests.server.helpers import wcrafter
from tests.synthetic import camera_at
from wcrafter_addon.core.baked import bake_passes, open_passes
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset, parse_settings, save_preset
from wcrafter_server.media.images import write_image


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return still(tmp_path_factory.mktemp("street"))


def red_ahead(file, size=(360, 180)):
    """Grey, with a red band up its middle."""
    image = np.full((*size[::-1], 3), 0.5, np.float32)
    image[:, size[0] // 2 - 5 : size[0] // 2 + 5, 0] = 0.9
    write_image(file, image)
    return str(file)


def reddest_column(rows):
    redness = (rows[..., 0] - rows[..., 2]).mean(axis=0)
    assert np.ptp(redness) > 0.02
    return np.flatnonzero(redness > (redness.max() + redness.min()) / 2).mean()


@pytest.mark.parametrize("size", [(360, 180), (120, 80)])
def test_it_is_fixed_to_the_world_turns_by_its_control_and_shows_in_wet_ground(tmp_path, size):
    cameras = [camera_at(yaw=yaw, size=SIZE) for yaw in (0, 15)]
    shot, bare = film(tmp_path, cameras, boxes=()), {"particles": 0.0, "puddles": 0.0}
    sky = red_ahead(tmp_path / "sky.png", size)
    for frame, camera in zip(render(shot, "rain-heavy", sky_image=sky, **bare), cameras, strict=True):
        ahead = camera.project(np.array([0, 1e4, 0]))[0][0]
        assert reddest_column(frame.pixels[30:80]) == pytest.approx(ahead, abs=3)
        assert reddest_column(frame.pixels[100:120]) == pytest.approx(ahead, abs=8)
    turned = picture(shot, "rain-heavy", sky_image=sky, sky_rotation=15.0, **bare)
    left = cameras[0].project(np.array([-1e4 * np.tan(np.radians(15)), 1e4, 0]))[0][0]
    assert reddest_column(turned[30:80]) == pytest.approx(left, abs=3)


def test_a_preset_and_baked_passes_find_it_after_their_folder_has_moved(tmp_path, street):
    project = tmp_path / "project"
    (project / "presets").mkdir(parents=True)
    preset = load_preset("fog").overridden(parse_settings([f"sky_image={red_ahead(project / 'a é.png')}"]))
    save_preset(preset, project / "presets/mine.toml")
    bake_passes(simulate_passes(street, preset.timeline(street.frames)), project / "passes")
    moved = shutil.move(project, tmp_path / "moved")
    assert load_preset(str(moved / "presets/mine.toml")).sky_image == str(moved / "a é.png")
    assert open_passes(moved / "passes").timeline.sky_image == str(moved / "a é.png")
    assert preset.overridden(parse_settings(["sky_image="])).sky_image == ""


def test_the_manifest_names_it_and_a_bad_file_is_refused_by_name(tmp_path, street, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = (
        "render",
        street.folder,
        "-o",
        "take.png",
        "--engine",
        "physical",
        "--set",
        "sky_image=sky.png",
    )
    assert wcrafter(*command) and "sky_image: There is no image at" in capsys.readouterr().err
    (tmp_path / "sky.png").write_text("not a picture")
    assert wcrafter(*command) and "not an image" in capsys.readouterr().err
    sky = red_ahead(tmp_path / "sky.png")
    assert not wcrafter(*command)
    assert json.loads((tmp_path / "take.png.json").read_text())["timeline"]["sky_image"] == sky
