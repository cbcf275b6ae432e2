from fractions import Fraction

import av
import numpy as np
import pytest

from tests.media.clips import copy, filtered, first_frame, levels_apart, numbered, save_movie
from wcrafter_server.media import open_footage

WIDTH, HEIGHT = 32, 32
FIELDS = {"flags": "+ildct+ilme"}
KINDS = {
    "h264.mp4": {"options": FIELDS},
    "hdv.ts": {"codec": "mpeg2video", "options": FIELDS},
    "xdcam.mxf": {"codec": "mpeg2video", "pixel_format": "yuv422p", "options": FIELDS},
    "prores.mov": {"codec": "prores_ks", "pixel_format": "yuv422p10le", "options": {"flags": "+ildct"}},
    "archive.mkv": {"codec": "ffv1"},
    "uncompressed.mov": {"codec": "v210", "pixel_format": "yuv422p10le"},
}


def orders_in(path):
    """As FFmpeg's decoder flags each frame."""
    with av.open(path) as movie:
        return {
            frame.interlaced_frame
            and ("tff" if filtered(frame, ("select", "eq(interlace_type,TOPFIRST)")) else "bff")
            for frame in movie.decode(video=0)
        }


@pytest.mark.parametrize("take", ["out.mp4", "out.mov", "out.mkv"])
@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize("name", KINDS)
def test_a_take_keeps_the_field_order(tmp_path, name, order, take):
    source = save_movie(tmp_path / name, numbered(4), first_field=order, **KINDS[name])
    assert orders_in(copy(source, tmp_path / take)) == {order}
    assert (open_footage(tmp_path / take).frames, open_footage(tmp_path / take).fps) == (range(1, 5), 25)
    assert levels_apart(first_frame(tmp_path / take).pixels, first_frame(source).pixels) < 3


def test_progressive_stays_so_and_a_half_turn_swaps_the_fields(tmp_path):
    assert orders_in(copy(save_movie(tmp_path / "a.mp4", numbered(2)), tmp_path / "b.mp4")) == {False}
    hung = save_movie(tmp_path / "c.mp4", numbered(2), first_field="tff", options=FIELDS, turn=(180,))
    assert orders_in(copy(hung, tmp_path / "d.mp4")) == {"bff"}


def golomb(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def packed(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def unit(kind, payload):
    escaped, zeros = bytearray(), 0
    for byte in payload:
        if zeros == 2 and byte < 4:
            escaped.append(3)
            zeros = 0
        escaped.append(byte)
        zeros = 0 if byte else zeros + 1
    return b"\0\0\0\1" + bytes([0x60 | kind]) + escaped


def flat_picture(number, field, is_key, luma, red):
    """An H.264 field (0 is the top one) or frame (None) of uncoded samples. No free encoder writes fields."""
    header = golomb(0) + golomb(7) + golomb(0) + f"{0 if is_key else number % 2:04b}"
    header += "0" if field is None else f"1{field}"
    header += (golomb(number) + "00") if is_key else "0"
    header += golomb(0) + golomb(1)  # the quantiser as it is, and no deblocking
    block = bytes([luma] * 256 + [128] * 64 + [red] * 64)
    count = WIDTH * HEIGHT // (256 if field is None else 512)
    payload = packed(header + golomb(25)) + block + (packed(golomb(25)) + block) * (count - 1)
    return unit(5 if is_key else 1, payload + b"\x80")


def camcorder_file(path, count, first_field=0, whole_frames=()):
    """Frame n has a luma of 20 n + 40, and a red first field."""
    timing = "0000" + "1" + f"{1:032b}{50:032b}" + "1" + "0000"
    size = golomb(WIDTH // 16 - 1) + golomb(HEIGHT // 32 - 1)
    sequence = (
        f"{77:08b}{0:08b}{30:08b}" + golomb(0) * 2 + golomb(2) + golomb(2) + "0" + size + "00101" + timing
    )
    sets = unit(7, packed(sequence + "1")) + unit(
        8, packed("11" + "00" + "111" + "000" + "111" + "100" + "1")
    )
    with av.open(path, "w") as movie:
        stream = movie.add_mux_stream("h264", rate=50, width=WIDTH, height=HEIGHT)
        for number in range(count):
            for half, field in enumerate(
                [None] if number in whole_frames else [first_field, 1 - first_field]
            ):
                is_key = number % 2 == half == 0
                picture = flat_picture(number, field, is_key, 20 * number + 60, 128 if half else 160)
                packet = av.Packet((sets if is_key else b"") + picture)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 50), is_key
                packet.pts = packet.dts = 2 * number + half
                packet.duration = 2 if field is None else 1
                movie.mux(packet)
    return path


@pytest.mark.parametrize("whole_frames", [(), (1, 4)])
@pytest.mark.parametrize("name", ["00001.MTS", "rewrapped.mp4", "bare.h264"])
def test_a_packet_for_each_field(tmp_path, name, whole_frames):
    path = camcorder_file(tmp_path / name, 6, whole_frames=whole_frames)
    with av.open(path) as movie:
        shown = [frame.to_ndarray(format="rgb24")[0, 0] for frame in movie.decode(video=0)]
    footage = open_footage(path)
    assert (len(shown), footage.frames, footage.fps) == (6, range(1, 7), 25)
    for number in (1, 2, 3, 6, 4, 5):
        pixels = next(footage.read(range(number, number + 1))).pixels
        assert np.abs(pixels[0, 0] * 255 - shown[number - 1]).max() <= 3
    assert len({footage.fingerprint(number) for number in (6, 1, 2, 3, 4, 5)}) == 6
    assert orders_in(copy(path, tmp_path / "take.mp4")) == {"tff"}


@pytest.mark.parametrize("first_field", [0, 1])
def test_each_field_keeps_its_own_colour(tmp_path, first_field):
    source = camcorder_file(tmp_path / "a.MTS", 2, first_field)
    take = copy(source, tmp_path / "take.mp4")
    assert orders_in(take) == orders_in(source)
    assert np.ptp(next(open_footage(source).previews((24, 24)))[..., 0]) <= 1  # a solver sees no comb
    for path in (source, take):
        red, green, _ = np.moveaxis(first_frame(path).pixels, 2, 0)
        assert (red - green)[first_field::2].min() > 0.25 and np.abs(red - green)[
            1 - first_field :: 2
        ].max() < 0.03
