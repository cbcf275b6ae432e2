import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.media.clips import first_frame, index_in, levels_apart, numbered, picture, quantised, save_movie
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.media import footage as limits
from wcrafter_server.media import open_footage

KINDS = {
    "rec709.mp4": {},
    "rec601.mp4": {"matrix": 6},
    "untagged.mp4": {"matrix": 2, "transfer": 2},
    "full range.mp4": {"full_range": True},
    "full range 601.mkv": {"full_range": True, "matrix": 5},
    "hevc.mov": {"codec": "libx265"},
    "hevc 10-bit.mp4": {"codec": "libx265", "pixel_format": "yuv420p10le"},
    "10-bit full range 601.mp4": {"pixel_format": "yuv422p10le", "full_range": True, "matrix": 6},
    "prores.mov": {"codec": "prores_ks", "pixel_format": "yuv422p10le"},
    "prores 4444.mov": {"codec": "prores_ks", "pixel_format": "yuv444p10le"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj422p", "full_range": True, "matrix": 5},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"lossless": "1"}},
    "rgb.mkv": {"codec": "ffv1", "pixel_format": "bgr0", "matrix": 0, "full_range": True},
    "Été à Zürich: take #2.MP4": {},
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_movie_gives_the_picture_that_went_in(tmp_path, name):
    footage = open_footage(save_movie(tmp_path / name, [picture()] * 3, **KINDS[name]))
    assert (footage.size, footage.frames, footage.fps) == ((96, 64), range(1, 4), 25)
    frame = next(footage.read())
    assert frame.pixels.dtype == np.float32 and frame.alpha is None
    # The wrong matrix or range is 6 levels or more away.
    assert levels_apart(frame.pixels, picture()) < 2
    assert abs((frame.pixels - picture()).mean() * 255) < 0.5
    assert levels_apart(next(footage.previews((48, 32))) / 255, picture(size=(48, 32))) < 3


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rotation_tag_is_followed(tmp_path, degrees, mirrored):
    # The tag says: turn anticlockwise by this much, then mirror.
    stored = np.rot90(picture()[:, ::-1] if mirrored else picture(), -degrees // 90)
    path = save_movie(tmp_path / "phone.mov", [stored.copy()], turn=(degrees, mirrored))
    assert open_footage(path).size == (96, 64)
    assert levels_apart(first_frame(path).pixels, picture()) < 2


def test_non_square_pixels_are_reported_upright(tmp_path):
    assert (
        open_footage(save_movie(tmp_path / "a.mp4", [picture()], aspect=Fraction(4, 3))).pixel_aspect == 4 / 3
    )
    turned = save_movie(tmp_path / "b.mp4", [picture()], aspect=Fraction(2), turn=(90,))
    assert open_footage(turned).pixel_aspect == 0.5


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le", "yuv411p"])
def test_odd_sizes(tmp_path, pixel_format):
    twin = picture(size=(97, 63))
    path = save_movie(tmp_path / "odd.mkv", [twin], "ffv1", pixel_format)
    assert levels_apart(first_frame(path).pixels, twin) < 2.5


@pytest.mark.parametrize("pixel_format", ["gray", "gray16le"])
def test_grey(tmp_path, pixel_format):
    twin = picture()[..., [0, 0, 0]]
    path = save_movie(tmp_path / "grey.mkv", [twin], "ffv1", pixel_format, full_range=True)
    assert levels_apart(first_frame(path).pixels, twin) < 0.6


@pytest.mark.parametrize(("codec", "pixel_format"), [("prores_ks", "yuva444p10le"), ("png", "rgba")])
def test_alpha(tmp_path, codec, pixel_format):
    twin = np.dstack([picture(), picture()[..., 0]])
    frame = first_frame(save_movie(tmp_path / "alpha.mov", [twin], codec, pixel_format))
    assert levels_apart(np.dstack([frame.pixels, frame.alpha]), twin) < 1


def test_ten_bits_stay_ten_bits(tmp_path):
    ramp = np.tile(np.linspace(0.4, 0.5, 96, dtype=np.float32)[None, :, None], (64, 1, 3))
    pixels = first_frame(
        save_movie(tmp_path / "ramp.mkv", [quantised(ramp, "uint16")], "ffv1", "yuv422p10le")
    ).pixels
    assert len(np.unique(pixels[0, :, 1])) > 80  # 8 bits have 26 steps here


def test_deep_rgb_is_read_exactly(tmp_path):
    samples = quantised(picture(), "uint16")
    path = save_movie(tmp_path / "deep.mkv", [samples], "ffv1", "gbrp16le", matrix=0, full_range=True)
    assert np.array_equal(quantised(first_frame(path).pixels, "uint16"), samples)


def test_a_variable_rate_keeps_every_frame_once(tmp_path):
    footage = open_footage(save_movie(tmp_path / "a.mp4", numbered(6), stamps_ms=[0, 33, 66, 150, 183, 250]))
    assert [index_in(frame.pixels) for frame in footage.read()] == [1, 2, 3, 4, 5, 6]
    assert footage.fps == 20


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_broadcast_rates_are_exact(tmp_path, name):
    path = save_movie(tmp_path / name, numbered(20), rate=Fraction(30000, 1001))
    assert open_footage(path).fps == Fraction(30000, 1001)


OPEN_GOP = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
SEEKING = {
    "closed.mp4": {"options": {"g": "12"}},
    "open.mp4": {"options": OPEN_GOP},
    "open.mkv": {"options": OPEN_GOP},
    "camcorder.ts": {"options": OPEN_GOP},
    "fragments.mp4": {"options": {"g": "12"}, "container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "prores.mov": {"codec": "prores_aw", "pixel_format": "yuv422p10le"},
    "hevc.mp4": {"codec": "libx265", "options": {"g": "12"}},
    "reordered.avi": {"options": {"g": "12"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"g": "12"}},
    "bare.h264": {"options": {"g": "12"}},
    "dvd.mpg": {"codec": "mpeg2video", "options": {"g": "12", "bf": "2"}},
    "broadcast.mxf": {"codec": "mpeg2video", "options": {"g": "12", "bf": "2"}},
}


@pytest.mark.parametrize("name", SEEKING)
def test_any_frame_is_found_exactly(tmp_path, name):
    footage = open_footage(save_movie(tmp_path / name, numbered(50), **SEEKING[name]))
    assert (footage.frames, footage.fps) == (range(1, 51), 25)
    in_order = [frame.pixels for frame in footage.read()]
    assert [index_in(pixels) for pixels in in_order] == list(footage.frames)
    for number in [*range(22, 39), 1, 50]:
        assert np.array_equal(next(footage.read(range(number, number + 1))).pixels, in_order[number - 1])
    jumps = [2, 2, 40, 41, 11, 50]
    assert [index_in(each / 255) for each in footage.previews((96, 64), jumps)] == jumps


def test_real_clips_have_the_frames_that_a_player_shows(shared):
    for name in ("pyramid.mp4", "skatepark.mp4", "rollercoaster.mp4"):  # the first has an edit list
        with av.open(shared / "footage/clips" / name) as container:
            shown = [frame.to_ndarray(format="rgb24")[::8, ::8] for frame in container.decode(video=0)]
        footage = open_footage(shared / "footage/clips" / name)
        assert len(footage.frames) == len(shown)
        for number in (1, len(shown) // 2, len(shown)):
            pixels = next(footage.read(range(number, number + 1))).pixels
            assert np.abs(np.rint(pixels[::8, ::8] * 255) - shown[number - 1]).max() <= 3


@pytest.mark.bpy
@pytest.mark.parametrize("name", ["dog.mp4", "colosseum.mp4", "carpark.mp4"])  # untagged, Rec.709, Rec.601
def test_pixels_are_exactly_those_that_blender_decodes(shared, name):
    import bpy

    image = bpy.data.images.load(str(shared / "footage/clips" / name))
    seen = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(seen.reshape(-1))
    bpy.data.images.remove(image)
    ours = first_frame(shared / "footage/clips" / name).pixels
    assert np.array_equal(np.rint(ours * 255), np.rint(seen[::-1, :, :3] * 255))


@pytest.mark.parametrize(
    ("name", "writing"),
    [
        ("a.mp4", {}),
        ("fast start.mp4", {"container_options": {"movflags": "faststart"}}),
        (
            "prores.mov",
            {
                "codec": "prores_ks",
                "pixel_format": "yuv422p10le",
                "container_options": {"movflags": "faststart"},
            },
        ),
        ("a.mkv", {}),
        ("a.mxf", {"codec": "mpeg2video"}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
@pytest.mark.parametrize("share", [0, 0.6, 0.8])
def test_a_cut_off_movie_is_refused_on_opening(tmp_path, name, writing, share):
    noise = np.random.default_rng(0).random((30, 64, 96, 3), np.float32)
    path = save_movie(tmp_path / name, list(noise), **writing)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(WCrafterError, match="cut off"):
        open_footage(path)


def test_what_is_not_footage_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a movie")
    save_movie(tmp_path / "real.ts", numbered(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    for name, cause in [
        ("notes.mp4", "not a movie"),
        ("list.mp4", "not a movie"),
        ("gone.mp4", "no footage at"),
    ]:
        with pytest.raises(WCrafterError, match=cause):
            open_footage(tmp_path / name)
    with pytest.raises(WCrafterError, match="outside the footage, which has 1-3"):
        next(open_footage(tmp_path / "real.ts").read(range(2, 5)))


def test_limits(tmp_path, monkeypatch):
    wide = save_movie(tmp_path / "wide.mkv", [picture(size=(limits.MAX_SIDE + 2, 2))], "ffv1")
    with pytest.raises(WCrafterError, match="16386x2; the limit"):
        open_footage(wide)
    monkeypatch.setattr(limits, "MAX_FRAMES", 4)
    for name in ("long.mp4", "long.mkv"):
        with pytest.raises(WCrafterError, match="more than 4 frames"):
            open_footage(save_movie(tmp_path / name, numbered(5)))


@pytest.mark.parametrize("name", ["tagged.mkv", "tagged.mov"])
def test_tags_that_are_not_utf8_do_not_keep_a_movie_from_opening(tmp_path, name):
    movie = save_movie(tmp_path / name, [picture()] * 3)
    assert b"Lavf" in movie.read_bytes()
    movie.write_bytes(movie.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(list(open_footage(movie).read())) == 3


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_webm_alpha(tmp_path, codec):
    twins = [np.dstack([each, picture()[..., 0]]) for each in numbered(8)]
    options = {"auto-alt-ref": "0", "crf": "4", "b": "4M", "g": "3"}
    footage = open_footage(
        save_movie(tmp_path / "a.webm", twins, codec, "yuva420p", matrix=6, options=options)
    )
    assert footage.has_alpha
    for number, pixels, alpha in footage.read(range(5, 9)):
        assert levels_apart(np.dstack([pixels, alpha]), twins[number - 1]) < 2


def with_clean_aperture(path, left, top, width, height):
    """The boxes around it grow to suit."""
    file = bytearray(path.read_bytes())
    offsets = 2 * left + width - 96, 2, 2 * top + height - 64, 2
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, *offsets)
    index = file.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = file.index(name, index) - 4
        struct.pack_into(">I", file, at, int.from_bytes(file[at : at + 4]) + len(box))
    at = file.index(b"avcC", index) - 4
    path.write_bytes(file[:at] + box + file[at:])
    return path


@pytest.mark.parametrize("turn", [None, (90,)])
@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_containers_crop_is_followed(tmp_path, name, turn):
    whole = first_frame(save_movie(tmp_path / "whole.mov", [picture()])).pixels
    cropped = with_clean_aperture(save_movie(tmp_path / "in.mov", [picture()], turn=turn), 10, 4, 80, 48)
    with av.open(cropped) as source, av.open(tmp_path / name, "w") as target:  # FFmpeg carries it over
        stream = target.add_stream_from_template(source.streams.video[0])
        packet = next(source.demux(video=0))
        packet.stream = stream
        target.mux(packet)
    twin = np.rot90(whole[4:52, 10:90], 1 if turn else 0)
    assert open_footage(tmp_path / name).size == twin.shape[1::-1]
    assert np.array_equal(first_frame(tmp_path / name).pixels, twin)
