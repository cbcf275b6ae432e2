"""An add-on meets a running server of another release."""

import sys

import pytest

from tests.server.helpers import WCRAFTER, until
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.client import Client, managed_server, start_server
from wcrafter_addon.core.client.managed_server import ManagedServer

OLD = [
    sys.executable,
    "-c",
    "from wcrafter_addon.core.base import release; release.release = lambda: '0.1.0'\n"
    "from wcrafter_server.cli import main; main()",
]


@pytest.fixture
def old_server(home):
    started = start_server(OLD)
    started.wait_until_ready()
    yield started
    started.stop()


@pytest.fixture
def server(home):
    managed = ManagedServer()
    yield managed
    managed.release()


def test_the_old_server_makes_way_for_the_add_ons_own(old_server, server, monkeypatch):
    monkeypatch.setattr(managed_server, "server_command", lambda: WCRAFTER)
    assert server.state() == "stopped"
    assert server.connect().health()["version"] == release()
    assert server.state() == "running"
    until(lambda: old_server.process.poll() is not None, "the old server's end")


@pytest.mark.parametrize("command", [None, OLD], ids=["none", "as old"])
def test_with_no_server_of_its_own_it_asks_for_set_up_and_stops_nothing(
    old_server, server, monkeypatch, command
):
    monkeypatch.setattr(managed_server, "server_command", lambda: command)
    running = Client.find()
    with pytest.raises(WCrafterError, match=f"is WCrafter 0.1.0 and the add-on is {release()}"):
        server.connect()
    assert (server.state(), Client.find()) == ("missing", running)


def test_an_old_command_on_the_path_is_given_no_job(server, monkeypatch):
    monkeypatch.setattr(managed_server, "server_command", lambda: OLD)
    with pytest.raises(WCrafterError, match="Press Set Up Server"):
        server.connect()
