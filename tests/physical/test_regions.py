"""Regions, from the preset that lists them to the picture."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.physical.helpers import SIZE, film
from tests.server.helpers import wcrafter
from tests.synthetic import camera_at, classes_of
from wcrafter_addon.core.baked import bake_passes, open_passes
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.passes.regions import masked, treated_classes
from wcrafter_addon.core.presets import load_preset, save_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.weather.regions import Region
from wcrafter_server.engines.base import Rendering
from wcrafter_server.engines.physical import PhysicalEngine
from wcrafter_server.media import open_footage, read_image, write_image
from wcrafter_server.pipeline.region_masks import with_region_masks

LEFT, RIGHT = np.s_[:, :140], np.s_[:, 180:]
GROUND = np.s_[130:175, 10:140]
NOTHING = "cover = 0\nparticles = 0\nhaze = 0\nrelight = 0"


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    return film(tmp_path_factory.mktemp("street"), [camera_at(size=SIZE)] * 3)


@pytest.fixture
def street(shot, tmp_path):
    """`left.png` is the left half."""
    write_image(
        tmp_path / "mattes/left.png", np.broadcast_to((np.arange(64) < 32)[:, None] * 1.0, (36, 64, 3))
    )

    def preset(*regions, based_on="snow-heavy"):
        tables = "".join(f"\n[[regions]]\n{each}" for each in regions).replace(
            "LEFT", 'mask = "mattes/left.png"'
        )
        (tmp_path / "mine.toml").write_text(f'based_on = "{based_on}"\n{tables}')
        return tmp_path / "mine.toml"

    def passes(*regions, **options):
        timeline = load_preset(str(preset(*regions, **options))).timeline(shot.frames)
        return simulate_passes(shot, with_region_masks(timeline, shot.frames, SIZE))

    def frames(*regions, **options):
        given = passes(*regions, **options), DiffusionOptions(), True, tmp_path, tmp_path, unreported
        return list(PhysicalEngine().render(Rendering(open_footage(shot.footage), *given)))

    return SimpleNamespace(preset=preset, passes=passes, frames=frames)


@pytest.mark.parametrize("preset", ["snow-heavy", "rain-heavy", "fog"])
def test_with_every_multiplier_at_zero_the_footage_is_back_and_the_rest_is_as_before(street, preset):
    plain, directed = (street.frames(*each, based_on=preset)[0] for each in ((), [f"LEFT\n{NOTHING}"]))
    assert np.abs(plain.pixels - plain.layers["plate"])[LEFT].mean() > 0.02
    assert np.abs(directed.pixels - plain.layers["plate"])[LEFT].max() < 0.004
    assert np.abs(directed.pixels - plain.pixels)[RIGHT].mean() < 0.001


@pytest.mark.parametrize(
    ("name", "layer", "window"),
    [
        ("cover", "matte_snow", GROUND),
        ("particles", "particles_middle", LEFT),
        ("haze", "haze", LEFT),
        ("relight", "light", GROUND),
    ],
)
def test_each_multiplier_scales_its_own_layer_by_its_keys(street, name, layer, window):
    frames = street.frames(f"LEFT\n{name} = {{ 1 = 0, 3 = 2 }}", based_on="snow-moderate")
    plain = street.frames(based_on="snow-moderate")
    none, usual, more = (
        np.abs(a.layers[layer][window]).mean() / np.abs(b.layers[layer][window]).mean()
        for a, b in zip(frames, plain, strict=True)
    )
    assert none < 0.05
    assert usual == pytest.approx(1, abs=0.01)
    assert more > 1.15


def test_a_later_region_lies_over_an_earlier_only_with_what_it_sets(street):
    frame = street.passes('mask = "ground"\ncover = 0\nhaze = 2', "LEFT\ncover = 1.5").frame(1)
    assert (frame.scale("cover")[150, [50, 250]].tolist(), frame.scale("haze")[150, 50]) == ([1.5, 0], 2)
    assert frame.scale("particles") is None
    assert street.passes("LEFT\ninvert = true\ncover = 0").frame(1).scale("cover")[
        150, [50, 250]
    ].tolist() == [1, 0]


def test_ground_that_is_treated_as_water_takes_no_snow(street):
    layers = street.frames('LEFT\ntreat_as = "Water"')[0].layers
    assert layers["matte_snow"][GROUND].max() < 0.01 < 0.9 < layers["matte_snow"][130:, 200:].mean()
    assert layers["matte_water"][GROUND].min() > 0.99


@pytest.mark.parametrize("name", ["sky", "structure", "soil", "person", "vehicle"])
def test_any_class_holds_in_the_classes_and_the_depth(street, name):
    layers = street.frames(f'LEFT\ntreat_as = "{name}"')[0].layers
    assert layers[f"matte_{name.replace('soil', 'ground')}"][:, :140].mean() > 0.98
    assert ((layers["depth"][LEFT] == 1e4) == (name == "sky")).all()


def test_a_distance_hides_the_particles_behind_it_without_simulating_again(street, tmp_path):
    plain, walled = street.passes(), street.passes("LEFT\ndistance = 0.05")
    assert bake_passes(plain, tmp_path / "plain") == 3
    assert bake_passes(walled, tmp_path / "walled", reuse=tmp_path / "plain") == 0
    frame = open_passes(tmp_path / "walled").frame(2)
    assert (frame.geometry.depth[LEFT] == np.float32(0.05)).all()
    assert frame.particle_alpha(SIZE)[LEFT].max() == 0 < plain.frame(2).particle_alpha(SIZE)[LEFT].max()


def test_someone_in_front_of_a_region_stays_and_one_who_is_the_region_goes():
    person, pond = np.zeros((2, 20, 20), np.float32)
    person[5:15, 8:12], pond[4:] = 1, 1
    classes = classes_of([("person", person)], sky=0 * person)
    for mask, is_kept in ((pond, True), (person, False)):
        regions = masked([Region("drawn", treat_as="water")], classes, np.uint8([255 * mask]))
        assert treated_classes(classes, regions).matte("person").any() == is_kept


def test_a_saved_preset_moves_with_its_masks_and_the_command_takes_it(street, shot, tmp_path):
    preset = load_preset(
        str(street.preset("LEFT\ninvert = true\ndistance = 3\ncover = { 1 = 0, 2 = 1 }", 'mask = "sky"'))
    )
    save_preset(preset, tmp_path / "saved.toml")
    assert load_preset(str(tmp_path / "saved.toml")).regions == preset.regions
    street.preset(f"LEFT\n{NOTHING}")
    moved = shutil.copytree(tmp_path, tmp_path.with_name("moved é"))
    shutil.rmtree(tmp_path / "mattes")
    assert not wcrafter(
        "render", shot.folder, "-o", moved / "f.exr", "--frames", 2, "--preset", moved / "mine.toml"
    )
    assert not wcrafter("passes", shot.folder, "-o", moved / "passes", "--preset", moved / "mine.toml")
    plate = read_image(shot.footage.with_name("plate.0002.exr"))
    assert np.abs(read_image(moved / "f.exr") - plate)[LEFT].max() < 0.01


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ("cover = 0", "needs a mask"),
        ("LEFT\ncovre = 0", "no setting named 'covre'"),
        ("LEFT\ncover = -1", "cover must be a number from 0 to 4"),
        ('LEFT\nhaze = "0,5"', "haze must be a number"),
        ("LEFT\ncover = { start = 1 }", "whole frame numbers"),
        ("LEFT\ndistance = 0", "distance must be a number from 0.01"),
        ('LEFT\ntreat_as = "lake"', "must be one of sky"),
        ('mask = "people"', "no matte images at .*people"),
        ('mask = "mattes/short.####.png"', "has no frame 3"),
    ],
)
def test_a_wrong_region_is_named(street, tmp_path, region, expected):
    for frame in (1, 2):
        shutil.copy(tmp_path / "mattes/left.png", tmp_path / f"mattes/short.{frame:04d}.png")
    with pytest.raises(WCrafterError, match=expected):
        street.passes(region)


def test_a_subjects_mask_is_that_one_alone():
    one, other = np.eye(2, dtype=bool), np.eye(2, dtype=bool)[::-1]
    classes = classes_of([("person", one), ("person", other)], sky=np.zeros((2, 2)))
    for number, expected in ((1, one), (2, other), (3, 0 * one)):
        assert np.array_equal(masked([Region(f"subject {number}")], classes, None)[0][1], expected)


def test_water_goes_on_behind_a_subject_that_its_mask_was_drawn_round():
    her, pond = np.zeros((2, 100, 200), np.float32)
    her[30:70, 95:105], pond[50:] = 1, 1
    pond[28:72, 93:107] = 0
    classes = classes_of([("person", her)], sky=np.zeros_like(her), paved=1)
    water = treated_classes(classes, [(Region("pond.png", treat_as="water"), pond)]).surface("water")
    assert water[50:].min() == 1
    assert water[:50].max() == 0


def test_a_subject_that_the_shot_lacks_is_named(street, shot, tmp_path, capsys):
    preset = street.preset('mask = "subject 9"\ncover = 0')
    assert wcrafter("render", shot.folder, "--preset", preset, "-o", tmp_path / "out.####.png") == 1
    assert "subject 9, which the shot does not have" in capsys.readouterr().err
