"""Every test clip, solved and snowed on, against its labels: `python -m benchmarks.clips DIR [CLIP]...`.

The shots are kept in DIR, and one that is there is not solved again.
"""

import argparse
from pathlib import Path

from tests.recognise.clips import CLIPS, SET_ASIDE, faults, horizon_error, labelled_frames
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import is_shot, open_shot
from wcrafter_server.solve import solve_shot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("clips", nargs="*", default=CLIPS)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    for clip in arguments.clips:
        folder, footage = arguments.folder / clip, arguments.shared / f"footage/clips/{clip}.mp4"
        if not is_shot(folder):
            solve_shot(SolveRequest(str(footage), str(folder), solver="classical"))
        shot = open_shot(folder)
        findings, codes = (
            shot.report.findings,
            [each.code for each in shot.report.notices if each.code != "plain"],
        )
        told = [findings["motion"], f"{findings['camera_height_m']} m up", *codes]
        if error := horizon_error(clip, shot):
            told.append("horizon off by {:.1%} and {:.1f} degrees".format(*error))
        print(f"{clip}{' (set aside)' * (clip in SET_ASIDE)}:", ", ".join(told))
        for frame in labelled_frames(clip):
            for fault in faults(clip, shot, frame):
                print("   ", fault, flush=True)


if __name__ == "__main__":
    main()
