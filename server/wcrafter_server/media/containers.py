"""Opening a movie file, and nothing that it names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import av
from av.container import InputContainer

from wcrafter_addon.core.base.errors import WCrafterError

from .video_frames import Crop

# Formats that hold their own pictures. Playlists would have FFmpeg open other files or addresses.
_CONTAINERS = "mov,matroska,avi,mxf,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,dv,h264,hevc,m4v,ivf,yuv4mpegpipe"
# Before version 19, which has no such option, PyAV refuses a movie whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_CROP = re.compile(r"^ +Frame [Cc]ropping: (\d+)/(\d+)/(\d+)/(\d+)$", re.MULTILINE)
_LOG_LEVEL = Lock()
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


def open_container(path: Path) -> InputContainer:
    # Absolute, so that a colon in the name is not read as a protocol.
    options = {"format_whitelist": _CONTAINERS}
    return av.open(str(path.absolute()), "r", container_options=options, **_ANY_TAGS)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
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


def container_crop(container: InputContainer, stream: av.VideoStream) -> Crop | None:
    """A clean aperture, or Matroska's crop. Decoders leave it to players, and PyAV shows it only as text."""
    with _LOG_LEVEL:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            described = container.dumps_format()  # type: ignore[attr-defined]
        finally:
            av.logging.set_level(level)
    own = re.split(rf"Stream #0:{stream.index}\b", described)[-1].partition("Stream #")[0]
    if not (found := _CROP.search(own)):
        return None
    left, right, top, bottom = map(int, found.groups())
    return (
        Crop(left, right, top, bottom)
        if left + right < stream.width and top + bottom < stream.height
        else None
    )


def decoded(
    container: InputContainer, stream: av.VideoStream, threads: bool = False
) -> Iterator[av.VideoFrame]:
    """From where the container stands. FFmpeg's own VP8 and VP9 decoders skip alpha."""
    decoder = stream.codec_context
    if _tags(stream.metadata).get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")  # type: ignore[assignment]
        for name in ("colorspace", "color_primaries", "color_trc", "color_range"):
            setattr(decoder, name, getattr(stream.codec_context, name))
    if threads:
        decoder.thread_type = "AUTO"
    for packet in container.demux(stream):
        yield from decoder.decode(packet)


def movie_tags(container: InputContainer, stream: av.VideoStream) -> dict[str, str]:
    """The video's own, over those of a timecode track and of the file."""
    tracks = [track.metadata for track in (*container.streams.data, stream)]
    return {name: value for tags in (container.metadata, *tracks) for name, value in _tags(tags).items()}


def _tags(metadata: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in metadata.items()}
