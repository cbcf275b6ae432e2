"""Footage that is one movie file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import av

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError

from .colour import Colour
from .containers import container_crop, decoded, movie_tags, open_video
from .fields import first_field, interlaced_period
from .footage import Footage, refuse_too_large
from .movie_fingerprints import MovieFingerprints
from .movie_index import MovieIndex, index_movie
from .profiles import chunks_of, colour_in
from .timecodes import Slate, Timecode
from .video_frames import ColourTags, Orientation, bits_of, has_alpha, picture_of

_OPENING_FRAMES = 3  # enough to time an interlaced frame


@dataclass(eq=False)
class Movie(Footage):
    index: MovieIndex
    tags: ColourTags
    orientation: Orientation
    first_slate: Slate

    def slate(self, number: int) -> Slate:
        start, fps = self.first_slate.timecode, self.index.fps
        elapsed = round((self.index.seconds(number - 1) - self.index.seconds(0)) * fps)
        return replace(self.first_slate, timecode=start and start.later(elapsed, fps))

    def fingerprint(self, number: int) -> str:
        return self._fingerprints.at(number - 1)

    @property
    def interpretation(self) -> tuple[object, ...]:
        return *super().interpretation, self.tags, self.orientation.crop

    @cached_property
    def _fingerprints(self) -> MovieFingerprints:
        shown = self.orientation
        turn = bytes([shown.transpose, shown.flip_columns, shown.flip_rows])
        return MovieFingerprints(self.path, self.index, turn)

    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        frames: Iterator[tuple[int, av.VideoFrame]] = iter(())
        at, frame = -1, None
        for number in numbers:
            wanted = number - 1
            if frame is None or wanted < at or self.index.keyframe_before(wanted) > at + 1:
                frames, at = self._frames_from(self.index.keyframe_before(wanted)), -1
            while at < wanted:
                at, frame = next(frames, (len(self.frames), None))
            if frame is None or at != wanted or frame.is_corrupt:
                raise WCrafterError(f"{self.path} is cut off or damaged: frame {number} cannot be decoded.")
            picture = self.orientation.upright(picture_of(frame))
            if picture.shape[1::-1] != self.size:
                raise WCrafterError(f"{self.path} changes size at frame {number}. Cut it there.")
            yield picture

    def _frames_from(self, keyframe: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Frames with their places, from the keyframe or earlier."""
        stamps = self.index.stamps
        with open_video(self.path) as (container, stream):
            pictures = decoded(container, stream, threads=True)
            if self.index.keyframes is None:
                yield from zip(count(), pictures)
                return
            if keyframe:
                container.seek(stamps[keyframe], stream=stream)
            places = {stamp: place for place, stamp in enumerate(stamps)}
            frames = ((places[frame.pts], frame) for frame in pictures if frame.pts in places)
            first = next(frames, None)
            if first and (first[0] <= keyframe or not keyframe):
                yield first
                yield from frames
                return
        if keyframe:  # containers without an index land late
            yield from self._frames_from(self.index.keyframe_before(keyframe - 1))


def open_movie(path: Path, colour: Colour | None) -> Movie:
    opening: list[av.VideoFrame] = []
    with open_video(path) as (container, stream):
        refuse_too_large(path, (stream.width, stream.height))
        pictures = decoded(container, stream)
        with suppress(av.FFmpegError):  # the index may name the cause
            opening += islice(pictures, 1)
            opening += islice(pictures, _OPENING_FRAMES - 1 if opening and opening[0].interlaced_frame else 0)
        aspect, period = float(stream.sample_aspect_ratio or 1), interlaced_period(stream, opening)
        crop, said = container_crop(container, stream), movie_tags(container, stream)
    with open_video(path) as (container, stream):
        index = index_movie(container, stream, path, period)
    if not opening or not index.stamps:
        raise WCrafterError(f"{path} is cut off or damaged: no frame of it can be decoded.")
    first = opening[0]
    orientation, tags = Orientation.of(first, crop), ColourTags.of(first)
    profile = first.side_data.get("ICC_PROFILE")
    chunks = chunks_of(None if profile is None else bytes(profile), tags.color_primaries, tags.color_trc)
    return Movie(
        path=path,
        files=[path],
        size=orientation.size_of(first),
        frames=range(1, len(index.stamps) + 1),
        fps=index.fps,
        pixel_aspect=1 / aspect if orientation.transpose else aspect,
        colour=colour or colour_in(chunks),
        chunks=chunks,
        sample_type="uint16" if bits_of(first.format) > 8 else "uint8",
        has_alpha=has_alpha(first.format),
        index=index,
        tags=ColourTags() if first.format.is_rgb or first.format.has_palette else tags,
        orientation=orientation,
        first_field=orientation.first_field(first_field(first), first.height),
        first_slate=Slate(Timecode.parse(said.get("timecode")), index.fps, said.get("reel_name")),
    )
