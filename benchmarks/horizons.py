"""Stills against their horizons: `python -m benchmarks.horizons DIR [--set-aside]`.

The photos are ones that the recognition head was not fitted on, and their horizons are model-labelled, in
percent of the height. KITTI's are its road's, from the stereo pairs. Each is solved as it is, and reframed as
a film might be. Nothing is tuned on the half that is set aside. Shots are kept in DIR, and not solved again.
"""

import argparse
import csv
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tests.recognise.clips import horizon_gap, is_close
from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import is_shot, open_shot
from wcrafter_server.solve import solve_shot

FILM_SIZE = (640, 360)
ZOOMS, MOST_TILT_DEGREES = (1.15, 1.5), 4


def reframed(picture: Array, horizon: Array, dice: np.random.Generator) -> tuple[Array, Array]:
    """A closer, wider and tilted view, with the horizon anywhere in it. `horizon` is two pixels on it."""
    size, film = np.array(picture.shape[1::-1]), np.array(FILM_SIZE)
    zoom = (film / size).max() * dice.uniform(*ZOOMS)
    turn = cv2.getRotationMatrix2D((0, 0), dice.uniform(-MOST_TILT_DEGREES, MOST_TILT_DEGREES), zoom)[:, :2]
    reach = np.abs(np.linalg.inv(turn)) @ film / 2
    wanted = dice.uniform(0, size[0]), horizon[:, 1].mean() + dice.uniform(-0.7, 0.7) * reach[1]
    shift = film / 2 - turn @ np.clip(wanted, reach, size - reach)
    view = cv2.warpAffine(picture, np.column_stack([turn, shift]), FILM_SIZE, flags=cv2.INTER_CUBIC)
    return view, horizon @ turn.T + shift


def stills(shared: Path, set_aside: bool) -> Iterator[tuple[str, Array, Array]]:
    """Each one's name, its picture, and the rows at which its horizon crosses the left and right edges."""
    for row in csv.DictReader(Path(__file__).with_suffix(".csv").read_text("utf-8").splitlines()):
        if int(row["set_aside"]) == set_aside:
            picture, name = cv2.imread(str(shared / row["picture"])), "-".join(Path(row["picture"]).parts[1:])
            rows = np.array([float(row["left"]), float(row["right"])]) / 100 * len(picture)
            yield f"{name}-whole", picture, rows
            dice = np.random.default_rng(zlib.crc32(name.encode()))
            view, ends = reframed(picture, np.column_stack([(0, picture.shape[1]), rows]), dice)
            yield f"{name}-reframed", view, np.polyval(np.polyfit(*ends.T, 1), (0, FILM_SIZE[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[tuple[float, bool, bool]]] = {"whole": [], "reframed": []}
    for name, picture, rows in stills(arguments.shared, arguments.set_aside):
        folder, file = arguments.folder / name, arguments.folder / f"{name}.png"
        if not is_shot(folder):
            cv2.imwrite(str(file), picture)
            solve_shot(SolveRequest(str(file), str(folder), solver="classical"))
        shot = open_shot(folder)
        share, degrees = horizon_gap(shot.cameras[0], rows)
        is_hit = is_close(share, degrees)
        warns = any(each.code == "level_unsure" for each in shot.report.notices)
        results[name.rpartition("-")[2]].append((share, is_hit, warns))
        if not is_hit:
            print(f"{name}: off by {share:.1%} and {degrees:.1f} degrees{', and warns' * warns}", flush=True)
    for kind, outcomes in results.items():
        shares, hits, warned = map(np.array, zip(*outcomes, strict=True))
        print(
            f"{kind}: {hits.sum()} of {len(hits)} hit, and the median is off by {np.median(shares):.1%}.",
            f"{warned[~hits].sum()} of the misses warn, and {warned[hits].sum()} of the hits.",
        )


if __name__ == "__main__":
    main()
