"""A movie frame's fingerprint: of its packet and those since the keyframe, as stored. Nothing is decoded."""

import hashlib
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from wcrafter_addon.core.base.digests import DIGITS
from wcrafter_addon.core.base.errors import WCrafterError

from .containers import open_video
from .fields import by_frame
from .movie_index import MovieIndex


class MovieFingerprints:
    def __init__(self, path: Path, index: MovieIndex, orientation: bytes) -> None:
        self._path, self._index, self._orientation = path, index, orientation
        self._known: dict[int, str] = {}
        self._ahead: Iterator[tuple[int, str]] = iter(())
        self._begun_at = self._reached = len(index.stamps)

    def at(self, place: int) -> str:
        if place not in self._known:
            keyframe = self._index.keyframe_before(place)
            if keyframe < self._begun_at or (self._index.seeks_exactly and keyframe > self._reached + 1):
                self._begin(keyframe)
            if not self._read_on_to(place):  # the seek landed late
                self._begin(0)
                if not self._read_on_to(place):
                    raise WCrafterError(f"{self._path} is cut off or damaged: it lacks frame {place + 1}.")
        return self._known[place]

    def _begin(self, keyframe: int) -> None:
        self._ahead = _from_keyframe(self._path, self._index, keyframe, self._orientation)
        self._begun_at = self._reached = keyframe

    def _read_on_to(self, wanted: int) -> bool:
        for place, fingerprint in self._ahead:
            self._known[place], self._reached = fingerprint, max(place, self._reached)
            if place == wanted:
                return True
        return False


def _from_keyframe(
    path: Path, index: MovieIndex, keyframe: int, orientation: bytes
) -> Iterator[tuple[int, str]]:
    """Places with their fingerprints, in the order of decoding."""
    places, count = {stamp: place for place, stamp in enumerate(index.stamps)}, 0
    with open_video(path) as (container, stream):
        if keyframe and index.seeks_exactly:
            container.seek(index.stamps[keyframe], stream=stream)
        packets = (packet for packet in container.demux(stream) if packet.size)
        if keyframe and not index.seeks_exactly:
            packets = (
                each for each in dropwhile(lambda packet: packet.pts != index.stamps[keyframe], packets)
            )
        for parts in by_frame(
            dropwhile(lambda packet: not packet.is_keyframe, packets), index.interlaced_period
        ):
            packet = parts[0]
            # Alone, the packet of a frame in which nothing moves can be the same in two movies.
            if packet.is_keyframe:
                chain = hashlib.sha256(orientation)
            for part in parts:
                chain.update(memoryview(part))
            place = count if index.keyframes is None else places.get(packet.pts)  # type: ignore[arg-type]
            if place is not None and not packet.is_discard:
                count += 1
                yield place, chain.hexdigest()[:DIGITS]
