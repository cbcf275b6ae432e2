import os
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image, ImageCms

from tests.media.clips import (
    copy,
    first_frame,
    index_in,
    levels_apart,
    numbered,
    picture,
    quantised,
    save_movie,
    save_still,
)
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.media import check_output, open_footage, open_layers, open_output
from wcrafter_server.media.colour import SRGB

NOISE = np.random.default_rng(0).random((63, 97, 4), np.float32)


def described(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        first = frames[0]
        return {
            "size": (first.width, first.height),
            "times": [round(frame.time, 3) for frame in frames],
            "seconds": round(container.duration / av.time_base, 2),
            "aspect": stream.sample_aspect_ratio or 1,
            "tags": (first.colorspace, first.color_primaries, first.color_trc),
            "bits": min(10, first.format.components[0].bits),
        }


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"matrix": 6, "transfer": 6, "aspect": Fraction(32, 27), "rate": Fraction(30000, 1001)},
        {"full_range": True},
        {"matrix": 2, "transfer": 2},
        {"codec": "libx265", "pixel_format": "yuv420p10le", "matrix": 9, "transfer": 16},
    ],
    ids=["rec709", "ntsc", "full range", "untagged", "hdr"],
)
def test_a_movie_keeps_its_size_timing_tags_and_colour(tmp_path, kind, suffix):
    source = save_movie(tmp_path / "in.mp4", numbered(6), **kind)
    take = copy(source, tmp_path / f"é out{suffix}")
    assert described(take) == described(source) | ({"bits": 10} if suffix == ".MOV" else {})
    assert open_footage(take).fps == open_footage(source).fps
    before, after = first_frame(source).pixels, first_frame(take).pixels
    assert levels_apart(before, after) < 2 and abs((after - before).mean() * 255) < 0.3


@pytest.mark.parametrize("name", ["out.mp4", "out.mov"])
def test_a_phone_movie_comes_out_upright_with_its_own_uneven_timing(tmp_path, name):
    stamps = [0, 33, 66, 150, 183, 250, 290]
    sideways = [np.rot90(each).copy() for each in numbered(7)]
    source = save_movie(tmp_path / "in.mov", sideways, stamps_ms=stamps, turn=(-90,))
    take = copy(source, tmp_path / name, range(2, 7))
    assert described(take)["times"] == [(stamp - 33) / 1000 for stamp in stamps[1:6]]
    assert described(take)["size"] == (96, 64)
    assert [index_in(frame.pixels) for frame in open_footage(take).read()] == [2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", ["out.mp4", "out.mov"])
@pytest.mark.parametrize("size", [(97, 63), (96, 63), (97, 64)])
def test_odd_sizes_stay_odd(tmp_path, name, size):
    source = save_still(tmp_path / "in.png", quantised(picture(size=size)))
    take = copy(source, tmp_path / name, fps=12.5)
    assert levels_apart(first_frame(take).pixels, picture(size=size)) < 2
    assert described(take)["seconds"] == 0.08


def test_prores_keeps_alpha_and_what_lies_above_white(tmp_path):
    footage = open_footage(save_still(tmp_path / "in.png", quantised(NOISE)))
    with open_output(tmp_path / "out.mov", footage, footage.frames) as output:
        output.write(1, np.full((63, 97, 3), 1.06, np.float32), NOISE[..., 3])
    frame = first_frame(tmp_path / "out.mov")
    assert np.allclose(frame.pixels, 1.06, atol=0.003) and np.allclose(frame.alpha, NOISE[..., 3], atol=0.002)


def sound(path, track=0):
    """When the beep begins after the first frame, and when the sound ends, in seconds."""
    with av.open(path) as container:
        start = next(container.decode(video=0)).time
    with av.open(path) as container:
        resampler = av.AudioResampler("flt", "mono")
        frames = [each for frame in container.decode(audio=track) for each in resampler.resample(frame)]
    times = np.concatenate([frame.time - start + np.arange(frame.samples) / frame.rate for frame in frames])
    loud = np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames])) > 0.2
    return times[loud][0], times[-1]


@pytest.mark.parametrize("name", ["out.mp4", "out.mov", "out.mkv"])
@pytest.mark.parametrize(
    ("source", "codecs"),
    [("in.mp4", ["aac"]), ("in.mov", ["pcm_s16le", "pcm_s24le"]), ("in.mkv", ["flac"]), ("in.ts", ["aac"])],
)
@pytest.mark.parametrize("frames", [range(1, 26), range(11, 21)])
def test_sound_stays_in_step(tmp_path, source, codecs, name, frames):
    take = copy(save_movie(tmp_path / source, numbered(25), audio=codecs), tmp_path / name, frames)
    for track in range(len(codecs)):
        beep, end = sound(take, track)
        assert beep == pytest.approx(0.5 - (frames[0] - 1) / 25, abs=0.002)
        assert end == pytest.approx(len(frames) / 25, abs=0.025)  # AAC ends on a whole block


def test_a_whole_movies_sound_is_copied_bit_for_bit(tmp_path):
    def packets(path):
        with av.open(path) as container:
            return [bytes(packet) for packet in container.demux(audio=0)]

    source = save_movie(tmp_path / "in.mp4", numbered(25), audio=["aac"])
    assert packets(copy(source, tmp_path / "out.mp4")) == packets(source)


@pytest.mark.parametrize("sample_type", ["uint8", "uint16"])
def test_png_comes_back_exactly(tmp_path, sample_type):
    source = save_still(tmp_path / "in.1001.png", quantised(NOISE, sample_type))
    copy(tmp_path / "in.####.png", tmp_path / "out.####.png")
    files = (np.fromfile(path, np.uint8) for path in (source, tmp_path / "out.1001.png"))
    before, after = (cv2.imdecode(file, cv2.IMREAD_UNCHANGED) for file in files)
    assert after.dtype == sample_type and np.array_equal(before, after)


@pytest.mark.parametrize("sample_type", ["float16", "float32"])
def test_exr_comes_back_exactly_with_its_highlights_and_negatives(tmp_path, sample_type):
    plate = (NOISE * 500 - 1).astype(sample_type)
    OpenEXR.File({"pixelAspectRatio": 2.0}, {"RGBA": plate}).write(str(tmp_path / "in.exr"))
    with OpenEXR.File(str(copy(tmp_path / "in.exr", tmp_path / "out.exr"))) as take:
        assert take.header()["pixelAspectRatio"] == 2
        assert take.channels()["RGBA"].pixels.dtype == sample_type
        assert np.array_equal(take.channels()["RGBA"].pixels, plate)


@pytest.mark.parametrize(("pixel_format", "sample_type"), [("yuv420p", "uint8"), ("yuv420p10le", "uint16")])
def test_a_movies_decoded_pixels_come_back_exactly(tmp_path, pixel_format, sample_type):
    source = save_movie(tmp_path / "in.mp4", [picture()], pixel_format=pixel_format)
    decoded = first_frame(source).pixels
    assert np.array_equal(first_frame(copy(source, tmp_path / "out.png")).pixels, decoded)
    linear = first_frame(copy(source, tmp_path / "out.exr")).pixels
    assert np.array_equal(quantised(SRGB.from_linear(linear), sample_type), quantised(decoded, sample_type))


def test_alpha_is_premultiplied_in_exr_and_straight_in_png(tmp_path):
    source = save_still(tmp_path / "in.png", np.full((4, 4, 4), (255, 255, 255, 51), np.uint8))
    assert np.allclose(first_frame(copy(source, tmp_path / "a.exr")).pixels, 0.2)
    assert np.allclose(first_frame(copy(tmp_path / "a.exr", tmp_path / "b.png")).pixels, 1)


def test_ranges_written_separately_join_in_one_pattern(tmp_path):
    source, pattern = save_movie(tmp_path / "in.mp4", numbered(6)), tmp_path / "out/take.####.png"
    copy(source, pattern, range(4, 7))
    copy(source, pattern, range(1, 4))
    assert [index_in(frame.pixels) for frame in open_footage(pattern).read()] == [1, 2, 3, 4, 5, 6]
    with pytest.raises(WCrafterError, match=r"take\.0003\.png already exists"):
        copy(source, pattern, range(3, 5))


def test_layers_share_one_exr(tmp_path):
    footage = open_footage(save_still(tmp_path / "in.png", quantised(NOISE)))
    with open_layers(tmp_path / "layers.####.exr", footage, footage.frames) as output:
        output.write(
            1, {"": NOISE[..., :3], "near": NOISE, "depth": NOISE[..., 0] * 1e6, "sky": NOISE[..., 1]}
        )
    with OpenEXR.File(str(tmp_path / "layers.0001.exr"), separate_channels=True) as file:
        channels = {name: channel.pixels for name, channel in file.channels().items()}
    assert set(channels) == {*"RGB", "near.R", "near.G", "near.B", "near.A", "depth.Z", "sky.Y"}
    assert np.array_equal(channels["near.A"], NOISE[..., 3].astype(np.float16))
    assert np.array_equal(channels["depth.Z"], NOISE[..., 0] * 1e6)


@pytest.mark.parametrize("by_symlink", [False, True])
def test_the_footage_is_never_overwritten_under_any_name(tmp_path, by_symlink):
    movie = save_movie(tmp_path / "in.mp4", numbered(2))
    still = save_still(tmp_path / "frames/in.0001.png", quantised(picture()))
    before = movie.read_bytes(), still.read_bytes()
    if by_symlink:
        (tmp_path / "soft.mp4").symlink_to(movie)
        (tmp_path / "alias").symlink_to(still.parent)
        if sys.platform == "win32" and not (tmp_path / "alias").is_symlink():
            pytest.skip("Wine makes no symbolic links")
        attempts = [(movie, "soft.mp4"), (still.parent, "alias/in.####.png")]
    else:
        os.link(movie, tmp_path / "hard.mp4")
        attempts = [(movie, name) for name in ("in.mp4", "hard.mp4", "frames/../in.mp4", "new/../in.mp4")]
        attempts += [(still, "frames/in.%04d.png")]
    for source, name in attempts:
        with pytest.raises(WCrafterError, match="the footage itself"):
            copy(source, tmp_path / name, overwrite=True)
    assert (movie.read_bytes(), still.read_bytes()) == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("taken.mp4", "already exists"),
        ("new/../taken.mp4", "already exists"),
        ("out.gif", "not a kind of output"),
        ("out.png", "holds one picture, not 2"),
        ("taken.mp4/out.mp4", "not a folder"),
        ("frames/snow.####.png", "mix new frames into the footage's folder"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(tmp_path, name, cause):
    for number in (1, 2):
        save_still(tmp_path / f"frames/{number}.png", quantised(picture()))
    (tmp_path / "taken.mp4").write_text("precious")
    with pytest.raises(WCrafterError, match=cause):
        check_output(tmp_path / name, open_footage(tmp_path / "frames"), range(1, 3))


@pytest.mark.parametrize("stop", [KeyboardInterrupt, None])
def test_an_unfinished_movie_leaves_the_old_one_and_nothing_else(tmp_path, stop):
    footage = open_footage(save_movie(tmp_path / "in.mp4", numbered(25), audio=["aac"]))
    (tmp_path / "out.mp4").write_text("the last take")
    with (
        pytest.raises(stop or ValueError),
        open_output(tmp_path / "out.mp4", footage, footage.frames, overwrite=True) as output,
    ):
        output.write(*next(footage.read()))
        if stop:
            raise stop
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.mp4", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "the last take"


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.png", "a.exr"])
def test_a_write_that_runs_out_of_room_fails_and_leaves_nothing(tmp_path, name):
    resource = pytest.importorskip("resource")
    source = save_still(tmp_path / "in.png", quantised(NOISE))
    whole_size = copy(source, tmp_path / name).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (100, whole_size - 20):
        with pytest.raises(OSError):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                copy(source, tmp_path / "full" / name)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not list((tmp_path / "full").iterdir())


@pytest.mark.parametrize("name", ["in.png", "in.jpg"])
def test_an_icc_profile_goes_on_into_png(tmp_path, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(quantised(picture())).save(tmp_path / name, icc_profile=profile)
    with Image.open(copy(tmp_path / name, tmp_path / "out.png")) as take:
        take.load()
        assert take.info["icc_profile"] == profile


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_the_same_frames_make_the_same_bytes(tmp_path, suffix):
    source = save_movie(tmp_path / "in.mp4", numbered(25), audio=["aac"])
    first, second = (copy(source, tmp_path / f"{name}{suffix}", range(3, 20)) for name in "ab")
    assert first.read_bytes() == second.read_bytes()
