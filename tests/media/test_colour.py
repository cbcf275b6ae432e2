import struct

import numpy as np
import OpenEXR
import pillow_heif
import PyOpenColorIO as ocio
import pytest
from PIL import Image, ImageCms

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
    (tmp_path / "show.ocio").write_text(config.serialize(), "utf-8")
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


P3 = [[0.51512, 0.24120, -0.00105], [0.29198, 0.69225, 0.04189], [0.15710, 0.06657, 0.78407]]
ADOBE = [[0.60974, 0.31111, 0.01947], [0.20528, 0.62567, 0.06087], [0.14919, 0.06322, 0.74457]]
SRGB_TABLE = quantised(SRGB.to_linear(np.linspace(0, 1, 1024)), "uint16")


def profile(colorants, table=None):
    """Little CMS's sRGB with other primaries and, if a table or a gamma is given, another curve."""
    file = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), colorants, strict=True):
        (at,) = struct.unpack_from(">I", file, file.index(name) + 4)
        struct.pack_into(">3i", file, at + 8, *(round(value * 65536) for value in xyz))
    if table is not None:
        curve = b"curv" + struct.pack(f">II{len(table)}H", 0, len(table), *table)
        for name in (b"rTRC", b"gTRC", b"bTRC"):
            struct.pack_into(">II", file, file.index(name) + 4, len(file), len(curve))
        file += curve + bytes(-len(curve) % 4)
        struct.pack_into(">I", file, 0, len(file))
    return bytes(file)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.avif", "a.heic"])
@pytest.mark.parametrize(
    ("icc", "space"),
    [
        (profile(P3), "sRGB Encoded P3-D65"),
        (profile(P3, SRGB_TABLE), "sRGB Encoded P3-D65"),
        (profile(ADOBE, [563]), "Gamma 2.2 Encoded AdobeRGB"),
    ],
    ids=["p3", "p3 by table", "adobe"],
)
def test_a_wide_profile_is_right_in_every_take(tmp_path, name, icc, space):
    image, source = Image.fromarray(quantised(picture())), tmp_path / name
    (pillow_heif.from_pillow(image) if name == "a.heic" else image).save(source, icc_profile=icc)
    assert_right_in_every_take(source, named_colour(space).to_linear(first_frame(source).pixels))


@pytest.mark.parametrize(("primaries", "space"), [(12, "Linear P3-D65"), (9, "Linear Rec.2020")])
def test_a_wide_movie_is_right_in_every_take(tmp_path, primaries, space):
    source = save_movie(tmp_path / "a.mov", [picture()], primaries=primaries)
    assert_right_in_every_take(
        source, named_colour(space).to_linear(SRGB.to_linear(first_frame(source).pixels))
    )


def assert_right_in_every_take(source, linear):
    plain = first_frame(source).pixels
    shown = SRGB.from_linear(linear).clip(0, 1)
    assert levels_apart(shown, plain) > 8
    assert np.allclose(first_frame(copy(source, source.with_name("take.exr"))).pixels, linear, atol=2e-3)
    assert np.array_equal(first_frame(copy(source, source.with_name("take.png"))).pixels, plain)
    for name in ("take.png", "take.jpg", "take.tif", "take.dpx", "take.mp4"):
        take = open_footage(copy(source, source.with_name(name), overwrite=True))
        assert levels_apart(next(take.previews(take.size)) / 255, shown) < 3, name


def test_hdr_with_p3_primaries(tmp_path):
    source = save_movie(tmp_path / "a.mov", [picture() * 0.6], primaries=12, transfer=16)
    expected = named_colour("ST2084-P3-D65 - Display").to_linear(first_frame(source).pixels)
    assert np.allclose(first_frame(copy(source, tmp_path / "a.exr")).pixels, expected, atol=2e-3)


@pytest.mark.parametrize("cut", [None, 200])
def test_a_profile_of_srgb_or_a_damaged_one_changes_nothing(tmp_path, cut):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()[:cut]
    Image.fromarray(quantised(picture())).save(tmp_path / "a.jpg", icc_profile=icc)
    assert open_footage(tmp_path / "a.jpg").colour is SRGB
