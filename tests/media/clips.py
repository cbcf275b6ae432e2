"""Makes footage with FFmpeg's and OpenCV's own writers, so that no test trusts the code that it checks."""

from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation

from wcrafter_server.media import open_footage, open_output

SIZE = (96, 64)
ACCURATE = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
AUDIO_RATE = 48000


def picture(index=0, size=SIZE):
    """Smooth, colourful and different under every turn and flip. Its top strip spells `index` in binary."""
    x, y = np.meshgrid(np.linspace(0, 1, size[0]), np.linspace(0, 1, size[1]))
    rgb = np.dstack([0.05 + 0.9 * x, 0.05 + 0.9 * y, 0.5 + 0.4 * np.sin(2 * x + 3 * y)])
    bits = (index >> np.minimum(x * 12, 11).astype(int)) & 1
    return np.where((y < 0.125)[..., None] & (index > 0), 0.1 + 0.8 * bits[..., None], rgb).astype(np.float32)


def index_in(pixels):
    columns = ((np.arange(12) + 0.5) * pixels.shape[1] / 12).astype(int)
    return sum(1 << bit for bit, column in enumerate(columns) if pixels[2, column, 1] > 0.5)


def numbered(count):
    return [picture(number) for number in range(1, count + 1)]


def quantised(values, sample_type="uint8"):
    return np.rint(values * np.iinfo(sample_type).max).astype(sample_type)


def levels_apart(first, second):
    return float(np.abs(first - second).mean() * 255)


def save_still(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = samples if samples.ndim == 2 else samples[..., [2, 1, 0, 3][: samples.shape[2]]]
    path.write_bytes(cv2.imencode(path.suffix.lower(), stored)[1].tobytes())
    return path


def save_movie(
    path, pictures, codec="libx264", pixel_format="yuv420p", *, matrix=1, full_range=False, transfer=1,
    rate=25, stamps_ms=None, aspect=None, turn=None, options=None, container_options=None, audio=(),
    timecode=None, primaries=None, first_field=None,
):  # fmt: skip
    """`audio` is a codec for each track. A track is silent, but for a beep 0.5 s after the first frame."""
    time_base = Fraction(1, 1000) if stamps_ms else 1 / Fraction(rate)
    colour_range = 2 if full_range else 1
    defaults = {"libx264": {"crf": "8"}, "libx265": {"crf": "8", "x265-params": "log-level=none"}}
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(
            codec, rate, defaults.get(codec, {}) | (options or {}), time_base=time_base
        )
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = pixel_format
        context = stream.codec_context
        context.colorspace, context.color_range, context.color_trc = matrix, colour_range, transfer
        context.color_primaries = primaries or {5: 5, 6: 6, 9: 9}.get(matrix, 1)
        if aspect:
            context.sample_aspect_ratio = aspect
        if timecode:
            stream.metadata["timecode"] = timecode
        if first_field:
            context.field_order = {"tff": 4, "bff": 5}[first_field]
        if turn:
            stream.set_display_rotation(*turn)
        tracks = [container.add_stream(name, AUDIO_RATE, layout="stereo") for name in audio]
        for index, rgb in enumerate(pictures):
            if rgb.dtype == np.uint16:
                frame = av.VideoFrame.from_ndarray(rgb, "rgb48le")
            else:  # FFmpeg's way from 16 bits to limited range is half a level too bright
                frame = av.VideoFrame.from_ndarray(quantised(rgb), "rgba" if rgb.shape[2] == 4 else "rgb24")
            frame = frame.reformat(
                format=pixel_format, dst_colorspace={1: "itu709", 9: "bt2020"}.get(matrix, "itu601"),
                dst_color_range=colour_range, interpolation=ACCURATE,
            )  # fmt: skip
            frame.pts, frame.time_base = stamps_ms[index] if stamps_ms else index, time_base
            container.mux(stream.encode(filtered(frame, ("setfield", first_field)) if first_field else frame))
        container.mux(stream.encode(None))
        for track in tracks:
            seconds = np.arange(int(AUDIO_RATE * len(pictures) / rate)) / AUDIO_RATE
            beep = 0.5 * np.sin(2 * np.pi * 1000 * seconds) * ((seconds >= 0.5) & (seconds < 0.6))
            sound = av.AudioFrame.from_ndarray(np.stack([beep, beep]).astype(np.float32), "fltp", "stereo")
            sound.rate, sound.pts, sound.time_base = AUDIO_RATE, 0, Fraction(1, AUDIO_RATE)
            container.mux(track.encode(sound) + track.encode(None))
    return path


def filtered(frame, *filters):
    """None if a filter drops it."""
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=frame.time_base)
    graph.link_nodes(source, *(graph.add(*each) for each in filters), graph.add("buffersink")).configure()
    graph.push(frame)
    with suppress(BlockingIOError):
        return graph.pull()


def copy(source, target, frames=None, overwrite=False, **reading):
    """A take that changes nothing."""
    footage = open_footage(source, **reading)
    frames = frames or footage.frames
    with open_output(target, footage, frames, overwrite=overwrite) as output:
        for frame in footage.read(frames):
            output.write(*frame)
    return target


def first_frame(path, **reading):
    return next(open_footage(path, **reading).read())
