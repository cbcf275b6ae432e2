"""H.264 and ProRes, timed and tagged like the footage."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from fractions import Fraction
from math import inf
from pathlib import Path

import av

from wcrafter_addon.core.arrays import Array

from .audio import Soundtrack
from .footage import Footage
from .images import writing
from .movie import Movie
from .video_frames import ColourTags, frame_of

MOVIE_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mkv": "matroska", ".mov": "mov"}

WriteFrame = Callable[[int, Array, Array | None], None]


def _encoding(container: str, footage: Footage) -> tuple[str, str, dict[str, str]]:
    """The encoder, its pixel format and its options."""
    odd = footage.size[0] % 2 or footage.size[1] % 2
    if container == "mov":
        if footage.has_alpha or footage.size[0] % 2:
            return "prores_ks", "yuva444p10le" if footage.has_alpha else "yuv444p10le", {"profile": "4444"}
        return "prores_aw", "yuv422p10le", {"profile": "3"}  # 422 HQ
    deep = isinstance(footage, Movie) and footage.sample_type != "uint8"
    pixel_format = ("yuv444p" if odd else "yuv420p") + ("10le" if deep else "")
    # Thin streaks are the first thing that a lower quality smears.
    return "libx264", pixel_format, {"crf": "16", "preset": "fast"}


@contextmanager
def movie_writer(path: Path, footage: Footage, frames: range) -> Iterator[WriteFrame]:
    kind = MOVIE_FORMATS[path.suffix.lower()]
    movie = footage if isinstance(footage, Movie) else None
    codec, pixel_format, options = _encoding(kind, footage)
    tags = movie.tags if movie else ColourTags()
    if kind == "mov":
        tags = replace(tags, color_range=1)  # ProRes has no full range
    fps = movie.index.fps if movie else footage.fps
    time_base = movie.index.time_base if movie and movie.index.variable_rate else 1 / fps

    def stamp(number: int) -> int:
        if movie:
            return round((movie.index.seconds(number - 1) - movie.index.seconds(frames[0] - 1)) / time_base)
        return number - frames[0]

    with writing(path) as draft, ExitStack() as cleanup:
        container = av.open(
            str(draft), "w", kind, container_options={} if kind == "matroska" else {"movflags": "+faststart"}
        )
        cleanup.callback(_abandon, container)
        stream = container.add_stream(codec, fps, options, time_base=time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = footage.size
        stream.pix_fmt, stream.thread_type = pixel_format, "AUTO"
        stream.codec_context.sample_aspect_ratio = Fraction(footage.pixel_aspect).limit_denominator(1000)
        for name, code in asdict(tags).items():
            setattr(stream.codec_context, name, code)
        sound = Soundtrack(movie, frames, container) if movie else None
        if sound:
            cleanup.callback(sound.close)
        container.start_encoding()

        def write(number: int, pixels: Array, alpha: Array | None) -> None:
            frame = frame_of(pixels, alpha, pixel_format, tags)
            for name, code in asdict(tags).items():
                setattr(frame, name, code)
            frame.pts, frame.time_base = stamp(number), time_base
            frame.duration = max(1, stamp(number + 1) - stamp(number))
            container.mux(stream.encode(frame))
            if sound:
                sound.write_until(float(stamp(number) * time_base))

        yield write
        container.mux(stream.encode(None))
        if sound:
            sound.write_until(inf)
        container.close()


def _abandon(container: av.container.OutputContainer) -> None:
    """After a failure, closing must not hide it behind another."""
    with suppress(av.FFmpegError):
        container.close()
