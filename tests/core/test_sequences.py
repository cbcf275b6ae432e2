"""What one chosen file stands for. Folders and patterns are tested as footage, in tests/media."""

import pytest

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.sequences import footage_of_chosen, frame_files, sequence_of


def folder_of(folder, names):
    for name in names:
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("names", "chosen", "pattern", "frames"),
    [
        (["a_v2.1001.EXR", "a_v2.1002.EXR", "a_v3.1001.EXR"], "a_v2.1002.EXR", "a_v2.####.EXR", [1001, 1002]),
        (["a.1_v2.png", "a.2_v2.png", "a.1_v3.png"], "a.1_v2.png", "a.#_v2.png", [1, 2]),
        (["f9.png", "f10.png", "notes1.txt"], "f10.png", "f#.png", [9, 10]),
        (["clip-01.png", "clip-02.png"], "clip-02.png", "clip-##.png", [1, 2]),
        (["nov1.png", "nov2.png"], "nov2.png", "nov#.png", [1, 2]),
        (["matte_v1.png", "matte_v2.png"], "matte_v2.png", "matte_v2.png", []),
        (
            ["Matte Version 01.png", "Matte Version 02.png"],
            "Matte Version 02.png",
            "Matte Version 02.png",
            [],
        ),
        (["IMG_0412.jpg", "IMG_0977.jpg"], "IMG_0412.jpg", "IMG_0412.jpg", []),
        (["still_1.png"], "still_1.png", "still_1.png", []),
        (["clip1.mp4", "clip2.mp4"], "clip1.mp4", "clip1.mp4", []),
    ],
)
def test_one_chosen_file_stands_for_its_sequence(tmp_path, names, chosen, pattern, frames):
    file = folder_of(tmp_path, names) / chosen
    assert sequence_of(file).name == footage_of_chosen(file).name == pattern
    assert list(frame_files(sequence_of(file))) == frames


def test_a_matte_may_have_gaps_but_such_footage_is_a_photograph(tmp_path):
    file = folder_of(tmp_path, ["a1.png", "a2.png", "a5.png"]) / "a2.png"
    assert (list(frame_files(sequence_of(file))), footage_of_chosen(file)) == ([1, 2, 5], file)


@pytest.mark.parametrize("before", ["plate.", "plate_", ""])
@pytest.mark.parametrize("frames", [range(-2, 4), range(-5, 2), range(-3, 0), range(-1, 5)])
def test_negative_frames_are_refused_rather_than_dropped_or_reversed(tmp_path, before, frames):
    names = [f"{before}{number:04d}.png" for number in frames]
    folder_of(tmp_path, names)
    ways = [
        (frame_files, ""),
        (frame_files, f"{before}####.png"),
        (sequence_of, names[0]),
        (sequence_of, names[-1]),
    ]
    for read, name in ways:
        with pytest.raises(WCrafterError, match=r"is frame -\d"):
            read(tmp_path / name)
