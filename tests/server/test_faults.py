"""Killed processes and a full disk: a rerun gives the same take, and no part of one passes as whole."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.conftest import require
from tests.server.helpers import (
    WCRAFTER,
    Server,
    Stalled,
    baked,
    digests,
    has_namespaces,
    in_namespace,
    until,
    wcrafter,
)
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.client import Client, ServerUnreachable, start_server
from wcrafter_addon.core.protocol import RenderRequest, SolveRequest
from wcrafter_addon.core.take_folders import begin_take, finish_takes, read_take, take_folders
from wcrafter_server.service.holders import is_alive
from wcrafter_server.service.serving import USUAL_PORT

TAKE = [*(f"f.{number:04d}.png" for number in range(1, 7)), "f.0001-0006.png.json"]
SNOW = ["--preset", "snow-moderate"]


@pytest.fixture(scope="module")
def right(street, tmp_path_factory):
    folder = tmp_path_factory.mktemp("right")
    assert wcrafter("render", street.folder, "-o", folder / "f.####.png", *SNOW) == 0
    return digests(folder)


@pytest.fixture
def job(street, tmp_path):
    return RenderRequest(baked(street, tmp_path / "passes"), str(tmp_path / "take/f.####.png"))


def assert_whole(folder, right):
    assert digests(folder) == right
    assert sorted(file.name for file in folder.iterdir()) == sorted(TAKE)


def test_jobs_survive_a_killed_server(own_server, job, right, tmp_path):
    with Stalled(tmp_path / "passes/0004.npz") as stall:
        running = own_server.client.submit(job)
        queued = own_server.client.submit(RenderRequest(job.passes, str(tmp_path / "next/f.####.png")))
        stall.wait_until_reached()
        workers = own_server.kill()
        with pytest.raises(ServerUnreachable):
            own_server.client.status(running.id)
        assert Client.find() is None
        assert not digests(tmp_path / "take", "*")
        stall.put_back()
        own_server.start()
        assert [own_server.client.wait(each.id).state for each in (running, queued)] == ["done", "done"]
        assert not any(map(is_alive, workers))
    assert_whole(tmp_path / "take", right)
    assert_whole(tmp_path / "next", right)


def test_a_server_that_dies_as_a_job_ends_does_not_fail_it(own_server, street, job, home, tmp_path):
    solve = SolveRequest(str(street.footage / "street.0001.png"), str(tmp_path / "shot"))
    done = [own_server.run(job), own_server.run(solve)]
    own_server.kill()
    for file in home.glob("jobs/*.json"):
        record = json.loads(file.read_text())
        record["status"] |= {"state": "running", "result": {}}
        file.write_text(json.dumps(record))
    own_server.start()
    again = [own_server.client.wait(status.id) for status in done]
    assert [(status.state, status.result) for status in again] == [("done", status.result) for status in done]


def test_a_killed_worker_fails_only_its_own_job(own_server, job, right, tmp_path):
    client = own_server.client
    with Stalled(tmp_path / "passes/0004.npz") as stall:
        doomed, behind = client.submit(job), client.submit(job)
        stall.wait_until_reached()
        stall.put_back()
        os.kill(client.health()["workers"]["main"]["pid"], signal.SIGKILL)
        assert client.wait(doomed.id).error == "The worker was killed, perhaps for lack of memory."
    assert client.wait(behind.id).state == "done"
    assert_whole(tmp_path / "take", right)


def test_a_killed_client_can_simply_be_run_again(own_server, job, right, tmp_path):
    script = (
        "import sys; from wcrafter_addon.core import client, protocol\n"
        "print(client.Client.find().submit(protocol.RenderRequest(*sys.argv[1:])).id, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with Stalled(tmp_path / "passes/0004.npz") as stall:
        with subprocess.Popen([sys.executable, "-c", script, job.passes, job.output], **pipes) as first:
            orphan = first.stdout.readline().strip()
            stall.wait_until_reached()
            first.kill()
        stall.put_back()
        again = own_server.client.submit(job)
    assert own_server.client.wait(again.id).state == "done"
    assert own_server.client.status(orphan).state == "cancelled"
    assert_whole(tmp_path / "take", right)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_command_can_simply_be_run_again(street, right, tmp_path, ending):
    shutil.copytree(street.folder.parent, tmp_path / "copy")
    render = ["render", str(tmp_path / "copy/shot"), "-o", str(tmp_path / "take/f.####.png"), *SNOW]
    with Stalled(tmp_path / "copy/shot/geometry/0004.npz") as stall:
        command = subprocess.Popen(
            [*WCRAFTER, *render],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )
        stall.wait_until_reached()
        command.send_signal(ending)
    assert "Traceback" not in command.communicate()[1]
    assert command.returncode in (-ending, 128 + ending)
    assert not digests(tmp_path / "take", "*")
    assert ending == signal.SIGKILL or not list((tmp_path / "take").iterdir())
    assert wcrafter(*render) == 0
    assert_whole(tmp_path / "take", right)


def test_a_take_that_was_cut_short_as_it_arrived_is_made_again(street, right, tmp_path, monkeypatch):
    render, replace = ["render", street.folder, "-o", tmp_path / "f.####.png", *SNOW], Path.replace

    def cut_short(source, target):
        if target == tmp_path / "f.0004.png" or (tmp_path / "f.0004.png").exists():
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", cut_short)
        assert wcrafter(*render) == 130
    assert not (tmp_path / TAKE[-1]).exists()
    assert wcrafter(*render) == 0
    assert_whole(tmp_path, right)


@pytest.mark.parametrize("output", ["f.####.png", "f.mov"])
def test_a_full_disk_leaves_nothing_and_a_rerun_finishes(street, right, tmp_path, output):
    require(has_namespaces(), "Linux namespaces, for a small disk")
    script = """
        disk=$1; copy=$2; shift 2
        mount -t tmpfs -o size=32k tmpfs "$disk"
        "$@" || echo "exit $?, left: $(ls -A "$disk")"
        mount -o remount,size=8m "$disk"
        "$@" >/dev/null 2>&1; cp -a "$disk" "$copy"
    """
    disk = tmp_path / "disk"
    disk.mkdir()
    render = [*WCRAFTER, "render", street.folder, "-o", disk / output, *SNOW]
    ran = in_namespace(["--mount"], script, disk, tmp_path / "copy", *render)
    assert (ran.returncode, ran.stdout) == (0, "exit 1, left: \n"), ran.stderr
    assert ran.stderr.splitlines()[-1].startswith("Error: The disk is full")
    if output.endswith(".png"):
        assert_whole(tmp_path / "copy", right)
    else:
        assert set(digests(tmp_path / "copy", "*")) == {"f.mov", "f.mov.json"}


def test_a_server_lives_as_long_as_any_of_its_holders(home):
    script = (
        "import sys; from wcrafter_addon.core.client import start_server\n"
        "start_server(sys.argv[1:]).wait_until_ready(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        with suppress(OSError):  # if it is busy already, so much the better
            stack.enter_context(socket.create_server(("127.0.0.1", USUAL_PORT)))
        first = stack.enter_context(subprocess.Popen([sys.executable, "-c", script, *WCRAFTER], **pipes))
        stack.callback(first.kill)
        first.stdout.readline()
        second = start_server(WCRAFTER)
        assert second.process.wait() == 1
        client = second.wait_until_ready()  # it lost the race, and so shares the first one's
        server = psutil.Process(client.pid)
        assert server.ppid() == first.pid
        assert not client.release()
        everyone = [server, *server.children()]
    until(lambda: not any(map(is_alive, everyone)), "the server's end")
    assert not (home / "server.json").exists()


def test_stopping_a_server_keeps_its_running_job_for_the_next(home, job, right, tmp_path):
    with Stalled(tmp_path / "passes/0004.npz") as stall, Server() as first:
        submitted = first.client.submit(job)
        stall.wait_until_reached()
        stall.put_back()
        everyone = [psutil.Process(first.client.pid), *psutil.Process(first.client.pid).children()]
    assert not any(map(is_alive, everyone))
    with Server() as second:
        assert second.client.wait(submitted.id).state == "done"
    assert_whole(tmp_path / "take", right)


def test_a_crashed_blenders_job_waits_for_new_work_and_still_becomes_a_take(
    own_server, street, right, tmp_path
):
    folder = tmp_path / "takes/take_001"
    passes = baked(street, folder / "passes")
    begin_take(folder, "take_001.####.png", {"scene": "Scene"})
    script = (
        "import sys; from wcrafter_addon.core import client, protocol\n"
        "print(client.Client.find().submit(protocol.RenderRequest(*sys.argv[1:])).id)"
    )
    with Stalled(folder / "passes/0004.npz") as stall:
        crashed = [sys.executable, "-c", script, passes, folder / "take_001.####.png"]
        leftover = subprocess.check_output(crashed, text=True).strip()
        stall.wait_until_reached()
        own_server.kill()
        own_server.start()
        until(lambda: own_server.client.status(leftover).stage == "Rendering", "the job to be taken up")
        new = own_server.client.submit(
            RenderRequest(baked(street, tmp_path / "passes"), str(tmp_path / "new.mp4"))
        )
        assert own_server.client.wait(new.id).state == "done"
        finish_takes(folder.parent)
        assert not take_folders(folder.parent)
        stall.put_back()
        own_server.kill()  # its worker may be stuck on the pipe again
    own_server.start()
    assert own_server.client.wait(leftover).state == "done"
    finish_takes(folder.parent)
    assert take_folders(folder.parent) == [folder]
    assert read_take(folder).settings == {"scene": "Scene"}
    assert sorted(digests(folder).values()) == sorted(right.values())


def test_a_server_run_by_hand_unloads_when_idle_and_stops_when_told(home, job, capsys):
    with subprocess.Popen([*WCRAFTER, "serve", "--port", "0", "--keep-models", "0"]) as server:
        try:
            client = until(Client.find, "the server")
            done = client.wait(client.submit(job).id)
            assert not client.release()
            until(lambda: client.health()["workers"]["main"]["pid"] is None, "the idle worker's end")
            assert wcrafter("jobs") == 0
            assert capsys.readouterr().out.split() == [done.id, "done"]
            assert wcrafter("serve", "--stop") == 0
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert wcrafter("jobs") == 1


def test_a_hung_server_times_out(own_server):
    server = psutil.Process(own_server.client.pid)
    server.suspend()
    try:
        assert Client.find(timeout_s=0.05) is None
    finally:
        server.resume()


def test_a_server_that_cannot_start_says_why(home):
    with pytest.raises(WCrafterError, match="cannot be run"):
        start_server([str(home / "no such program")])
    with pytest.raises(WCrafterError, match="No module named not_wcrafter"):
        start_server([sys.executable, "-m", "not_wcrafter"]).wait_until_ready()
