"""H.264 and ProRes, timed and tagged like the footage."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import inf
from pathlib import Path

import av

from wcrafter_addon.core.arrays import Array

from .audio import Soundtrack
from .footage import Footage
from .movie import Movie
from .video_frames import ColourTags, frame_of

MOVIE_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mkv": "matroska", ".mov": "mov"}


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


class MovieWriter:
    def __init__(self, path: Path, footage: Footage, frames: range) -> None:
        kind = MOVIE_FORMATS[path.suffix.lower()]
        movie = footage if isinstance(footage, Movie) else None
        codec, self._pixel_format, options = _encoding(kind, footage)
        self._tags = movie.tags if movie else ColourTags()
        if kind == "mov":
            self._tags = replace(self._tags, color_range=1)  # ProRes has no full range
        fps = movie.index.fps if movie else footage.fps
        self._time_base = movie.index.time_base if movie and movie.index.variable_rate else 1 / fps
        # One more than there are frames, for the last one's length.
        numbers = range(frames.start, frames.stop + 1)
        times = [movie.index.seconds(number - 1) if movie else number / fps for number in numbers]
        self._stamps = {
            n: round((time - times[0]) / self._time_base) for n, time in zip(numbers, times, strict=True)
        }

        layout = {} if kind == "matroska" else {"movflags": "+faststart"}
        self._container = av.open(str(path.absolute()), "w", kind, container_options=layout)
        stream = self._container.add_stream(codec, fps, options, time_base=self._time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = footage.size
        stream.pix_fmt, stream.thread_type = self._pixel_format, "AUTO"
        stream.codec_context.sample_aspect_ratio = Fraction(footage.pixel_aspect).limit_denominator(1000)
        self._tags.put_on(stream.codec_context)
        self._stream = stream
        self._sound = Soundtrack(movie, frames, self._container) if movie else None
        self._container.start_encoding()

    def write(self, number: int, pixels: Array, alpha: Array | None) -> None:
        frame = frame_of(pixels, alpha, self._pixel_format, self._tags)
        frame.pts, frame.time_base = self._stamps[number], self._time_base
        frame.duration = max(1, self._stamps[number + 1] - self._stamps[number])
        self._container.mux(self._stream.encode(frame))
        if self._sound:
            self._sound.write_until(float(self._stamps[number] * self._time_base))

    def __enter__(self) -> "MovieWriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self._container.mux(self._stream.encode(None))
                if self._sound:
                    self._sound.write_until(inf)
                self._container.close()
        finally:
            if self._sound:
                self._sound.close()
            with suppress(av.FFmpegError):  # after a failure, closing must not hide it behind another
                self._container.close()
