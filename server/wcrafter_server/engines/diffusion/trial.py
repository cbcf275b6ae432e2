"""The short shot that `wcrafter doctor` takes through every stage: a drive between houses."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot import Cloud, Geometry, Report, Shot, new_shot, open_shot
from wcrafter_addon.core.shot.camera import Camera

from ...media import open_footage, open_output, write_image
from ...media.contact_sheet import Row, contact_sheet
from ..base import Rendering
from .engine import resident_engine

_SIZE, _FRAMES, _FPS = (832, 480), 9, 16
_EYE_M, _KERB_M, _EAVES_M = 1.6, 6, 7
_STAGE = (
    "Ran {stage} in {seconds:.1f} s ({plan}); peaks of {gpu_gb:.1f} GB on the GPU, {ram_gb:.1f} GB of RAM"
)


def run(look: DiffusionOptions, scratch: Path, folder: Path, lines: list[str], progress: Progress) -> Path:
    """Returns a contact sheet. `lines` gains what ran, even if a later stage fails.

    It has a cache of its own, so that every model does run.
    """
    shot = _street(scratch)
    footage, take = open_footage(scratch / "frames", fps=_FPS), folder / "take.mp4"
    passes = simulate_passes(shot, load_preset("snow-heavy").timeline(shot.frames))
    rendering = Rendering(footage, passes, look, False, scratch, folder, progress)
    record = rendering.record
    try:
        with open_output(take, footage, shot.frames, overwrite=True) as output:
            for frame in resident_engine().render(rendering):
                output.write(frame.number, frame.pixels)
    finally:
        lines += [_STAGE.format(**each) for each in record.get("stages", []) if not each["cached"]]
        lines += [f"{name}: {record[name]}" for name in ("sampling", "prompts") if name in record]
        lines += [f"Warning: {line}" for line in rendering.warnings]
    lines.append(f"Alignment of the last frame: {record['alignment'][_FRAMES]}")
    pictures = {"anchor": folder / "anchor.png", "generated": Path(record["generated"][0]), "take": take}
    rows = [Row("footage", footage), *(Row(name, open_footage(file)) for name, file in pictures.items())]
    contact_sheet(scratch / "sheet.jpg", rows, columns=3)
    return scratch / "sheet.jpg"


def _street(folder: Path) -> Shot:
    width, height = _SIZE
    intrinsics = np.array([[720, 0, width / 2], [0, 720, height / 2], [0, 0, 1]])
    cameras = [
        Camera(
            _SIZE,
            intrinsics,
            np.array([[1, 0, 0, 0], [0, 0, -1, _EYE_M], [0, 1, 0, -0.2 * index], [0, 0, 0, 1]]),
        )
        for index in range(_FRAMES)
    ]
    right, down, _ = np.moveaxis(cameras[0].rays(), -1, 0)
    wall = _KERB_M / np.abs(right)
    depth = np.where(_EYE_M - down * wall < _EAVES_M, wall, np.inf)
    depth = np.minimum(depth, np.where(down > 0, _EYE_M / down, np.inf)).astype(np.float32)
    sky = np.isinf(depth)
    with new_shot(folder / "shot") as writer:
        for number, camera in enumerate(cameras, 1):
            points = camera.unproject(np.where(sky, 1, depth))
            write_image(
                folder / "frames" / f"{number:04d}.png",
                np.where(sky[..., None], (0.5, 0.7, 0.95), _paint(points)),
            )
            writer.write_geometry(number, Geometry(depth, np.ones_like(depth), np.zeros_like(sky)))
        near = points[depth < 60][::50]
        writer.finish(
            cameras=cameras,
            cloud=Cloud(near, 255 * _paint(near)),
            footage=folder / "frames",
            first_frame=1,
            fps=Fraction(_FPS),
            solver_to_world=np.eye(4),
            report=Report("synthetic", "import"),
        )
    return open_shot(folder / "shot")


def _paint(points: Array) -> Array:
    x, y, z = np.moveaxis(points, -1, 0)
    palette = np.array(
        [(0.62, 0.38, 0.3), (0.8, 0.74, 0.6), (0.15, 0.2, 0.26), (0.33, 0.33, 0.35), (0.9, 0.9, 0.9)]
    )
    house = np.where((y % 3 < 1.2) & (z % 3 > 1) & (z % 3 < 2.5), 2, y // 9 % 2)
    road = np.where((np.abs(x + 1.5) < 0.08) & (y % 4 < 2), 4, 3)
    return palette[np.where(z < 0.01, road, house).astype(int)]
