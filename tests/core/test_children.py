import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.server.helpers import until
from wcrafter_addon.core.base.children import ChildDied
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.base.tasks import BackgroundTask
from wcrafter_server.base.children import call_in_child, start_worker
from wcrafter_server.service.holders import is_alive

HERE = "tests.core.child_functions"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


def test_a_call_reports_and_returns_from_a_process_that_then_ends():
    reports = []
    result = call_in_child(f"{HERE}:add", lambda *report: reports.append(report), first=2, second=3)
    assert (result["sum"], reports[-1]) == (5, ("Adding", 0.5))
    assert result["pid"] != os.getpid()
    assert not is_alive(result["pid"])


def test_errors_keep_their_codes_and_fields_and_the_child_goes_on():
    with start_worker() as child:
        with pytest.raises(WCrafterError, match=r"^Frames 1-6: é\.mp4 already exists") as refused:
            child.call(f"{HERE}:refuse", {})
        cause = refused.value.fields["cause"]
        assert (refused.value.code, cause.code, cause.fields) == ("about", "exists", {"path": "é.mp4"})
        with pytest.raises(WCrafterError, match="ZeroDivisionError") as failed:
            child.call(f"{HERE}:divide", {})
        assert failed.value.code == "fault"
        with pytest.raises(ChildDied, match="exit code 7"):
            child.call(f"{HERE}:crash", {})


@pytest.mark.parametrize("function", ["work", "hang"])
def test_cancelling_lets_a_child_tidy_up_and_kills_one_that_does_not_listen(tmp_path, function):
    arguments = {"draft": str(tmp_path / "draft")} if function == "work" else {}
    task = BackgroundTask(lambda progress: call_in_child(f"{HERE}:{function}", progress, **arguments))
    until(lambda: task.done == 0.5 or task.ended)
    task.cancelled = True
    task.thread.join()
    assert isinstance(task.error, Cancelled)
    assert not is_alive(int(task.stage))
    assert not list(tmp_path.iterdir())


def test_a_child_ends_with_its_parent():
    script = (
        "from wcrafter_server.base.children import call_in_child\n"
        f"call_in_child('{HERE}:hang', lambda stage, done: done and print(stage, flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    until(lambda: not is_alive(child), "the child's end")


def test_workers_and_the_physical_engine_load_neither_torch_nor_pycolmap():
    """On macOS the two abort a process that has both."""
    names = ("service.worker", "batch.tasks", "pipeline.takes", "engines.physical", "solve")
    modules = [f"wcrafter_server.{name}" for name in names]
    assert call_in_child(f"{HERE}:heavy_libraries", unreported, modules=modules) == []
