import hashlib
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_addon.core.baked import bake_passes
from wcrafter_addon.core.client import start_server
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_server.media import write_image

WCRAFTER = [sys.executable, "-m", "wcrafter_server"]
BOXES = [((-6, 8, 0), (-2, 14, 5)), ((2, 10, 0), (7, 16, 3))]


def filmed_shot(folder, count=6, size=(160, 90), first_frame=1, **options):
    """Writes folder/frames/street.####.png and its true shot, folder/shot."""
    cameras = [camera_at((0, 0.05 * index, 1.6), size=size) for index in range(count)]
    (folder / "frames").mkdir(parents=True)
    for number, camera in enumerate(cameras, first_frame):
        write_image(folder / "frames" / f"street.{number:04d}.png", paint(camera, trace_depth(camera, BOXES)))
    return make_shot(
        folder / "shot", cameras, BOXES, footage=folder / "frames", first_frame=first_frame, **options
    )


def baked(shot, folder, frames=None, preset="snow-moderate", seed=0):
    bake_passes(simulate_passes(shot, load_preset(preset).timeline(shot.frames, seed), frames), folder)
    return str(folder)


def wcrafter(*arguments):
    """Runs the command in this process, and returns its exit code. capsys has what it printed."""
    from wcrafter_server.cli import main

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        return ending.code
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)


def digests(folder, pattern="**/*.png"):
    return {
        file.relative_to(folder).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.glob(pattern)
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    }


def until(condition, what="it", timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Stalled:
    """Swaps a file for a pipe, so that work stops when it opens that file, for as long as a test needs."""

    def __init__(self, file):
        self.file, self.writer = file, None

    def __enter__(self):
        self.aside = self.file.rename(self.file.with_name(f".{self.file.name}"))
        os.mkfifo(self.file)
        return self

    def wait_until_reached(self):
        def opened():
            with suppress(OSError):
                return os.open(self.file, os.O_WRONLY | os.O_NONBLOCK)

        self.writer = until(opened, f"a reader of {self.file}")

    def put_back(self):
        """Whoever has the pipe open stays stuck on it."""
        if self.aside.exists():
            self.aside.replace(self.file)

    def __exit__(self, *_):
        self.put_back()
        if self.writer:
            os.close(self.writer)


class Server:
    """A real `wcrafter serve` for the present $WCRAFTER_HOME."""

    def __enter__(self):
        self.start()
        return self

    def start(self):
        self.started = start_server(WCRAFTER)
        self.client = self.started.wait_until_ready()

    def kill(self):
        """As a power cut would, but for its workers, which are returned."""
        workers = psutil.Process(self.client.pid).children()
        self.started.process.kill()
        self.started.process.wait()
        return workers

    def run(self, request):
        return self.client.wait(self.client.submit(request).id)

    def __exit__(self, *_):
        self.started.stop()


def in_namespace(flags, script, *arguments, **options):
    """Runs a shell script with its own network or mounts, as its own root."""
    command = ["unshare", "--map-root-user", *flags, "sh", "-ec", script, "sh", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def has_namespaces():
    with suppress(OSError):
        return in_namespace(["--net", "--mount"], "ip link set lo up").returncode == 0
    return False
