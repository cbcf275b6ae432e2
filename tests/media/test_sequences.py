import unicodedata
from fractions import Fraction

import av
import numpy as np
import OpenEXR
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.media.clips import first_frame, index_in, levels_apart, picture, quantised, save_still
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.sequences import frames_of_folder, frames_of_pattern, parse_pattern
from wcrafter_server.media import open_footage, output_files, read_image, write_image

STRAYS = ["Thumbs.db", ".DS_Store", "._0001.png", "notes.txt", "poster.jpg", "contact sheet.png"]
befores = st.sampled_from(["", "shot.", "sh010_v2_", "été à [Zürich] ", "4K (final)+", "take #2."])
afters = st.sampled_from([".png", ".PNG", ".exr", "_leftImg8bit.png", ".v3.JPG"])
firsts = st.sampled_from([0, 1, 8, 95, 998, 1001, 9999, 86400])


def folder_of(parent, names):
    for name in names:
        (parent / name).touch()
    return parent


@given(befores, st.integers(2, 8), afters, firsts, st.integers(2, 12), st.sets(st.sampled_from(STRAYS)))
def test_a_sequence_is_found_by_its_pattern_and_by_its_folder(
    tmp_path_factory, before, padding, after, first, count, strays
):
    frames = range(first, first + count)
    names = [f"{before}{number:0{padding}}{after}" for number in frames]
    folder = folder_of(tmp_path_factory.mktemp("frames"), [*names, *strays])
    expected = frames, [folder / name for name in names]
    assert frames_of_folder(folder) == expected
    for placeholder in ("#" * padding, f"%0{padding}d", "####"):
        path = folder / f"{before}{placeholder}{after}"
        assert frames_of_pattern(parse_pattern(path), path) == expected
    assert output_files(folder / f"{before}{'#' * padding}{after}", frames) == expected[1]


@given(befores, st.integers(1, 6), afters, firsts, st.integers(3, 12), st.data())
def test_a_gap_is_named(tmp_path_factory, before, padding, after, first, count, data):
    lost = data.draw(st.integers(first + 1, first + count - 2))
    names = [
        f"{before}{number:0{padding}}{after}" for number in range(first, first + count) if number != lost
    ]
    folder = folder_of(tmp_path_factory.mktemp("frames"), names)
    for path in (folder, folder / f"{before}####{after}"):
        with pytest.raises(WCrafterError, match=f"gap: frame {lost} is missing"):
            open_footage(path)


@pytest.mark.parametrize(
    "names",
    [
        [
            "bochum_000000_000313_leftImg8bit.png",
            "bochum_000000_000600_leftImg8bit.png",
            "bochum_000000_000885_leftImg8bit.png",
        ],
        [
            "ulm_000000_000294_leftImg8bit.png",
            "ulm_000000_000576_leftImg8bit.png",
            "ulm_000001_000538_leftImg8bit.png",
        ],
        [
            "CAM_FRONT__1532402927612460.jpg",
            "CAM_FRONT__1532402927662460.jpg",
            "CAM_FRONT__1532402927762460.jpg",
        ],
        ["0a0a0b1a-7c39d841.jpg", "b1c66a42-6f7d68ca.jpg", "b1c81faa-3df17267.jpg"],
        ["alpha.png", "bravo.png", "charlie.png"],
    ],
)
def test_names_that_are_no_sequence_count_from_one_and_are_kept(tmp_path, names):
    for index, name in enumerate(names, 1):
        save_still(tmp_path / name, quantised(picture(index)))
    footage = open_footage(tmp_path)
    assert [file.name for file in footage.files] == names
    assert [(frame.number, index_in(frame.pixels)) for frame in footage.read()] == [(1, 1), (2, 2), (3, 3)]


def test_unpadded_frames_are_read_in_numeric_order(tmp_path):
    for number in range(8, 12):
        save_still(tmp_path / f"f{number}.png", quantised(picture(number)))
    save_still(tmp_path / "f9 copy.png", quantised(picture(1)))
    for path in (tmp_path, tmp_path / "f#.png", tmp_path / "f%d.png"):
        read = [(frame.number, index_in(frame.pixels)) for frame in open_footage(path).read()]
        assert read == [(number, number) for number in range(8, 12)]


def test_accents_match_however_a_mac_stored_them(tmp_path):
    folder_of(tmp_path, [unicodedata.normalize("NFD", f"été.{number}.png") for number in (1, 2)])
    path = tmp_path / unicodedata.normalize("NFC", "été.#.png")
    assert frames_of_pattern(parse_pattern(path), path)[0] == range(1, 3)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([f"cam{eye}.{number:04}.png" for eye in (1, 2) for number in range(5)], "more than one sequence"),
        ([f"a.{number}.{kind}" for kind in ("jpg", "exr") for number in range(3)], "more than one sequence"),
        (["a.1.png", "a.01.png", "a.2.png"], "frame 1 twice"),
        (["notes.txt"], "holds no frames"),
    ],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, cause):
    with pytest.raises(WCrafterError, match=cause):
        open_footage(folder_of(tmp_path, names))


def test_a_frame_of_another_size_is_named(tmp_path):
    save_still(tmp_path / "1.png", quantised(picture()))
    save_still(tmp_path / "2.png", quantised(picture(size=(32, 32))))
    with pytest.raises(WCrafterError, match=r"2\.png is 32x32"):
        list(open_footage(tmp_path).read())


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.exr", "a.tif"])
def test_a_cut_off_frame_is_named(tmp_path, name):
    write_image(tmp_path / name, np.random.default_rng(0).random((64, 96, 3)))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-2000])
    with pytest.raises(WCrafterError, match=f"{name} is cut off"):
        open_footage(tmp_path / name)


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [0, [0, 1, 2], [0, 1, 2, 0]])
def test_grey_colour_and_alpha_stills(tmp_path, suffix, sample_type, channels):
    samples = quantised(picture(size=(97, 63))[..., channels], sample_type)
    frame = first_frame(save_still(tmp_path / f"é 1{suffix}", samples))
    read = frame.pixels if frame.alpha is None else np.dstack([frame.pixels, frame.alpha])
    assert np.array_equal(
        quantised(read, sample_type), np.dstack([samples] * 3) if channels == 0 else samples
    )


@pytest.mark.parametrize(("name", "mode"), [("a.tif", "RGBA"), ("a.png", "LA"), ("a.png", "P")])
def test_stills_with_alpha_from_another_writer(tmp_path, name, mode):
    image = Image.fromarray(quantised(picture()[..., [0, 1, 2, 0]])).convert(mode)
    image.save(tmp_path / name)
    _, pixels, alpha = first_frame(tmp_path / name)
    assert np.array_equal(quantised(np.dstack([pixels, alpha])), image.convert("RGBA"))


# What a camera stores for an upright picture, by EXIF orientation.
STORED = {
    1: lambda p: p, 2: np.fliplr, 3: lambda p: np.rot90(p, 2), 4: np.flipud, 5: lambda p: p.swapaxes(0, 1),
    6: np.rot90, 7: lambda p: np.rot90(p, 2).swapaxes(0, 1), 8: lambda p: np.rot90(p, -1),
}  # fmt: skip


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "channels"),
    [("IMG.JPG", 3), *((f"a.{kind}", n) for kind in ("png", "webp", "tif", "avif", "heic") for n in (3, 4))],
)
def test_an_orientation_tag_is_followed(tmp_path, name, channels, orientation):
    twin = picture()[..., [0, 1, 2, 0][:channels]]
    exif, image = Image.Exif(), Image.fromarray(STORED[orientation](quantised(twin)))
    exif[0x0112] = orientation
    if name.endswith("heic"):
        save_heic(tmp_path / name, image, exif=exif.tobytes())
    else:
        image.save(tmp_path / name, exif=exif, **({} if name.endswith("tif") else {"quality": 95}))
    _, pixels, alpha = first_frame(tmp_path / name)
    assert levels_apart(pixels if alpha is None else np.dstack([pixels, alpha]), twin) < 2


def save_heic(path, image, **options):
    """The encoder turns an EXIF orientation into the container's own."""
    photo = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
    photo.save(path, quality=90, **options)
    return path


@pytest.mark.parametrize("name", ["IMG_0001.HEIC", "IMG_0001.JPG"])
def test_a_tiled_heic_is_whole(tmp_path, name):
    twin = picture(size=(150, 100))
    path = save_heic(tmp_path / name, Image.fromarray(quantised(twin)), tile_size=64)
    assert pillow_heif.open_heif(path).info["tiling"]["num_columns"] == 3
    assert levels_apart(first_frame(path).pixels, twin) < 2
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(WCrafterError, match="cut off"):
        open_footage(path)


def test_a_deep_heic_keeps_its_bits_and_its_hdr_tags(tmp_path):
    photo = pillow_heif.from_bytes("RGB;16", (96, 64), quantised(picture(), "uint16").tobytes())
    photo.save(tmp_path / "a.hif", quality=95, color_primaries=9, transfer_characteristics=18)
    footage = open_footage(tmp_path / "a.hif")
    assert (footage.sample_type, footage.colour.name) == ("uint16", "Rec.2100-HLG - Display")
    assert levels_apart(next(footage.read()).pixels, picture()) < 2


def test_ten_bit_dpx(tmp_path):
    encoder = av.CodecContext.create("dpx", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 96, 64, "gbrp10le", Fraction(1, 24)
    frame = av.VideoFrame.from_ndarray(np.rint(picture() * 1023).astype(np.uint16), "gbrp10le")
    (tmp_path / "scan.dpx").write_bytes(bytes(encoder.encode(frame)[0]))
    assert levels_apart(first_frame(tmp_path / "scan.dpx").pixels, picture()) < 0.1


def planes(prefix, image):
    return {prefix + name: image[..., index].copy() for index, name in enumerate("RGB")}


def test_the_picture_is_found_in_a_multilayer_exr(tmp_path):
    layers = planes("ViewLayer.Combined.", picture()) | planes("ViewLayer.AO.", 1 - picture())
    OpenEXR.File({}, layers).write(str(tmp_path / "a.exr"))
    assert np.array_equal(first_frame(tmp_path / "a.exr").pixels, picture())
    OpenEXR.File({}, planes("left.", picture()) | planes("right.", picture())).write(str(tmp_path / "b.exr"))
    with pytest.raises(WCrafterError, match="no single picture"):
        open_footage(tmp_path / "b.exr")


def test_an_exr_is_read_over_its_display_window(tmp_path):
    def window(*corners):
        return tuple(np.array(corner, np.int32) for corner in corners)

    header = {"displayWindow": window((0, 0), (79, 79)), "dataWindow": window((-8, 10), (87, 73))}
    OpenEXR.File(header, planes("", picture())).write(str(tmp_path / "a.exr"))
    expected = np.pad(picture()[:, 8:88], ((10, 6), (0, 0), (0, 0)))
    assert np.array_equal(first_frame(tmp_path / "a.exr").pixels, expected)


@pytest.mark.parametrize("name", ["a.png", "a.exr"])
def test_single_images_are_srgb_both_ways(tmp_path, name):
    write_image(tmp_path / name, quantised(picture()))
    assert np.array_equal(quantised(read_image(tmp_path / name)), quantised(picture()))


def test_typed_rates(tmp_path):
    path = save_still(tmp_path / "a.png", quantised(picture()))
    rates = {None: 24, 23.976: Fraction(24000, 1001), 29.97: Fraction(30000, 1001), 12.5: 12.5, 10: 10, 2: 2}
    assert {typed: open_footage(path, fps=typed).fps for typed in rates} == rates
    for typed in (0, -1, float("nan"), float("inf")):
        with pytest.raises(WCrafterError, match="frame rate"):
            open_footage(path, fps=typed)


def test_pixels_that_are_not_numbers_are_mended(tmp_path):
    plate = picture()
    plate[0, 0] = np.nan, np.inf, -np.inf
    OpenEXR.File({}, {"RGB": plate}).write(str(tmp_path / "a.exr"))
    assert first_frame(tmp_path / "a.exr").pixels[0, 0].tolist() == [0, 65504, 0]


def test_a_deeper_frame_is_not_silently_flattened(tmp_path):
    save_still(tmp_path / "1.png", quantised(picture()))
    save_still(tmp_path / "2.png", quantised(picture(), "uint16"))
    with pytest.raises(WCrafterError, match=r"2\.png has more bits"):
        list(open_footage(tmp_path).read())


def test_targa_frames_are_read(tmp_path):
    pixels = quantised(picture(3))
    encoder = av.CodecContext.create("targa", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *pixels.shape[:2], "bgr24"
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))
    for number in (7, 8):
        (tmp_path / f"a.{number}.tga").write_bytes(bytes(packet))
    frames = list(open_footage(tmp_path / "a.#.tga").read())
    assert [frame.number for frame in frames] == [7, 8]
    assert np.array_equal(quantised(frames[0].pixels), pixels)
