import numpy as np
import OpenEXR
import PyOpenColorIO as ocio
import pytest

from tests.media.clips import copy, first_frame, levels_apart, picture, quantised, save_movie, save_still
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.media import open_footage
from wcrafter_server.media.colour import SRGB, named_colour

AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)


def grey(value):
    return np.full((1, 1, 3), value, np.float32)


def test_srgb_is_the_standards_curve_and_goes_on_past_both_ends():
    encoded = np.linspace(-0.5, 4, 100_001)
    expected = np.where(encoded <= 0.04045, encoded / 12.92, (np.abs(encoded + 0.055) / 1.055) ** 2.4)
    assert np.allclose(SRGB.to_linear(encoded), expected, rtol=2e-6, atol=1e-8)
    assert np.allclose(SRGB.from_linear(expected), encoded, rtol=2e-6, atol=1e-7)


def test_every_16_bit_value_survives_linear_light():
    samples = np.arange(65536, dtype=np.uint16)
    assert np.array_equal(quantised(SRGB.from_linear(SRGB.to_linear(samples / 65535)), "uint16"), samples)


# Each maker's published code value for an 18% grey card, and BT.2408's for diffuse white.
@pytest.mark.parametrize(
    ("name", "code", "linear"),
    [
        ("ARRI LogC3 (EI800)", 0.391, 0.18),
        ("s-log3 s-gamut3.cine", 420 / 1023, 0.18),
        ("ACEScct", 0.4136, 0.18),
        ("ACEScg", 0.18, 0.18),
        ("Rec.2100-PQ - Display", 0.5807, 1.0),
        ("Rec.2100-HLG - Display", 0.75, 1.0),
    ],
)
def test_named_spaces(name, code, linear):
    colour = named_colour(name)
    assert np.allclose(colour.to_linear(grey(code)), linear, rtol=0.01)
    encoded = picture()
    assert np.abs(colour.from_linear(colour.to_linear(encoded)) - encoded).max() < 5e-4
    assert np.array_equal(encoded, picture())
    assert np.abs(colour.to_display(colour.from_display(encoded)) - encoded).max() < 5e-4


def test_hdr_phone_footage_is_known_by_its_tags_and_keeps_its_highlights(tmp_path):
    bright = np.full((64, 96, 3), 0.95, np.float32)
    footage = open_footage(
        save_movie(tmp_path / "a.mov", [bright], "libx265", "yuv420p10le", matrix=9, transfer=18)
    )
    assert footage.colour.to_linear(next(footage.read()).pixels).min() > 3
    for name in ("b.mp4", "b.png"):
        assert open_footage(copy(footage.path, tmp_path / name)).colour.name == "Rec.2100-HLG - Display"


def test_log_footage_previews_like_its_clean_twin_and_becomes_linear_in_exr(tmp_path):
    logged = named_colour("ARRI LogC4").from_display(picture())
    path = save_still(tmp_path / "log.png", quantised(logged, "uint16"))
    assert levels_apart(logged, picture()) > 30
    preview = next(open_footage(path, colour_space="ARRI LogC4").previews((96, 64)))
    assert levels_apart(preview / 255, picture()) < 0.3
    take = copy(path, tmp_path / "a.exr", colour_space="ARRI LogC4")
    assert np.allclose(first_frame(take).pixels, SRGB.to_linear(picture()), atol=1e-3)


def test_an_exrs_primaries_are_followed_and_kept(tmp_path):
    plate = named_colour("ACEScg").from_display(picture())
    OpenEXR.File({"chromaticities": AP1}, {"RGB": plate}).write(str(tmp_path / "a.exr"))
    assert open_footage(copy(tmp_path / "a.exr", tmp_path / "b.exr")).colour.name == "ACEScg"
    assert np.array_equal(first_frame(tmp_path / "b.exr").pixels, plate)
    assert levels_apart(first_frame(copy(tmp_path / "a.exr", tmp_path / "c.png")).pixels, picture()) < 0.05


def test_a_studios_own_config_comes_first(tmp_path, monkeypatch):
    config = ocio.Config.CreateFromFile("ocio://cg-config-latest")
    halved = ocio.ColorSpace(name="Show Plate")
    halved.setTransform(ocio.MatrixTransform.Scale([2, 2, 2, 1]), ocio.COLORSPACE_DIR_TO_REFERENCE)
    config.addColorSpace(halved)
    config.serialize(str(tmp_path / "show.ocio"))
    monkeypatch.setenv("OCIO", str(tmp_path / "show.ocio"))
    assert np.allclose(named_colour("Show Plate").to_linear(grey(0.09)), 0.18, atol=1e-4)
    assert named_colour("ARRI LogC4").name == "ARRI LogC4"
    assert named_colour("Show Plate").is_linear and not named_colour("ARRI LogC4").is_linear
    monkeypatch.setenv("OCIO", str(tmp_path / "gone.ocio"))
    with pytest.raises(WCrafterError, match=r"\$OCIO"):
        named_colour("Show Plate")


def test_a_misspelt_space_gets_suggestions():
    with pytest.raises(WCrafterError, match=r"no colour space called 'logc'.*ARRI LogC4"):
        named_colour("logc")
