"""Footage that is one movie file."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError

from .colour import Colour, video_colour
from .footage import Footage, refuse_too_large
from .movie_index import MovieIndex, index_movie
from .video_frames import ColourTags, Orientation, bits_of, has_alpha, picture_of

# Formats that hold their own pictures. Playlists would have FFmpeg open other files or addresses.
_CONTAINERS = "mov,matroska,avi,mxf,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,dv,h264,hevc,m4v,ivf,yuv4mpegpipe"
# Before version 19, which has no such option, PyAV refuses a movie whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(path: Path) -> InputContainer:
    # Absolute, so that a colon in the name is not read as a protocol.
    options = {"format_whitelist": _CONTAINERS}
    return av.open(str(path.absolute()), "r", container_options=options, **_ANY_TAGS)


@contextmanager
def _video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with open_container(path) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if not streams:
                raise WCrafterError(f"{path} has no pictures in it.")
            if streams[0].codec_context is None:
                raise WCrafterError(
                    f"{path} is in a codec that cannot be decoded. Export it as ProRes or EXR."
                )
            yield container, streams[0]
    except PermissionError:
        raise WCrafterError(f"{path} cannot be read: permission denied.") from None
    except av.FFmpegError as error:
        raise WCrafterError(f"{path} is cut off, damaged or not a movie: {error.strerror}.") from None


@dataclass(eq=False)
class Movie(Footage):
    index: MovieIndex
    tags: ColourTags
    orientation: Orientation
    timecode: str | None  # of the first frame

    def _decode(self, numbers: list[int]) -> Iterator[Array]:
        frames: Iterator[tuple[int, av.VideoFrame]] = iter(())
        at, frame = -1, None
        for number in numbers:
            wanted = number - 1
            if frame is None or wanted < at or self._keyframe_before(wanted) > at + 1:
                frames, at = self._frames_from(self._keyframe_before(wanted)), -1
            while at < wanted:
                at, frame = next(frames, (len(self.frames), None))
            if frame is None or at != wanted or frame.is_corrupt:
                raise WCrafterError(f"{self.path} is cut off or damaged: frame {number} cannot be decoded.")
            picture = self.orientation.upright(picture_of(frame))
            if picture.shape[1::-1] != self.size:
                raise WCrafterError(f"{self.path} changes size at frame {number}. Cut it there.")
            yield picture

    def _keyframe_before(self, place: int) -> int:
        keyframes = self.index.keyframes or [0]
        return keyframes[max(0, bisect_right(keyframes, place) - 1)]

    def _frames_from(self, keyframe: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Frames with their places, from the keyframe or earlier."""
        stamps = self.index.stamps
        with _video(self.path) as (container, stream):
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
            yield from self._frames_from(self._keyframe_before(keyframe - 1))


def open_movie(path: Path, colour: Colour | None) -> Movie:
    with _video(path) as (container, stream):
        refuse_too_large(path, (stream.width, stream.height))
        index = index_movie(container, stream, path)
    with _video(path) as (container, stream):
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
