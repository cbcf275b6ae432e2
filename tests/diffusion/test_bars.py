import numpy as np

from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_server.media import open_footage, read_image, write_image
from wcrafter_server.pipeline.spec import TakeSpec
from wcrafter_server.pipeline.takes import run


def test_an_anchor_has_the_footages_black_bars_and_is_taken_back_with_them(studio, tmp_path):
    for frame in open_footage(studio.shot().footage).read():
        write_image(tmp_path / f"barred/{frame.number}.png", np.pad(frame.pixels, ((12, 12), (0, 0), (0, 0))))

    def take(name, anchor=""):
        look = DiffusionOptions(models=str(studio.models), anchor=anchor)
        run(TakeSpec(tmp_path / "barred", tmp_path / f"{name}/####.png", engine="diffusion", look=look))
        return read_image(tmp_path / f"{name}/0003.png")

    first, (anchor,) = take("first"), tmp_path.glob("first/*/anchor.png")
    for picture in (first, read_image(anchor)):
        assert picture.shape == (96, 96, 3) and not picture[:12].any() and picture[12].any()
    assert np.abs(take("again", str(anchor)) - first).mean() < 0.02
