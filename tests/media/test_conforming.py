"""A take drops into the edit where its footage was."""

from fractions import Fraction

import av
import numpy as np
import OpenEXR
import pytest

from tests.media.clips import copy, first_frame, numbered, picture, quantised, save_movie, save_still
from wcrafter_server.media import open_footage, open_layers

NTSC = Fraction(30000, 1001)


def window(*corners):
    return tuple(np.array(corner, np.int32) for corner in corners)


def header_of(path):
    with OpenEXR.File(str(path), header_only=True) as file:
        return {name: repr(value) for name, value in file.header().items()}


def timecode_of(path):
    with av.open(path) as movie:
        tags = movie.metadata | movie.streams.video[0].metadata
        return tags.get("timecode") or tags.get("TIMECODE")


def plates(folder, counts, rate):
    for number, count in enumerate(counts, 1001):
        header = {
            "timeCode": OpenEXR.TimeCode(19, 24, 55, count, *[0] * 13, 7),
            "framesPerSecond": Fraction(rate),
            "reelName": "A001C003",
            "keyCode": OpenEXR.KeyCode(1, 2, 3, 4, 5, 4, 64),
            "focus": number / 4,
            "worldToCamera": np.eye(4, dtype=np.float32) * number,
            "comments": "Zürich",
        }
        OpenEXR.File(header, {"RGB": picture()}).write(str(folder / f"p.{number}.exr"))
    return folder / "p.####.exr"


def test_each_exr_keeps_its_own_attributes_and_they_give_the_rate(tmp_path):
    footage = open_footage(plates(tmp_path, range(3), 50))
    assert footage.fps == 50 and open_footage(footage.path, fps=25).fps == 25
    copy(footage.path, tmp_path / "take.####.exr", range(1002, 1004))
    with open_layers(tmp_path / "layers.####.exr", footage, footage.frames) as layers:
        layers.write(1003, {"": picture()})
    for take in ("take.1002", "take.1003", "layers.1003"):
        assert header_of(tmp_path / f"{take}.exr") == header_of(tmp_path / f"p.{take[-4:]}.exr")


@pytest.mark.parametrize(
    ("counts", "rate", "third"),
    [([3, 4, 5], 24, "05"), ([3, 4, 5], 50, "05"), ([3, 3, 4], 50, "08"), ([3, 4, 4], 50, "09")],
    ids=["film", "every frame counted", "pairs", "from the second of a pair"],
)
def test_a_movie_of_exrs_has_their_timecode_rate_and_reel(tmp_path, counts, rate, third):
    take = copy(plates(tmp_path, counts, rate), tmp_path / "take.mov", range(1003, 1004))
    assert timecode_of(take) == f"19:24:55:{third}"
    with av.open(take) as movie:
        assert movie.streams.video[0].average_rate == rate
        assert movie.streams.data[0].metadata["reel_name"] == "A001C003"


@pytest.mark.parametrize(
    ("data", "display"),
    [
        (((0, 0), (95, 63)), ((12, 8), (83, 55))),
        (((-8, 10), (87, 73)), ((0, 0), (79, 79))),
        (((20, 30), (115, 93)), ((0, 0), (139, 99))),
        (((200, 0), (295, 63)), ((0, 0), (79, 79))),
    ],
    ids=["overscan", "both", "bounding box", "apart"],
)
def test_an_exr_keeps_both_windows_and_its_overscan(tmp_path, data, display):
    header = {"dataWindow": window(*data), "displayWindow": window(*display)}
    OpenEXR.File(header, {"RGB": picture().astype(np.float16)}).write(str(tmp_path / "a.exr"))
    take = copy(tmp_path / "a.exr", tmp_path / "take.exr")
    assert header_of(take) == header_of(tmp_path / "a.exr")
    with OpenEXR.File(str(take)) as file:
        assert np.array_equal(file.channels()["RGB"].pixels, picture().astype(np.float16))


@pytest.mark.parametrize("name", ["out.mov", "out.mp4", "out.mkv"])
@pytest.mark.parametrize(
    ("rate", "start", "fourth"),
    [
        (25, "01:02:03:04", "01:02:03:07"),
        (25, "23:59:59:23", "00:00:00:01"),
        (Fraction(24000, 1001), "00:59:59:22", "01:00:00:01"),
        (NTSC, "01:00:59:28", "01:01:00:01"),
        (NTSC, "01:00:59;28", "01:01:00;03"),
        (NTSC, "01:09:59;28", "01:10:00;01"),
        (2 * NTSC, "00:01:59;58", "00:02:00;05"),
    ],
)
def test_a_range_starts_at_its_own_timecode(tmp_path, name, rate, start, fourth):
    source = save_movie(tmp_path / "in.mov", numbered(5), rate=rate, timecode=start)
    assert timecode_of(copy(source, tmp_path / name)) == start
    assert timecode_of(copy(source, tmp_path / name, range(4, 6), overwrite=True)) == fourth


@pytest.mark.parametrize("suffix", ["exr", "dpx"])
@pytest.mark.parametrize(("rate", "start"), [(NTSC, "01:00:59;28"), (50, "10:00:00:47")])
def test_timecode_and_rate_survive_frames(tmp_path, suffix, rate, start):
    source = save_movie(tmp_path / "in.mov", numbered(5), rate=rate, timecode=start)
    frames = copy(source, tmp_path / f"take.####.{suffix}")
    assert open_footage(frames).fps == rate
    assert timecode_of(copy(frames, tmp_path / "again.mov")) == start


def decoded_dpx(path):
    decoder = av.CodecContext.create("dpx", "r")
    return decoder.decode(av.Packet(path.read_bytes()))[0], decoder


def test_ffmpeg_reads_a_dpx_takes_timecode_and_rate(tmp_path):
    source = save_movie(tmp_path / "in.mov", numbered(3), timecode="03:00:05:06")
    frame, decoder = decoded_dpx(copy(source, tmp_path / "take.dpx", range(3, 4)))
    assert (frame.metadata["timecode"], decoder.framerate, frame.format.name) == (
        "03:00:05:08",
        25,
        "gbrp10le",
    )


@pytest.mark.parametrize(
    ("pixel_format", "bits", "channels"),
    [("rgb24", 8, 3), ("rgba", 8, 4), ("gbrp10le", 10, 3), ("gbrp12le", 12, 3), ("rgb48le", 16, 3)],
)
def test_dpx_comes_back_exactly(tmp_path, pixel_format, bits, channels):
    codes = np.random.default_rng(0).integers(2**bits, size=(63, 97, channels))
    frame = av.VideoFrame.from_ndarray(codes.astype("uint8" if bits == 8 else "uint16"), pixel_format)
    encoder = av.CodecContext.create("dpx", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 97, 63, pixel_format, Fraction(1, 24)
    (tmp_path / "scan.dpx").write_bytes(bytes(encoder.encode(frame)[0]))
    take, _ = decoded_dpx(copy(tmp_path / "scan.dpx", tmp_path / "take.dpx"))
    assert take.format.components[0].bits == bits and np.array_equal(take.to_ndarray(), codes)


def test_a_deep_still_with_alpha_becomes_dpx(tmp_path):
    source = save_still(tmp_path / "a.png", quantised(picture()[..., [0, 1, 2, 0]], "uint16"))
    before, after = first_frame(source), first_frame(copy(source, tmp_path / "a.dpx"))
    assert np.array_equal(before.pixels, after.pixels) and np.array_equal(before.alpha, after.alpha)
