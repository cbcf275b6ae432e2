"""Opening a movie file, and nothing that it names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from wcrafter_addon.core.base.errors import WCrafterError

# Formats that hold their own pictures. Playlists would have FFmpeg open other files or addresses.
_CONTAINERS = "mov,matroska,avi,mxf,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,dv,h264,hevc,m4v,ivf,yuv4mpegpipe"
# Before version 19, which has no such option, PyAV refuses a movie whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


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
