"""Files as each format version wrote them. They are never regenerated: later releases must open them."""

from pathlib import Path

import numpy as np
import pytest

from tests.synthetic import camera_at, trace_depth
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import open_shot

RELEASED = Path(__file__).parent / "released"


def test_shot_version_1():
    shot, truth = open_shot(RELEASED / "shot-v1"), camera_at((0, 2, 3.2), pitch=-10, size=(16, 9))
    assert (shot.frames, shot.fps, shot.size) == (range(1001, 1003), 25, (16, 9))
    np.testing.assert_allclose(shot.camera(1002).world_to_camera, truth.world_to_camera, atol=1e-9)
    np.testing.assert_allclose(shot.geometry(1002).depth, trace_depth(truth), rtol=1e-4)
    assert shot.cloud().points[:, 2] == pytest.approx(0, abs=1e-4)


def test_preset_version_1():
    timeline = load_preset(str(RELEASED / "preset-v1.toml")).timeline(range(1001, 1004))
    weather = timeline.at(1002)
    assert (weather.snow, weather.accumulation, weather.wind_speed) == (1, 1, 5)
    assert timeline.stack == ("emit", "gravity", "wind", "drag", "integrate")
