"""Kills, a full disk and long runs on real footage: `python -m benchmarks.faults`. It takes some minutes.

Each fault is followed by the same request again, whose frames must equal those of an undisturbed run.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.server.helpers import WCRAFTER, Server, baked, digests, in_namespace, until
from wcrafter_addon.core.client import Client
from wcrafter_addon.core.protocol import JobRequest, RenderRequest, SolveRequest
from wcrafter_addon.core.shot import open_shot
from wcrafter_server.media import open_footage, open_output

FRAMES = range(1, 11)
SUBMIT_AND_WAIT = """
import sys
from wcrafter_addon.core import client, protocol
server = client.Client.find()
job = server.submit(protocol.JOB_KINDS[sys.argv[1]](*sys.argv[2:]))
print(job.id, flush=True)
server.wait(job.id)
"""


def excerpt(clip: Path, frames: range, output: Path) -> Path:
    footage = open_footage(clip)
    with open_output(output, footage, frames) as movie:
        for frame in footage.read(frames):
            movie.write(*frame)
    return output


def result_in(folder: Path) -> dict[str, str]:
    """The frames of a take, or the depth of a shot."""
    return digests(folder) or digests(folder, "geometry/*")


def is_absent_or_whole(folder: Path, right: dict[str, str]) -> bool:
    vouched = any(folder.glob("[!.]*.json"))
    return not vouched or result_in(folder) == right


def stages_of(server: Server, request: JobRequest) -> list[str]:
    stages = ["Starting"]
    status = server.client.wait(server.client.submit(request).id, lambda stage, _: stages.append(stage))
    assert status.state == "done", status.error
    return [stage for stage in dict.fromkeys(stages) if stage != "Waiting"]


def kill_during(server: Server, victim: str, stage: str, kind: str, request: JobRequest) -> bool:
    """Kills the victim at that stage and sees the request through. False if the stage had passed."""
    paths = list(vars(request).values())[:2]
    command = [sys.executable, "-c", SUBMIT_AND_WAIT, kind, *paths]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as client:
        job = client.stdout.readline().strip()
        until(lambda: (now := server.client.status(job)).ended or now.stage == stage, stage)
        hit = not server.client.status(job).ended
        if victim == "server":
            server.kill()
            server.start()
        elif victim == "worker":
            os.kill(until(lambda: server.client.health()["workers"]["main"]["pid"]), signal.SIGKILL)
            server.client.wait(job)
        client.kill()
    if victim != "server" and server.client.status(job).state != "done":
        server.run(request)
    server.client.wait(job)
    return hit


def kill_jobs(server: Server, kind: str, request_for: Callable[[Path], JobRequest], work: Path) -> bool:
    stages = stages_of(server, request_for(work / kind))
    right, passed = result_in(work / kind), True
    for victim in ("server", "worker", "client"):
        hits = same = 0
        for stage in stages:
            folder = work / f"{kind} {victim} {stage}" / "result"
            hits += kill_during(server, victim, stage, kind, request_for(folder))
            same += result_in(folder) == right and not list(folder.parent.rglob(".*"))
        print(f"{kind} job, {victim} killed at {hits} of {len(stages)} stages: {same} the same and tidy")
        passed &= same == len(stages)
    return passed


def kill_commands(clip: Path, work: Path, moments: int = 8) -> bool:
    def render(name: str) -> subprocess.Popen[bytes]:
        command = [*WCRAFTER, "render", clip, "-o", work / name / "f.####.png", "--preset", "snow-heavy"]
        environment = os.environ | {"WCRAFTER_HOME": str(work / f"{name} home")}
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    began = time.monotonic()
    render("command").wait()
    seconds, right, same = time.monotonic() - began, result_in(work / "command"), 0
    for moment in range(1, moments + 1):
        name = f"command {moment}"
        process = render(name)
        time.sleep(seconds * moment / (moments + 0.5))
        process.kill()
        process.wait()
        honest = is_absent_or_whole(work / name, right)
        render(name).wait()
        same += honest and result_in(work / name) == right and not list((work / name).glob(".*"))
    print(f"wcrafter render killed at {moments} moments from solve to finish: {same} the same and tidy")
    return same == moments


def fill_disk(clip: Path, work: Path) -> bool:
    """The cache and the take share a disk, whose sizes run out at different stages."""
    script = """
        disk=$1; size=$2; copy=$3; shift 3
        mount -t tmpfs -o size=$size tmpfs "$disk"
        export WCRAFTER_HOME="$disk/home"
        "$@" >/dev/null || ls "$disk/take"
        mount -o remount,size=200m "$disk"
        "$@" >/dev/null 2>&1; cp -a "$disk/take" "$copy"
    """
    (work / "disk").mkdir()
    command = [*WCRAFTER, "render", clip, "-o", work / "disk/take/f.####.png", "--preset", "snow-heavy"]
    shot, take = (sum(f.stat().st_size for f in (work / n).rglob("*")) for n in ("command home", "command"))
    sizes, same = [4096, shot // 2, shot + take // 4, shot + take - 20_000], 0
    for size in sizes:
        ran = in_namespace(["--mount"], script, work / "disk", size, work / f"full {size}", *command)
        told = ran.stderr.splitlines()[-1].startswith("Error: The disk is full") and not ran.stdout
        same += told and result_in(work / f"full {size}") == result_in(work / "command")
    print(f"disk full at {len(sizes)} sizes: {same} said so, left nothing and were the same on a rerun")
    return same == len(sizes)


def long_run(server: Server, work: Path, jobs: int = 200, clients: int = 20) -> bool:
    shot = open_shot(work / "solve")
    stills = [baked(shot, work / f"still {n}", range(n, n + 1), seed=n) for n in FRAMES]

    def megabytes() -> tuple[int, int, int]:
        health, process = server.client.health(), psutil.Process(server.client.pid)
        return (
            round(process.memory_info().rss / 1e6),
            health["workers"]["main"]["memory_mb"],
            process.num_fds(),
        )

    def still(number: int, client: Client) -> bool:
        request = RenderRequest(stills[number % len(stills)], str(work / f"stills/{number}.png"))
        return client.wait(client.submit(request).id).state == "done"

    done, memory = 0, {}
    for number in range(1, jobs + 1):
        done += still(number, server.client)
        if number in (20, jobs // 2, jobs):
            memory[number] = megabytes()
            print("after {} jobs: server {} MB, worker {} MB, {} open files".format(number, *memory[number]))
    with ThreadPoolExecutor(clients) as pool:
        at_once = sum(pool.map(lambda number: still(number, Client.find()), range(1000, 1000 + 3 * clients)))
    print(
        f"{done} of {jobs} jobs done in a row, and {at_once} of {3 * clients} from {clients} clients at once"
    )
    flat = all(late <= 1.05 * early + 2 for early, late in zip(memory[20], memory[jobs], strict=True))
    return flat and (done, at_once) == (jobs, 3 * clients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    source = parser.parse_args().shared / "footage/clips/skatepark.mp4"
    work = Path(tempfile.mkdtemp())
    os.environ["WCRAFTER_HOME"] = str(work / "home")
    try:
        clip = excerpt(source, FRAMES, work / "clip.mp4")
        with Server() as server:
            passed = [kill_jobs(server, "solve", lambda folder: SolveRequest(str(clip), str(folder)), work)]
            passes = baked(open_shot(work / "solve"), work / "passes")
            passed += [
                kill_jobs(server, "render", lambda to: RenderRequest(passes, str(to / "f.####.png")), work)
            ]
        with Server() as server:
            passed += [long_run(server, work)]
        passed += [kill_commands(clip, work), fill_disk(clip, work)]
    finally:
        shutil.rmtree(work)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
