import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames, parse_frames
from wcrafter_addon.core.presets import Preset, load_preset, parse_settings, preset_names, save_preset
from wcrafter_addon.core.weather.controls import CONTROLS, Weather
from wcrafter_addon.core.weather.timeline import DEFAULT_STACK, Timeline

FRAMES = range(1001, 1011)


def settings_of(name):
    control = CONTROLS[name]
    value = (
        st.sampled_from([0.0, 1.0])
        if control.unit == "switch"
        else st.floats(control.minimum, control.maximum)
    )
    return value | st.dictionaries(st.integers(-5, 2000), value, min_size=1, max_size=4)


presets = st.builds(
    Preset,
    st.fixed_dictionaries({}, optional={name: settings_of(name) for name in CONTROLS}),
    st.permutations(DEFAULT_STACK).map(tuple),
    st.text(),
)


def test_the_shipped_presets_load_and_the_defaults_are_moderate_rain():
    graded = {f"{kind}-{level}" for kind in ("rain", "snow") for level in ("light", "moderate", "heavy")}
    assert set(preset_names()) == graded | {"drizzle", "storm", "blizzard", "sleet", "fog", "clear"}
    weathers = {name: load_preset(name).timeline(FRAMES).at(1001) for name in preset_names()}
    assert weathers["rain-moderate"] == Weather()
    assert [name for name, weather in weathers.items() if weather.is_clear] == ["clear"]


@given(preset=presets)
def test_a_saved_preset_and_its_timeline_read_back(tmp_path_factory, preset):
    path = tmp_path_factory.mktemp("preset") / "mine.toml"
    save_preset(preset, path)
    assert load_preset(str(path)) == preset
    timeline = preset.timeline(FRAMES, seed=3)
    again = Timeline.from_json(json.loads(json.dumps(timeline.to_json())))
    assert [again.at(frame) for frame in FRAMES] == [timeline.at(frame) for frame in FRAMES]


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_keyframes_are_joined_by_straight_lines_and_hold_at_the_ends(tmp_path, encode):
    path = tmp_path / "rafale é.toml"
    path.write_bytes(encode('based_on = "snow-heavy"\nwind_speed = { 1003 = 2, 1007 = 10 }\n'))
    timeline = load_preset(str(path)).timeline(FRAMES)
    np.testing.assert_allclose(timeline.values["wind_speed"], [2, 2, 2, 4, 6, 8, 10, 10, 10, 10])
    assert (timeline.at(0).snow, timeline.at(5000).wind_speed) == (1, 10)


def test_set_takes_values_keyframes_and_switches():
    settings = parse_settings(["severity = .8", "wind_speed=1:0, 48:12", "particles=off"])
    assert settings == {"severity": 0.8, "wind_speed": {1: 0, 48: 12}, "particles": 0}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("severty=1", "Did you mean severity"),
        ("severity=2", "from 0 to 1"),
        ("severity=nan", "from 0 to 1"),
        ("severity=0,5", "Cannot read"),
        ("severity", "Cannot read"),
        ("severity=1.5:1", "whole frame numbers"),
        ("particles=0.5", "switch"),
    ],
)
def test_a_bad_set_names_its_cause(assignment, message):
    with pytest.raises(WCrafterError, match=message):
        parse_settings([assignment])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windspeed = 3", "mine.toml.*wind_speed"),
        ('severity = "high"', "must be a number"),
        ("severity = 0,5", "line 1"),
        ("version = 99", "version 99"),
        ('version = "1"', "without quotes"),
        ("", "is empty"),
        ('based_on = "hail"', "based_on"),
    ],
)
def test_a_bad_preset_names_its_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(WCrafterError, match=message):
        load_preset(str(tmp_path / "mine.toml"))


@given(st.integers(0, 10**5), st.integers(1, 10**4))
def test_frame_ranges_are_inclusive(first, count):
    assert parse_frames(f"{first}-{first + count - 1}") == range(first, first + count)
    assert parse_frames(format_frames(range(first, first + count))) == range(first, first + count)
