"""Child processes of this same Python, which import only what their calls need."""

import os
import sys
from importlib import import_module
from typing import Any

from wcrafter_addon.core.base.children import ChildProcess, work_for_parent
from wcrafter_addon.core.base.progress import Progress


def start_worker(*ahead: str) -> ChildProcess:
    """One that stays for many calls. It imports the modules `ahead` while it waits for the first."""
    return ChildProcess([sys.executable, "-P", "-m", __name__, *ahead], "The worker")


def call_in_child(function: str, progress: Progress, stage: str = "Starting", **arguments: Any) -> Any:
    """`module:name`, called as `name(progress=..., **arguments)` in a process that ends with the call.

    Arguments and result are JSON. Its errors are raised here with their codes, and `progress` can cancel it.
    """
    with start_worker() as child:
        return child.call(function, arguments, progress, stage)


if __name__ == "__main__":
    for module in sys.argv[1:]:
        import_module(module)
    work_for_parent()
    os._exit(0)  # tearing torch down takes seconds and does nothing of use
