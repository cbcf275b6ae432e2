"""Carries a movie's sound into its take."""

from collections.abc import Iterator
from fractions import Fraction
from heapq import merge

import av
from av.container import InputContainer, OutputContainer

from .containers import open_container
from .movie import Movie

_PLAYS_ANYWHERE = ("aac", "mp3", "ac3", "eac3", "alac")
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)


class Soundtrack:
    """Every audio track: copied for the whole movie, cut to the sample and encoded again for a part of it."""

    def __init__(self, movie: Movie, frames: range, output: OutputContainer) -> None:
        self._output = output
        self._start, self._end = (movie.index.seconds(number - 1) for number in (frames.start, frames.stop))
        with open_container(movie.path) as container:
            tracks = [stream.index for stream in container.streams.audio if stream.codec_context]
        self._sources = [open_container(movie.path) for _ in tracks]
        uncompressed = output.format.name == "mov"
        streams = []
        for source, track in zip(self._sources, tracks, strict=True):
            stream = source.streams[track]
            assert isinstance(stream, av.AudioStream)
            codec = stream.codec_context.codec.canonical_name
            fits = codec in _PLAYS_ANYWHERE or (uncompressed and codec.startswith(("pcm_s", "pcm_f")))
            if fits and frames == movie.frames:
                target = output.add_stream_from_template(stream)
                streams.append(self._copied(source, stream, target))
            else:
                rate = stream.rate if uncompressed or stream.rate in _AAC_RATES else 48000
                target = output.add_stream(
                    "pcm_s24le" if uncompressed else "aac", rate, layout=_layout(stream)
                )
                target.bit_rate = 128_000 * stream.channels
                streams.append(self._encoded(source, stream, target))
            if stream.language:
                target.metadata["language"] = stream.language
        self._packets = merge(*streams, key=_seconds)

    def write_until(self, seconds: float) -> None:
        for packet in self._packets:
            reached = _seconds(packet) >= seconds
            self._output.mux(packet)
            if reached:
                return

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _copied(
        self, source: InputContainer, stream: av.AudioStream, target: av.AudioStream
    ) -> Iterator[av.Packet]:
        for packet in source.demux(stream):
            if packet.size and packet.pts is not None:
                packet.pts = packet.dts = packet.pts - round(self._start / packet.time_base)
                packet.stream = target
                yield packet

    def _encoded(
        self, source: InputContainer, stream: av.AudioStream, target: av.AudioStream
    ) -> Iterator[av.Packet]:
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_abuffer(template=stream),
            graph.add("asetpts", f"PTS-{float(self._start)}/TB"),
            graph.add("atrim", f"start=0:end={float(self._end - self._start)}"),
            graph.add("aresample", f"{target.rate}:async=1:first_pts=0"),
            graph.add("abuffersink"),
        ).configure()
        for frame in _until(source.decode(stream), self._end):
            try:
                graph.push(frame)
                while True:
                    cut = graph.pull()
                    assert isinstance(cut, av.AudioFrame)
                    yield from target.encode(cut)
            except BlockingIOError:
                continue
            except EOFError:
                break
        yield from target.encode(None)


def _until(frames: Iterator[av.AudioFrame], end: Fraction) -> Iterator[av.AudioFrame | None]:
    for frame in frames:
        if frame.time is not None and frame.time >= end:
            break
        yield frame
    yield None


def _layout(stream: av.AudioStream) -> str:
    """Uncompressed tracks often give a channel count alone, and the AAC encoder needs a layout."""
    return f"{stream.channels}c" if "channels" in stream.layout.name else stream.layout.name


def _seconds(packet: av.Packet) -> float:
    return float((packet.pts or 0) * packet.time_base)
