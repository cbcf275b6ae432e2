"""The physical engine's speed and memory: `python -m benchmarks.physical`.

With `--shots FOLDER`, of whole clips solved under the names below: its steadiness, tones and scores instead.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np

from tests.synthetic import camera_at, make_shot, paint, trace_depth, true_classes
from wcrafter_addon.core.base.arrays import Size
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot import Geometry, Shot, ShotWriter, open_shot
from wcrafter_server.engines.base import Rendered, Rendering
from wcrafter_server.engines.physical import PhysicalEngine
from wcrafter_server.media import open_footage
from wcrafter_server.score.flicker import flicker

BOXES = [((-9, 8, 0), (-4, 30, 7)), ((3, 12, 0), (9, 40, 5)), ((-1, 9, 0), (0.5, 12, 1.4))]
FRAMES = 8
THICK = ("rain-heavy", "snow-heavy", "fog")
DAYLIT = (
    *(
        "avenue",
        "carpark",
        "colosseum",
        "dog",
        "dog_walker",
        "headphones",
        "highway",
        "paraglider",
        "pyramid",
    ),
    *("rollercoaster", "sea", "skatepark", "sunset_shore", "vegas_dashcam"),
)


def rendered(shot: Shot, preset: str, frames: range, **settings: float) -> Iterator[Rendered]:
    passes = simulate_passes(shot, load_preset(preset).overridden(settings).timeline(shot.frames), frames)
    footage = open_footage(shot.footage)
    return PhysicalEngine().render(
        Rendering(footage, passes, DiffusionOptions(), False, Path(), Path(), unreported)
    )


def filmed_street(folder: Path, size: Size) -> Shot:
    """An H.264 movie with sky, walls, ground and a moving thing, so that every stage has work to do."""
    cameras = [camera_at((0, 0.05 * index, 1.6), size=(640, 360)) for index in range(FRAMES)]
    folder.mkdir()
    with av.open(folder / "street.mp4", "w") as movie:
        stream = movie.add_stream("libx264", 24, {"preset": "ultrafast"}, width=size[0], height=size[1])
        for camera in cameras:
            picture = cv2.resize((paint(camera, trace_depth(camera, BOXES)) * 255).astype(np.uint8), size)
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        movie.mux(stream.encode())
    shot = make_shot(folder / "shot", cameras, BOXES, footage=folder / "street.mp4")
    for number, camera in enumerate(cameras, 1):
        known, moving = shot.geometry(number), np.isfinite(trace_depth(camera, BOXES[2:], ground=False))
        ShotWriter(shot.folder).write_geometry(number, Geometry(known.depth, known.confidence * 0.6, moving))
        ShotWriter(shot.folder).write_classes(
            number, true_classes(camera, known.depth, [("vehicle", moving)])
        )
    return shot


def timed(shot: Shot, preset: str) -> str:
    """Runs in a process of its own, so that the first frame is cold and the peak memory is its own."""
    marks = [(time.perf_counter(), time.process_time())]
    marks += [(time.perf_counter(), time.process_time()) for _ in rendered(shot, preset, shot.frames)]
    steps_ms = 1000 * np.diff(marks, axis=0)
    wall_ms, cpu_ms = np.median(steps_ms[1:], axis=0)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{preset:<11} {wall_ms:8.0f} {cpu_ms:7.0f} {steps_ms[0, 0]:14.0f} {peak_mb:8.0f}"


def speeds() -> None:
    print("Decoding and simulation are included, encoding is not. The baseline, clear, only decodes.")
    print("size   preset      ms/frame  CPU ms  first frame ms  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, size in (("1080p", (1920, 1080)), ("4K", (3840, 2160))):
            shot = filmed_street(Path(folder) / name, size)
            for preset in ("clear", "fog", "rain-heavy", "snow-heavy", "sleet"):
                with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
                    print(f"{name:<6} {process.submit(timed, shot, preset).result()}")


def as_bytes(frames: Iterator[Rendered]) -> list[np.ndarray]:
    return [np.rint(each.pixels.clip(0, 1) * 255).astype(np.uint8) for each in frames]


def still_at(shot: Shot, preset: str, **settings: float) -> np.ndarray:
    number = still_number(shot)
    return next(rendered(shot, preset, range(number, number + 1), **settings)).pixels.clip(0, 1)


def still_number(shot: Shot) -> int:
    return shot.frames[round(0.6 * (len(shot.frames) - 1))]


def flicker_as_a_car_passes(carpark: Shot) -> None:
    """With the particles hidden: as `wcrafter score` measures it and, the camera being still, directly."""
    frames = range(59, 71)
    footage = as_bytes(rendered(carpark, "clear", frames))
    cars = np.max([carpark.classes(number).subject_alpha for number in frames], axis=0)
    away = cv2.dilate(cv2.resize(cars, footage[0].shape[1::-1]), np.ones((61, 61))) == 0

    def direct(pictures: list[np.ndarray]) -> float:
        greys = np.array([cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)[away] for each in pictures], np.float32)
        return float(np.abs(np.diff(greys, axis=0)).mean())

    print("carpark        score  frozen  direct")
    for preset in ("clear", "rain-heavy", "snow-moderate", "snow-heavy", "fog"):
        take = as_bytes(rendered(carpark, preset, frames, particles=0.0))
        # One frame held still cannot flicker, so its score is the error of the flow alone.
        score, frozen = (
            flicker(zip(footage, each, strict=True)).take for each in (take, take[:1] * len(take))
        )
        print(f"{preset:<14}{score:6.2f}{frozen:8.2f}{direct(take):8.2f}")


def slip(dog: Shot) -> None:
    def flow(preset: str, frames: range) -> np.ndarray:
        greys = (
            cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)
            for each in as_bytes(rendered(dog, preset, frames, particles=0.0))
        )
        return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)

    pairs = [dog.frames[start : start + 2] for start in len(dog.frames) * np.array([1, 3, 5]) // 6]
    grass, snow = (np.array([flow(preset, pair) for pair in pairs]) for preset in ("clear", "snow-heavy"))
    slip_px, motion_px = (np.median(np.linalg.norm(each, axis=-1)) for each in (snow - grass, grass))
    print(f"dog snow-heavy: median slip {slip_px:.2f} px a frame, as the grass moves {motion_px:.1f} px")


def tones(shots: list[Shot]) -> None:
    for preset in ("clear", "rain-heavy", "snow-heavy"):
        lightness = (cv2.cvtColor(still_at(shot, preset), cv2.COLOR_RGB2Lab)[..., 0] for shot in shots)
        darkest, brightest = np.median([np.percentile(each, (1, 99)) for each in lightness], axis=0)
        print(f"{preset}: darkest 1% L {darkest:.1f}, brightest 1% L {brightest:.1f}")


def sky_grain(shot: Shot) -> None:
    """The median, over the sky, of the local deviation of what is finer than 1.5 px."""
    sky = cv2.resize(shot.classes(still_number(shot)).sky, shot.size) > 0.99
    sky = cv2.erode(sky.astype(np.uint8), np.ones((15, 15))) > 0

    def grain(preset: str) -> float:
        grey = 255 * cv2.cvtColor(still_at(shot, preset, particles=0.0), cv2.COLOR_RGB2GRAY)
        return float(
            np.median(np.sqrt(cv2.blur((grey - cv2.GaussianBlur(grey, (0, 0), 1.5)) ** 2, (8, 8)))[sky])
        )

    if sky.mean() > 0.02:
        print(
            f"{shot.folder.name} sky grain in levels:",
            *(f"{each} {grain(each):.2f}" for each in ("clear", *THICK)),
        )


def lamps(night: Shot) -> None:
    plate = still_at(night, "clear")
    lit = plate.max(axis=2) > 0.95
    print(
        "lamps keep:",
        *(f"{each} {still_at(night, each)[lit].mean() / plate[lit].mean():.0%}" for each in THICK),
    )


def scores(shots: Path) -> None:
    from wcrafter_server.score.similarity import Embedder, compare

    embedder = Embedder("google/siglip-base-patch16-224")

    def embedded(shot: Shot, preset: str) -> np.ndarray:
        numbers = (shot.frames[len(shot.frames) * sixths // 6] for sixths in (1, 3, 5))
        frames = (next(rendered(shot, preset, range(number, number + 1))) for number in numbers)
        return embedder.pictures(as_bytes(frames))

    print("clip       preset      direction  similarity")
    found: dict[str, list[tuple[float, float]]] = {"snow": [], "rain": []}
    for clip in ("highway", "dog", "colosseum"):
        shot = open_shot(shots / clip)
        before = embedded(shot, "clear")
        for kind, rows in found.items():
            texts = embedder.texts(["a photo taken on a clear day", f"a photo taken in heavy {kind}"])
            score = compare(before, embedded(shot, f"{kind}-heavy"), texts)
            rows.append((score.direction, score.similarity))
            print(f"{clip:<10} {kind}-heavy {score.direction:10.3f} {score.similarity:11.3f}")
    for kind, rows in found.items():
        print("mean       {}-heavy {:10.3f} {:11.3f}".format(kind, *np.mean(rows, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=Path)
    shots = parser.parse_args().shots
    if shots:
        named = {name: open_shot(shots / name) for name in (*DAYLIT, "night_street")}
        flicker_as_a_car_passes(named["carpark"])
        slip(named["dog"])
        lamps(named["night_street"])
        tones([named[name] for name in DAYLIT])
        for name in DAYLIT:
            sky_grain(named[name])
        scores(shots)
    else:
        speeds()
