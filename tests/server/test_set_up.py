"""Set Up Server, with the real installer."""

import io
import os
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pip
import pytest

from tests.conftest import ROOT, require
from tests.diffusion.mock_server import serving
from tests.server.mock_hub import empty_cache, mock_hub
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.client import server_setup, start_server
from wcrafter_addon.core.client.server_setup import fetch_weights, install_server, run_step, server_command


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


def empty_wheel(name, version):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        record = f"{name}-{version}.dist-info"
        wheel.writestr(f"{record}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")
    return content.getvalue()


@contextmanager
def mirror(monkeypatch, files):
    """The mock is the index, and also a proxy that lets nothing through. Yields its requests."""

    def answer(request):
        name = request.path.strip("/").rpartition("/")[2]
        page = "".join(f'<a href="/{file}">{file}</a>' for file in files if file.startswith(f"{name}-"))
        return (200, files[name]) if name in files else (200, page.encode(), {"Content-Type": "text/html"})

    with serving(answer) as (url, requests):
        settings = {
            "HTTPS_PROXY": url,
            "UV_DEFAULT_INDEX": f"studio={url}/simple",
            "UV_HTTP_RETRIES": "0",
            "UV_NO_CACHE": "1",
            "PIP_RETRIES": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "PATH": "",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS", "PIP_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        yield requests


@pytest.fixture
def step(home, tmp_path):
    """Runs one of the real steps, in an environment that borrows this one's pip and uv."""
    folder = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))
    next(folder.glob("lib/*/site-packages")).joinpath("pip").symlink_to(Path(pip.__file__).parent)
    return lambda name: run_step((name, dict(server_setup.install_steps(folder, ()))[name]), lambda: None)


def test_torch_comes_from_the_configured_index_when_its_own_is_out_of_reach(step, monkeypatch):
    with mirror(monkeypatch, {"torch-2.13.0-py3-none-any.whl": empty_wheel("torch", "2.13.0")}):
        step("Installing torch")
    log = server_setup.setup_log().read_text()
    assert log.index("/whl/cpu/torch") < log.index("+ torch==2.13.0")


def test_the_pinned_uv_comes_from_the_mirror_too(step, monkeypatch):
    pinned = version("uv")
    files = {f"uv-{each}-py3-none-any.whl": empty_wheel("uv", each) for each in (pinned, "99.0")}
    with mirror(monkeypatch, files):
        step("Fetching the installer")
    assert f"Successfully installed uv-{pinned}" in server_setup.setup_log().read_text()


@pytest.mark.parametrize(
    ("name", "source", "said"),
    [
        ("Fetching the installer", f"uv-{version('uv')}.tar.gz", "uv"),
        ("Installing torch", "torch-2.13.0.tar.gz", "torch==2.13.0 has no usable wheels"),
    ],
)
def test_nothing_is_built_from_source(step, monkeypatch, name, source, said):
    with (
        mirror(monkeypatch, {source: b""}) as requests,
        pytest.raises(WCrafterError, match=f"failed: .*{said}"),
    ):
        step(name)
    assert f"/{source}" not in [request.path for request in requests]


@pytest.mark.parametrize("name", ["Fetching the installer", "Installing torch"])
def test_a_mirror_that_is_down_is_the_error(step, monkeypatch, name):
    with mirror(monkeypatch, {}):
        pass
    with pytest.raises(WCrafterError, match="Connection refused"):
        step(name)


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize(
    "system", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_28"]
)
def test_all_that_set_up_installs_has_a_wheel_for_each_supported_machine(tmp_path, system, python):
    """With the steps' own commands, as dry runs for that machine."""
    steps = dict(server_setup.install_steps(tmp_path, ("diffusion", "da3")))
    elsewhere = ["--dry-run", "--target", tmp_path, "--python-platform", system, "--python-version", python]
    listed = ""
    for name in ("Installing the server", "Installing Depth Anything 3"):
        ((_, *arguments),) = steps[name]
        arguments[arguments.index("--python") + 1] = sys.executable
        resolved = subprocess.run(
            [sys.executable, "-m", "uv", *arguments, *elsewhere, "uv"],
            cwd=ROOT,
            env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
            capture_output=True,
            text=True,
        )
        assert resolved.returncode == 0, resolved.stderr
        listed += resolved.stderr
    assert all(f"+ {name}==" in listed for name in ("torch", "pycolmap", "diffusers", "depth-anything-3"))
