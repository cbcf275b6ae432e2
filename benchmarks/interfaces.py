"""Each feature through the command line, HTTP and Blender: `python -m benchmarks.interfaces`.

Cells are wall seconds and the peak resident megabytes of all the processes at work. The command line and
Blender start cold, and Blender starts its own server; HTTP calls a warm one. Blender is $BLENDER, or on PATH.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import av
import psutil

from tests.blender.window import clean_environment, install_zip
from tests.server.helpers import WCRAFTER, Server, baked
from wcrafter_addon.core.protocol import JobRequest, RenderRequest, SolveRequest
from wcrafter_addon.core.shot import open_shot

INPUTS = {"skatepark.mp4": (640, 360), "rollercoaster.mp4": (1920, 1080)}
WEATHER = ("--preset", "snow-heavy")

Work = dict[str, Callable[[], object]]


def measured(work: Callable[[], object]) -> str:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.is_set():
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in psutil.Process().children(True)))
            ended.wait(0.05)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        seconds = timed(work)
    finally:
        ended.set()
        watcher.join()
    return f"{seconds:.2f} s {peak / 1e6:5.0f} MB"


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command(*words: object) -> Callable[[], object]:
    def run() -> None:
        ran = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
        if ran.returncode:
            sys.exit(f"{words} failed:\n{ran.stdout}{ran.stderr}")

    return run


def transcode(source: Path, target: Path, size: tuple[int, int], frames: int) -> None:
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream("h264", 24, {"crf": "16"}, width=size[0], height=size[1])
        for number, frame in zip(range(frames), reader.decode(video=0), strict=False):
            picture = av.VideoFrame.from_ndarray(
                frame.to_ndarray(width=size[0], height=size[1], format="rgb24")
            )
            picture.pts = number
            writer.mux(stream.encode(picture))
        writer.mux(stream.encode())


def on_the_command_line(clip: Path, work: Path) -> Work:
    def wcrafter(*words: object) -> Callable[[], object]:
        return command(*WCRAFTER, *words)

    shot, take, jobs = work / "shot", work / "cli.mp4", work / "jobs.toml"
    jobs.write_text("output = 'batch'\npresets = 'snow-heavy'\n[[shots]]\nfootage = 'shot'\n")
    return {
        "solve": wcrafter("solve", clip, "-o", shot),
        "render": wcrafter("render", shot, "-o", take, *WEATHER),
        "one still": wcrafter("render", shot, "-o", work / "cli.png", "--frames", 3, *WEATHER),
        "passes": wcrafter("passes", shot, "-o", work / "cli passes", *WEATHER),
        "export": wcrafter("export", shot, "-o", work / "shot.npz"),
        "import": wcrafter(
            "import", work / "shot.npz", "-o", work / "imported", "--metric", "--footage", clip
        ),
        "score, no models": wcrafter("score", clip, take, "--clip", "none", "--vlm", "none"),
        "batch of one take": wcrafter("batch", jobs),
        "the batch again": wcrafter("batch", jobs),
    }


def over_http(server: Server, clip: Path, work: Path) -> Work:
    """A render's time includes the baking of its passes, which is the client's part."""

    def job(request: JobRequest) -> None:
        if error := server.run(request).error:
            sys.exit(error)

    def render(name: str, frames: range | None) -> None:
        passes = baked(open_shot(work / "shot"), work / f"{name} passes", frames, WEATHER[1])
        job(RenderRequest(passes, str(work / name), "physical"))

    render("warm.png", range(1, 2))
    render("warm.mp4", range(1, 3))
    return {
        "solve": lambda: job(SolveRequest(str(clip), str(work / "http shot"))),
        "render": lambda: render("http.mp4", None),
        "one still": lambda: render("http.png", range(3, 4)),
        "the still again": lambda: render("again.png", range(3, 4)),
    }


def in_blender(blender: str, clip: Path, work: Path) -> Work:
    blend = work / "scene.blend"
    opened = (blender, "-b", blend, "-c", "wcrafter")
    return {
        "solve": command(blender, "-b", "-c", "wcrafter", "solve", clip, "-o", work / "own", "--save", blend),
        "render": command(*opened, "render", "-o", work / "blender.mp4", "--engine", "physical", *WEATHER),
        "one still": command(*opened, "render", "-o", work / "blender.png", "--frames", 3, *WEATHER),
        "passes": command(*opened, "passes", "-o", work / "blender passes", *WEATHER),
    }


def report(source: Path, size: tuple[int, int], frames: int, blender: str | None, work: Path) -> None:
    work.mkdir()
    clip, cells = work / "clip.mp4", defaultdict(dict)
    baseline = timed(lambda: transcode(source, clip, size, frames))

    def measure(interface: str, features: Work) -> None:
        for feature, run in features.items():
            cells[feature][interface] = measured(run)

    measure("command line", on_the_command_line(clip, work))
    with Server() as server:
        measure("HTTP", over_http(server, clip, work))
    if blender:
        measure("Blender", in_blender(blender, clip, work))
    print(f"\n{size[0]}x{size[1]}, {frames} frames. Baseline: PyAV transcodes them in {baseline:.2f} s.")
    interfaces = list(cells["solve"])
    print(f"{'':<18}", *(f"{name:>18}" for name in interfaces))
    for feature, row in cells.items():
        print(f"{feature:<18}", *(f"{row.get(name, ''):>18}" for name in interfaces), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--frames", type=int, default=10, help="of each input, up to 70")
    options = parser.parse_args()
    blender = os.environ.get("BLENDER") or shutil.which("blender")
    starts = {
        "wcrafter --help": command(*WCRAFTER, "--help"),
        "bare Python": command(sys.executable, "-c", ""),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= clean_environment(Path(folder))
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        if blender:
            install_zip(blender, Path(folder), os.environ)
            starts["Blender's own start"] = command(blender, "-b", "--python-expr", "pass")
        for name, start in starts.items():
            print(f"{name}: {statistics.median(timed(start) for _ in range(3)):.2f} s")
        for name, size in INPUTS.items():
            report(options.shared / "footage/clips" / name, size, options.frames, blender, Path(folder, name))


if __name__ == "__main__":
    main()
