"""Generated frames wait on the disk until they are finished, so that memory does not grow with the shot."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO

import av
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.outputs import whole

from ...base.pictures import to_floats
from ...media.video_frames import ColourTags, frame_of


class Reel:
    def __init__(self, file: IO[bytes], size: Size, fps: Fraction) -> None:
        self._file, self._size, self._fps = file, size, fps

    def add(self, pictures: Iterable[Array], movie: Path) -> None:
        """The uint8 pictures are also written as a movie, for the artist to keep."""
        tags = ColourTags()
        with whole(movie) as draft, av.open(str(draft), "w") as container:
            stream = container.add_stream("libx264", self._fps, {"crf": "12", "preset": "fast"})
            stream.width, stream.height = self._size
            for name, code in vars(tags).items():
                setattr(stream.codec_context, name, code)
            for picture in pictures:
                self._file.write(picture.tobytes())
                container.mux(stream.encode(frame_of(to_floats(picture), None, "yuv420p", tags)))
            container.mux(stream.encode(None))

    def __iter__(self) -> Iterator[Array]:
        """As float32, in the order in which they were added."""
        width, height = self._size
        self._file.seek(0)
        while data := self._file.read(width * height * 3):
            yield to_floats(np.frombuffer(data, np.uint8).reshape(height, width, 3))
