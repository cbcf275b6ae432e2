"""Footage that is one movie file."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import av

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError

from .colour import Colour, video_colour
from .containers import open_video
from .footage import Footage, refuse_too_large
from .movie_fingerprints import MovieFingerprints
from .movie_index import MovieIndex, index_movie
from .video_frames import ColourTags, Orientation, bits_of, has_alpha, picture_of


@dataclass(eq=False)
class Movie(Footage):
    index: MovieIndex
    tags: ColourTags
    orientation: Orientation
    timecode: str | None  # of the first frame

    def fingerprint(self, number: int) -> str:
        return self._fingerprints.at(number - 1)

    @property
    def interpretation(self) -> tuple[object, ...]:
        return *super().interpretation, self.tags

    @cached_property
    def _fingerprints(self) -> MovieFingerprints:
        return MovieFingerprints(self.path, self.index, bytes(astuple(self.orientation)))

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
            stream.thread_type = "AUTO"
            if self.index.keyframes is None:
                yield from zip(count(), container.decode(stream))
                return
            if keyframe:
                container.seek(stamps[keyframe], stream=stream)
            places = {stamp: place for place, stamp in enumerate(stamps)}
            frames = ((places[frame.pts], frame) for frame in container.decode(stream) if frame.pts in places)
            first = next(frames, None)
            if first and (first[0] <= keyframe or not keyframe):
                yield first
                yield from frames
                return
        if keyframe:  # containers without an index land late
            yield from self._frames_from(self.index.keyframe_before(keyframe - 1))


def open_movie(path: Path, colour: Colour | None) -> Movie:
    with open_video(path) as (container, stream):
        refuse_too_large(path, (stream.width, stream.height))
        index = index_movie(container, stream, path)
    with open_video(path) as (container, stream):
        first = next(container.decode(stream), None)
        aspect = float(stream.sample_aspect_ratio or 1)
        timecode = stream.metadata.get("timecode") or container.metadata.get("timecode")
    if first is None or not index.stamps:
        raise WCrafterError(f"{path} is cut off or damaged: no frame of it can be decoded.")
    orientation, tags = Orientation.of(first), ColourTags.of(first)
    return Movie(
        path=path,
        files=[path],
        size=(first.height, first.width) if orientation.transpose else (first.width, first.height),
        frames=range(1, len(index.stamps) + 1),
        fps=index.fps,
        pixel_aspect=1 / aspect if orientation.transpose else aspect,
        colour=colour or video_colour(tags.color_trc),
        sample_type="uint16" if bits_of(first.format) > 8 else "uint8",
        has_alpha=has_alpha(first.format),
        index=index,
        tags=ColourTags() if first.format.is_rgb or first.format.has_palette else tags,
        orientation=orientation,
        timecode=timecode,
    )
