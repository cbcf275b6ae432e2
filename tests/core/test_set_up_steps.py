"""Set Up Server around its steps, which need no network. tests/server/test_set_up.py runs the real ones."""

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.server.helpers import until
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.client import machine, server_setup
from wcrafter_addon.core.client.server_setup import install_server, run_step, server_command, setup_log
from wcrafter_server.service.holders import is_alive


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(server_setup.shutil, "which", lambda name: None)
    return tmp_path / "home"


@pytest.fixture
def set_up(monkeypatch):
    """With an empty environment, and `code` in place of the downloads. Returns the server's command."""

    def install(code, progress=unreported, stop_server=lambda: None):
        def steps(folder, extras):
            make = [sys.executable, "-m", "venv", "--clear", "--without-pip", str(folder)]
            python = str(server_setup._program(folder, "python"))
            return [("Making", [make]), ("Installing", [[python, "-c", code]])]

        monkeypatch.setattr(server_setup, "install_steps", steps)
        install_server((), progress, stop_server)
        return server_command()

    return install


def test_only_a_ready_server_replaces_the_last(home, set_up):
    stopped = []

    def stop():
        stopped.append(server_command())

    with pytest.raises(WCrafterError, match="Installing failed: No space left"):
        set_up("raise SystemExit('No space left')", stop_server=stop)
    assert server_command() is None
    first = set_up("pass", stop_server=stop)
    with pytest.raises(WCrafterError, match="Installing failed: error: No wheel"):
        set_up("raise SystemExit('error: No wheel\\nhint: Try another')", stop_server=stop)
    assert server_command() == first
    second = set_up("pass", stop_server=stop)
    assert stopped == [None, first]
    assert list(home.glob("environment*")) == [Path(second[0]).parents[1]] != [Path(first[0]).parents[1]]


@pytest.mark.parametrize(
    ("code", "said"),
    [("import 雪", "ModuleNotFoundError: No module named '雪'"), ("import os; os._exit(3)", "exit code 3")],
    ids=["traceback", "silence"],
)
def test_a_failure_that_is_not_the_installers_says_why_too(code, said):
    with pytest.raises(WCrafterError, match=f"^Trying failed: {said}\\. See "):
        run_step(("Trying", [[sys.executable, "-c", code]]), lambda: None)


def test_a_failure_in_the_microsoft_stores_blender_names_that(monkeypatch):
    fails = [sys.executable, "-c", "raise SystemExit('Access is denied')"]
    monkeypatch.setattr(sys, "executable", "C:/Program Files/WindowsApps/Blender/python/bin/python.exe")
    with pytest.raises(WCrafterError, match=r"Access is denied\. Blender from the Microsoft Store"):
        run_step(("Making", [fails]), lambda: None)


def test_cancelling_ends_all_that_a_step_started(set_up):
    grandchild = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"

    def cancel_once_it_runs(stage, done):
        if setup_log().read_text().strip():
            raise Cancelled

    with pytest.raises(Cancelled):
        set_up(
            f"import subprocess, sys; subprocess.run([sys.executable, '-c', {grandchild!r}])",
            cancel_once_it_runs,
        )
    until(lambda: not is_alive(int(setup_log().read_text())), "the grandchild's end", 30)
    assert server_command() is None
    assert set_up("pass")


def test_a_second_set_up_meanwhile_is_refused_and_costs_the_first_nothing(set_up):
    def set_up_again():
        with pytest.raises(WCrafterError, match="Another Blender is setting the server up"):
            set_up("raise SystemExit(1)")

    assert set_up("pass", stop_server=set_up_again)


def test_a_server_whose_blender_has_gone_counts_as_missing(set_up, tmp_path):
    python = Path(set_up("pass")[0]).with_name("python")
    if sys.platform == "win32":
        (python.parents[1] / "pyvenv.cfg").write_text(f"home = {tmp_path}\n", "utf-8")
    else:
        python.unlink()
        python.symlink_to(tmp_path / "python")
    assert server_command() is None


def pretend(monkeypatch, system, processor, version, python="other"):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    monkeypatch.setattr(platform, "mac_ver", lambda: (version if system == "Darwin" else "", (), ""))
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", version if system == "Linux" else ""))
    monkeypatch.setattr(sysconfig, "get_platform", lambda: python)


@pytest.mark.parametrize(
    ("computer", "name"),
    [
        (("Darwin", "arm64", "13.6.1"), "macOS 13.6.1 for arm64"),
        (("Darwin", "x86_64", "15.2"), "macOS 15.2 for an Intel processor"),
        (("Windows", "ARM64", "", "win-arm64"), "Windows for ARM64"),
        (("Linux", "aarch64", "2.36"), "Linux with glibc 2.36 for aarch64"),
        (("Linux", "x86_64", "2.17"), "Linux with glibc 2.17 for x86_64"),
        (("Linux", "x86_64", ""), "Linux without glibc for x86_64"),
        (("FreeBSD", "amd64", ""), "FreeBSD for amd64"),
    ],
)
def test_an_unsupported_machine_is_refused_by_name_before_anything_is_made(home, monkeypatch, computer, name):
    pretend(monkeypatch, *computer)
    with pytest.raises(WCrafterError, match=f"cannot be set up on {name}:"):
        install_server((), pytest.fail, pytest.fail)
    assert not home.exists()


@pytest.mark.parametrize(
    "computer",
    [
        ("Darwin", "arm64", "14.0"),
        ("Darwin", "arm64", "26.1"),
        ("Windows", "AMD64", "", "win-amd64"),
        ("Windows", "ARM64", "", "win-amd64"),
        ("Linux", "x86_64", "2.28"),
    ],
)
def test_a_supported_machine_is_not(monkeypatch, computer):
    pretend(monkeypatch, *computer)
    machine.refuse_unsupported()


@pytest.mark.parametrize(
    ("smi", "backends"),
    [
        ("print('8.6')", ["auto"]),
        ("print('7.5')", ["auto"]),
        ("print('6.1'); print('12.0')", ["auto"]),
        ("print('6.1')", ["cu126", "cpu"]),
        ("print('7.0')", ["cu126", "cpu"]),
        ("print('Driver/library version mismatch: 580.65'); exit(18)", ["cpu"]),
    ],
)
def test_torch_is_built_for_the_card_and_not_for_its_driver(tmp_path, monkeypatch, smi, backends):
    answer = subprocess.check_output
    monkeypatch.setattr(
        subprocess, "check_output", lambda _, **how: answer([sys.executable, "-c", smi], **how)
    )
    commands = dict(server_setup.install_steps(tmp_path, ()))["Installing torch"]
    assert [
        each[each.index("--torch-backend") + 1] for each in commands if "--torch-backend" in each
    ] == backends
    assert machine.has_gpu() == (backends != ["cpu"])


@pytest.mark.parametrize("is_blenders", [True, False])
def test_a_studios_certificates_reach_the_installers_and_blenders_do_not(tmp_path, monkeypatch, is_blenders):
    bundle = Path(sys.prefix, "lib/site-packages/certifi/cacert.pem") if is_blenders else tmp_path / "ca.pem"
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    for name in set(os.environ) & {"PIP_CERT", "UV_SYSTEM_CERTS"}:
        monkeypatch.delenv(name)
    show = "import os; print(*map(os.getenv, ('UV_SYSTEM_CERTS', 'SSL_CERT_FILE', 'PIP_CERT')), sep='\\n')"
    run_step(("Showing", [[sys.executable, "-c", show]]), lambda: None)
    assert setup_log().read_text("utf-8").splitlines() == ["1", *["None" if is_blenders else str(bundle)] * 2]
