"""Child processes of this same Python, which import only what their calls need."""

import os
import sys
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from wcrafter_addon.core.base.children import GRACE_S, ChildProcess, work_for_parent
from wcrafter_addon.core.base.progress import Progress


def start_worker(*ahead: str, grace_s: float = GRACE_S) -> ChildProcess:
    """One that stays for many calls. It imports the modules `ahead` while it waits for the first."""
    return ChildProcess([sys.executable, "-P", "-m", __name__, *ahead], "The worker", grace_s=grace_s)


def start_network_worker() -> ChildProcess:
    """It has nothing to tidy and may be silent for long, so it is killed at once.

    Its parent may itself be about to be killed, and needs that time to remove the drafts.
    """
    return start_worker(grace_s=0)


def call_in_child(function: str, progress: Progress, stage: str = "Starting", **arguments: Any) -> Any:
    """`module:name`, called as `name(progress=..., **arguments)` in a process that ends with the call.

    Arguments and result are JSON. Its errors are raised here with their codes, and `progress` can cancel it.
    """
    with start_worker() as child:
        return child.call(function, arguments, progress, stage)


class LingeringChild:
    """One that stays a while after each call, with what it has loaded, and then gives its memory back."""

    def __init__(self, idle_s: float) -> None:
        self._idle_s, self._lock = idle_s, threading.Lock()
        self._child: ChildProcess | None = None
        self._timer = threading.Timer(0, self._stop)

    def call(self, function: str, arguments: Mapping[str, Any], progress: Progress, stage: str) -> Any:
        self._timer.cancel()
        with self._lock:
            if not (self._child and self._child.is_alive):
                self._child = start_network_worker()
            try:
                return self._child.call(function, arguments, progress, stage)
            except BaseException:
                self._child.stop()  # or it would go on writing into a draft that is being removed
                raise
            finally:
                self._timer = threading.Timer(self._idle_s, self._stop)
                self._timer.daemon = True
                self._timer.start()

    def _stop(self) -> None:
        with self._lock:
            if self._child:
                self._child.stop()


if __name__ == "__main__":
    # torch's threads spin as they wait, which costs several times the work when Blender is busy too.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    for module in sys.argv[1:]:
        import_module(module)
    work_for_parent()
    os._exit(0)  # tearing torch down takes seconds and does nothing of use
