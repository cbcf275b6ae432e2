"""Reading, seeking, colour and writing at 1080p, each beside a baseline: python -m benchmarks.media"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_server.media import Footage, open_footage, open_output
from wcrafter_server.media.colour import SRGB, named_colour

SIZE = (1920, 1080)
FRAMES = 12
SOUGHT = 900


def milliseconds(work: Callable[[], object], count: int) -> float:
    """Processor time over all threads, which other programs disturb less than the clock: the best of two."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times) / count


def row(
    what: str, ours: Callable[[], object], baseline: str, theirs: Callable[[], object], count: int = 1
) -> None:
    print(
        f"{what:34}{milliseconds(ours, count):8.1f}{milliseconds(theirs, count):10.1f}  {baseline}",
        flush=True,
    )


def drain(items: Iterable[object]) -> None:
    for _ in items:
        pass


def read(footage: Footage) -> None:
    drain(footage.read())


def convert(conversion: Callable[[Array], Array], pictures: list[Array]) -> None:
    drain(map(conversion, pictures))


def encode(path: Path, pictures: Iterable[Array], codec: str, pixel_format: str, **options: str) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, options)
        assert isinstance(stream, av.VideoStream)
        for picture in pictures:
            if not stream.codec_context.is_open:
                stream.height, stream.width, stream.pix_fmt = *picture.shape[:2], pixel_format
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))
    return path


def decode_to_floats(path: Path, pixel_format: str, first: int = 1, last: int | None = None) -> None:
    with av.open(path) as container:
        for frame in islice(container.decode(video=0), first - 1, last):
            frame.to_ndarray(format=pixel_format).astype(np.float32) / 255


def write(path: Path, footage: Footage, pictures: list[Array]) -> None:
    with open_output(path, footage, footage.frames[: len(pictures)], overwrite=True) as output:
        for number, pixels in enumerate(pictures, 1):
            output.write(number, pixels)


def plain_to_linear(x: Array) -> Array:
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def plain_from_linear(x: Array) -> Array:
    return np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shared", type=Path, nargs="?", default=Path(__file__).resolve().parents[2] / "shared"
    )
    clip = open_footage(parser.parse_args().shared / "footage/clips/dog.mp4")
    pictures = list(clip.previews(SIZE, clip.frames[:FRAMES]))
    print(f"{'CPU ms a frame, 1080p':34}{'WCrafter':>8}{'baseline':>10}")
    with TemporaryDirectory() as name:
        folder = Path(name)
        h264 = encode(folder / "a.mp4", pictures, "libx264", "yuv420p", preset="veryfast")
        prores = encode(folder / "a.mov", pictures, "prores_aw", "yuv422p10le")
        for what, path, layout in (("read H.264", h264, "rgb24"), ("read ProRes", prores, "rgb48le")):
            footage = open_footage(path)
            row(
                what,
                partial(read, footage),
                "PyAV to float",
                partial(decode_to_floats, path, layout),
                FRAMES,
            )

        small = [cv2.resize(picture, (640, 360)) for picture in pictures]
        moving = (np.roll(small[index % FRAMES], index, axis=1) for index in range(1000))
        long = encode(
            folder / "long.mp4", moving, "libx264", "yuv420p", preset="superfast", g="60", scenecut="0"
        )
        row(
            f"open and read frame {SOUGHT}, 360p",
            lambda: drain(open_footage(long).read(range(SOUGHT, SOUGHT + 1))),
            "PyAV from the start",
            partial(decode_to_floats, long, "rgb24", SOUGHT, SOUGHT),
        )

        footage = open_footage(h264)
        floats = [frame.pixels for frame in footage.read()]
        log = named_colour("ARRI LogC4")
        for what, ours, theirs in (
            ("sRGB to linear", SRGB.to_linear, plain_to_linear),
            ("linear to sRGB", SRGB.from_linear, plain_from_linear),
            ("LogC4 to linear", log.to_linear, plain_to_linear),
            ("linear to LogC4", log.from_linear, plain_from_linear),
            ("HLG to linear", named_colour("Rec.2100-HLG - Display").to_linear, plain_to_linear),
        ):
            row(
                what,
                partial(convert, ours, floats[:4]),
                "sRGB's formula in numpy",
                partial(convert, theirs, floats[:4]),
                4,
            )

        row(
            "write H.264",
            partial(write, folder / "b.mp4", footage, floats),
            "PyAV, libx264's defaults",
            partial(encode, folder / "c.mp4", pictures, "libx264", "yuv420p"),
            FRAMES,
        )
        row(
            "write ProRes",
            partial(write, folder / "b.mov", footage, floats[:3]),
            "PyAV, prores_ks",
            partial(encode, folder / "c.mov", pictures[:3], "prores_ks", "yuv422p10le"),
            3,
        )
        row(
            "write PNG",
            partial(write, folder / "b.png", footage, floats[:1]),
            "OpenCV from 8 bits",
            partial(cv2.imwrite, str(folder / "c.png"), pictures[0]),
        )
        planes = av.VideoFrame.from_ndarray(floats[0], "gbrpf32le")

        def ffmpeg_exr() -> None:
            encoder = av.CodecContext.create("exr", "w")
            encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "gbrpf32le"
            encoder.options = {"compression": "zip16"}
            encoder.encode(planes)

        row(
            "write float EXR",
            partial(write, folder / "b.exr", footage, floats[:1]),
            "FFmpeg, ZIP",
            ffmpeg_exr,
        )


if __name__ == "__main__":
    main()
