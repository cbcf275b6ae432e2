"""H.264 and ProRes, timed and tagged like the footage."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import inf
from pathlib import Path

import av

from wcrafter_addon.core.base.arrays import Array

from .audio import Soundtrack
from .colour import SRGB
from .fields import FirstField, marked
from .footage import Footage
from .gamuts import tagged_colour
from .movie import Movie
from .video_frames import ColourTags, frame_of

MOVIE_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mkv": "matroska", ".mov": "mov"}
_FIELD_ORDERS = {"top": 4, "bottom": 5}  # AVFieldOrder, for fields that are stored woven


def movie_keeps_colour(footage: Footage) -> bool:
    """Whether its take's tags say what its own do."""
    tags = footage.tags if isinstance(footage, Movie) else ColourTags()
    return tagged_colour(tags.color_primaries, tags.color_trc).name == footage.colour.name


def _encoding(
    container: str, footage: Footage, tags: ColourTags, first_field: FirstField | None
) -> tuple[str, str, dict[str, str]]:
    """The encoder, its pixel format and its options."""
    width, height = footage.size
    if container == "mov":
        fields = {"flags": "+ildct"} if first_field else {}
        if footage.has_alpha or width % 2:
            return (
                "prores_ks",
                "yuva444p10le" if footage.has_alpha else "yuv444p10le",
                {"profile": "4444"} | fields,
            )
        # The quick encoder drops tags that it does not know.
        quick = tags.color_trc in (1, 2, 16, 18) and tags.colorspace in (1, 2, 6, 9)
        return "prores_aw" if quick else "prores_ks", "yuv422p10le", {"profile": "3"} | fields  # 422 HQ
    # Few players take 10 bits, so a review movie of ordinary or linear frames has 8.
    for_review = not isinstance(footage, Movie) and (
        footage.colour is SRGB or footage.colour.is_linear or footage.colour.needs_tags
    )
    depth = "" if footage.sample_type == "uint8" or for_review else "10le"
    chroma = "444" if width % 2 or height % (4 if first_field else 2) else "420"
    # Thin streaks are the first thing that a lower quality smears.
    options = {"crf": "15", "preset": "veryfast"} | ({"flags": "+ildct+ilme"} if first_field else {})
    # x264's vectorised rate control does not always round the same way, and reruns should match.
    return "libx264", f"yuv{chroma}p{depth}", options | {"x264-params": "cpu-independent=1"}


class MovieWriter:
    def __init__(self, path: Path, footage: Footage, frames: range) -> None:
        kind = MOVIE_FORMATS[path.suffix.lower()]
        movie = footage if isinstance(footage, Movie) else None
        self._tags = movie.tags if movie else ColourTags()
        if kind == "mov":
            self._tags = replace(self._tags, color_range=1)  # ProRes has no full range
        # Two fields need an even number of rows.
        self._first_field = footage.first_field if footage.size[1] % 2 == 0 else None
        codec, self._pixel_format, options = _encoding(kind, footage, self._tags, self._first_field)
        fps = movie.index.fps if movie else footage.fps
        self._time_base = movie.index.time_base if movie and movie.index.variable_rate else 1 / fps
        # One more than there are frames, for the last one's length.
        numbers = range(frames.start, frames.stop + 1)
        times = [movie.index.seconds(number - 1) if movie else number / fps for number in numbers]
        self._stamps = {
            n: round((time - times[0]) / self._time_base) for n, time in zip(numbers, times, strict=True)
        }

        layout = {"fflags": "+bitexact"} | ({} if kind == "matroska" else {"movflags": "+faststart"})
        self._container = av.open(str(path.absolute()), "w", kind, container_options=layout)
        stream = self._container.add_stream(codec, fps, options, time_base=self._time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = footage.size
        stream.pix_fmt, stream.thread_type = self._pixel_format, "AUTO"
        stream.thread_count = 4  # H.264's bytes depend on the count, and every machine should give the same
        slate = footage.slate(frames[0])
        if slate.timecode:
            stream.metadata["timecode"] = str(slate.timecode)
        if slate.reel:
            stream.metadata["reel_name"] = slate.reel
        if self._first_field:
            stream.codec_context.field_order = _FIELD_ORDERS[self._first_field]
        stream.codec_context.sample_aspect_ratio = Fraction(footage.pixel_aspect).limit_denominator(1000)
        self._tags.put_on(stream.codec_context)
        self._stream = stream
        self._sound = Soundtrack(movie, frames, self._container) if movie else None
        self._container.start_encoding()

    def write(self, number: int, pixels: Array, alpha: Array | None) -> None:
        frame = frame_of(pixels, alpha, self._pixel_format, self._tags, bool(self._first_field))
        frame.pts, frame.time_base = self._stamps[number], self._time_base
        frame.duration = max(1, self._stamps[number + 1] - self._stamps[number])
        self._container.mux(
            self._stream.encode(marked(frame, self._first_field) if self._first_field else frame)
        )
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
