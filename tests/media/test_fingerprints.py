import os
import shutil

import av
import pytest

from tests.media.clips import numbered, picture, quantised, save_movie, save_still
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.media import open_footage

SHORT_GROUPS = {"g": "4", "bf": "2"}
MOVIES = [
    ("a.mp4", "libx264", "yuv420p", SHORT_GROUPS),
    ("a.mp4", "libx264", "yuv420p", {"x264-params": "keyint=4:open-gop=1:bframes=2:b-adapt=0"}),
    ("a.mkv", "libx264", "yuv420p", SHORT_GROUPS),
    ("a.ts", "libx264", "yuv420p", SHORT_GROUPS),
    ("a.avi", "mpeg4", "yuv420p", SHORT_GROUPS),
    ("a.mpg", "mpeg2video", "yuv420p", SHORT_GROUPS),
    ("a.mov", "prores_ks", "yuv422p10le", {}),
]


def fingerprints(path):
    footage = open_footage(path)
    return [footage.fingerprint(number) for number in footage.frames]


@pytest.mark.parametrize(("name", "codec", "pixel_format", "options"), MOVIES)
def test_a_frame_has_one_fingerprint_however_it_is_reached(tmp_path, name, codec, pixel_format, options):
    movie = save_movie(tmp_path / name, numbered(14), codec, pixel_format, options=options)
    in_order, footage = fingerprints(movie), open_footage(movie)
    assert len(set(in_order)) == 14
    assert [open_footage(movie).fingerprint(number) for number in footage.frames] == in_order
    assert [footage.fingerprint(number) for number in reversed(footage.frames)] == in_order[::-1]
    assert fingerprints(shutil.copyfile(movie, tmp_path / f"copy of {name}")) == in_order


def test_rewrapping_a_movie_keeps_its_fingerprints(tmp_path):
    movie = save_movie(tmp_path / "a.mp4", numbered(6))
    with av.open(str(movie)) as source, av.open(str(tmp_path / "a.mov"), "w") as target:
        target.metadata["title"] = "Tagged"
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            target.mux(packet)
    assert fingerprints(tmp_path / "a.mov") == fingerprints(movie)


def test_frames_in_which_nothing_moves_differ_by_their_keyframe(tmp_path):
    one, other = (fingerprints(save_movie(tmp_path / f"{n}.mp4", [picture(n)] * 6)) for n in (1, 2))
    assert not set(one) & set(other)


def test_only_the_frames_that_are_read_are_checked(tmp_path):
    for number in (1, 2, 3):
        save_still(tmp_path / f"{number}.bmp", quantised(picture(number)))
    expected, before = dict(enumerate(fingerprints(tmp_path), 1)), (tmp_path / "2.bmp").stat()
    save_still(tmp_path / "2.bmp", quantised(picture(9)))
    os.utime(tmp_path / "2.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    footage = open_footage(tmp_path)
    footage.expected = expected
    assert [frame.number for frame in footage.read(range(1, 4, 2))] == [1, 3]
    for read in (footage.read(), footage.previews((8, 8))):
        with pytest.raises(WCrafterError, match="Frame 2 of"):
            list(read)
