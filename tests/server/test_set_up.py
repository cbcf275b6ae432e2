"""Set Up Server, with the real installer."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import require
from tests.diffusion.mock_server import serving
from tests.server.mock_hub import empty_cache, mock_hub
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.client import server_setup, start_server
from wcrafter_addon.core.client.server_setup import fetch_weights, install_server, run_step, server_command

WHEEL = "torch-2.13.0-py3-none-any.whl"


def test_it_installs_a_server_that_recognises_and_a_failure_keeps_that_one(
    home, street, tmp_path, monkeypatch
):
    wheels = os.environ.get("UV_FIND_LINKS") or os.environ.get("PIP_FIND_LINKS")
    require(wheels, "a folder with torch's CPU wheel, in $UV_FIND_LINKS or $PIP_FIND_LINKS")
    monkeypatch.setenv("UV_FIND_LINKS", wheels)
    install_server((), unreported, lambda: None)
    command = server_command()
    assert Path(command[0]).is_relative_to(home)
    assert "+cpu" in server_setup.setup_log().read_text()

    stages = []
    with monkeypatch.context() as patch, mock_hub() as (url, _):
        empty_cache(patch, tmp_path, url)
        fetch_weights((), lambda stage, done: stages.append((stage.partition(" (")[0], done)))
    assert ("Downloading the recognition weights", 1) in stages

    def cancel_at_the_second_step(stage, done):
        if done:
            raise Cancelled

    started = start_server(command)
    try:
        client = started.wait_until_ready()
        with pytest.raises(Cancelled):
            install_server((), cancel_at_the_second_step, client.stop)
        assert (server_command(), client.jobs()) == (command, [])
    finally:
        started.stop()
    assert [folder.name for folder in home.glob("environment*")] == ["environment"]
    monkeypatch.delenv("WCRAFTER_RECOGNITION")
    subprocess.run([*command, "solve", street.footage, "--frames", "1", "-o", tmp_path / "shot"], check=True)
    assert (tmp_path / "shot/classes/0001.npz").is_file()


def test_a_failure_says_why_and_only_a_ready_server_replaces_the_last(home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    stopped = []

    def set_up(code):
        def steps(folder, extras):
            make = [sys.executable, "-m", "venv", "--without-pip", str(folder)]
            return [("Making", [make]), ("Installing", [[sys.executable, "-c", code]])]

        monkeypatch.setattr(server_setup, "install_steps", steps)
        install_server((), unreported, lambda: stopped.append(server_command()))
        return server_command()

    with pytest.raises(WCrafterError, match="Installing failed: No space left"):
        set_up("raise SystemExit('No space left')")
    assert server_command() is None
    first = set_up("pass")
    with pytest.raises(WCrafterError, match="Installing failed: error: No wheel"):
        set_up("raise SystemExit('error: No wheel\\nhint: Try another')")
    assert server_command() == first
    second = set_up("pass")
    assert stopped == [None, first]
    assert list(home.glob("environment*")) == [Path(second[0]).parents[1]] != [Path(first[0]).parents[1]]


def empty_torch_wheel():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr(
            "torch-2.13.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.13.0\n"
        )
        wheel.writestr("torch-2.13.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("torch-2.13.0.dist-info/RECORD", "")
    return content.getvalue()


def test_torch_comes_from_the_configured_index_when_its_own_is_out_of_reach(home, tmp_path, monkeypatch):
    """The mock is the index, and also a proxy that lets nothing through."""
    folder = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))

    def answer(request):
        page = f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), {"Content-Type": "text/html"}
        return (200, empty_torch_wheel()) if request.path.endswith(".whl") else (200, *page)

    with serving(answer) as (url, _):
        settings = {
            "HTTPS_PROXY": url,
            "UV_DEFAULT_INDEX": f"{url}/simple",
            "UV_HTTP_RETRIES": "0",
            "UV_NO_CACHE": "1",
        }
        for name, value in (settings | {"PATH": ""}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("UV_FIND_LINKS", raising=False)
        name = "Installing torch"
        run_step((name, dict(server_setup.install_steps(folder, ()))[name]), lambda: None)
    log = server_setup.setup_log().read_text()
    assert log.index("/whl/cpu/torch") < log.index("+ torch==2.13.0")
