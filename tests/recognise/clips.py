"""Model-labelled boxes and horizons on the test clips, and what snow must do in each kind of box."""

import csv
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot.gravity import horizon_rows
from wcrafter_server.engines.base import Rendering
from wcrafter_server.engines.physical import PhysicalEngine
from wcrafter_server.media import open_footage

SET_ASIDE = ("autumn_path", "bear", "field", "jogger", "phone_night_dog")  # nothing is tuned on these
BOXES, HORIZONS = (
    list(csv.DictReader(Path(__file__).with_name(f"clip_{name}.csv").read_text("utf-8").splitlines()))
    for name in ("boxes", "horizons")
)
CLIPS = sorted({box["clip"] for box in BOXES})
# For each kind of box: the range of mean snow cover in it, and of sky.
ALLOWED = {
    "sky": ((0, 0.05), (0.9, 1)),
    "ground": ((0.6, 1), (0, 0.02)),
    "water": ((0, 0.05), (0, 0.05)),
    "wall": ((0, 0.1), (0, 0.05)),
    "face": ((0, 0.02), (0, 0.02)),
    "body": ((0, 0.1), (0, 0.02)),
    "solid": ((0, 1), (0, 0.1)),
}


def labelled_frames(clip):
    """The first, the middle and the last."""
    return sorted({int(box["frame"]) for box in BOXES if box["clip"] == clip})


def faults(clip, shot, frame):
    """Each box that heavy snow gets wrong, in words."""
    passes = simulate_passes(shot, load_preset("snow-heavy").timeline(shot.frames), range(frame, frame + 1))
    footage = open_footage(shot.footage)
    (rendered,) = PhysicalEngine().render(
        Rendering(footage, passes, DiffusionOptions(), True, Path(), Path(), unreported)
    )
    found = []
    for box in (box for box in BOXES if (box["clip"], int(box["frame"])) == (clip, frame)):
        left, top, right, bottom = (int(box[side]) for side in ("left", "top", "right", "bottom"))
        for name, (least, most) in zip(("snow", "sky"), ALLOWED[box["kind"]], strict=True):
            share = float(rendered.layers[f"matte_{name}"][top:bottom, left:right].mean())
            if not least <= round(share, 3) <= most:
                found.append(f"frame {frame}: {box['kind']} at {left},{top} is {share:.0%} {name}")
    return found


def horizon_gap(camera, rows):
    """In shares of the height at the picture's middle, and degrees of roll. `rows` are at its two edges."""
    left, right = np.subtract(horizon_rows(camera), rows)
    return abs(left + right) / 2 / camera.size[1], abs(np.degrees(np.arctan((right - left) / camera.size[0])))


def is_close(share, degrees):
    return share < 0.05 and degrees < 2


def horizon_error(clip, shot):
    """None if it has no label."""
    for row in (row for row in HORIZONS if row["clip"] == clip):
        return horizon_gap(shot.camera(1), (float(row["left_y"]), float(row["right_y"])))
    return None
