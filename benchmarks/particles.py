"""Speed of the particle field and its passes: `python -m benchmarks.particles`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.field import paper
from tests.field.signal import AUTHORS, SIZE, measure_signal
from tests.synthetic import camera_at, make_shot
from wcrafter_addon.core.field.noise import lattice_gradients
from wcrafter_addon.core.field.simulation import ParticleField
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import Shot

AUTHORS_MS = 820  # their step and drawing of 9,000 particles, measured once on the same kind of machine


def milliseconds(work: Callable[[int], object], frames: range) -> float:
    """The median over `frames`, after one call that pays for the replay."""
    work(frames[0] - 1)
    times = []
    for frame in frames:
        start = time.perf_counter()
        work(frame)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def literal_step_ms(particles: int) -> float:
    """The baseline: the paper's step a particle at a time, timed on 100 and scaled."""
    gradients, points = lattice_gradients(0)[0], np.random.default_rng(0).uniform(0, 4, (100, 3))
    return particles / 100 * milliseconds(lambda _: [paper.curl(gradients, x) for x in points], range(3))


def frame_speeds(shot: Shot, folder: Path) -> None:
    print(f"literal per-particle step, 9,000 particles: {literal_step_ms(9000):.0f} ms a frame")
    for preset in ("rain-heavy", "snow-heavy"):
        timeline = load_preset(preset).timeline(shot.frames)
        passes = simulate_passes(shot, timeline)
        ms = milliseconds(lambda frame, passes=passes: passes.control(frame, SIZE), range(2, 60))
        print(
            f"{preset}: step and control pass {ms:.1f} ms a frame ({AUTHORS_MS / ms:.0f} times the authors'),"
            f" {len(ParticleField(shot, timeline).state(1))} particles, {len(passes.particles(1))} in view"
        )
        command = [
            "passes",
            str(shot.folder),
            "-o",
            str(folder / preset),
            "--size",
            "896x504",
            "--preset",
            preset,
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "wcrafter_server", *command], check=True, capture_output=True)
        ms = 1000 * (time.perf_counter() - start) / len(shot.frames)
        print(f"{preset}: wcrafter passes, start-up and files included, {ms:.1f} ms a frame")


def scaling(shot: Shot) -> None:
    preset = load_preset("snow-heavy")
    usual = len(ParticleField(shot, preset.timeline(shot.frames)).state(1))
    for wanted in (10_000, 100_000, 1_000_000):
        field = ParticleField(shot, preset.overridden({"density": wanted / usual}).timeline(shot.frames))
        ms, count = milliseconds(field.state, range(2, 12)), len(field.state(11))
        print(f"step of {count} particles: {ms:.1f} ms, {1e6 * ms / count:.0f} ns each")


def signal(shot: Shot) -> None:
    for kind, (shares, peak, aspect) in AUTHORS.items():
        for level, share in zip(("light", "moderate", "heavy"), shares, strict=True):
            passes = simulate_passes(shot, load_preset(f"{kind}-{level}").timeline(shot.frames))
            lifted, lift, width_px, stretch = measure_signal(passes, (1, 20, 40, 60, 80))
            print(
                f"{kind}-{level}: lifted {lifted:.1%} (authors {share:.1%}), peak {255 * lift:.0f}"
                f" ({255 * peak:.0f}), width {width_px:.1f} px (2-6), aspect {stretch:.1f} ({aspect})"
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        walk = [camera_at((0, 0.05 * index, 1.6), size=(640, 360)) for index in range(81)]
        sky = make_shot(folder / "sky", [camera_at()] * 81, ground=False)
        frame_speeds(make_shot(folder / "walk", walk, boxes=[((6, 20, 0), (12, 30, 8))]), folder)
        scaling(sky)
        signal(sky)


if __name__ == "__main__":
    main()
