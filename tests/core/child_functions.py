"""What test_children.py has its children do."""

import os
import sys
import time
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError


def add(progress, first, second):
    print("A library's chatter")
    progress("Adding", 0.5)
    return {"sum": first + second, "pid": os.getpid()}


def refuse(progress):
    raise WCrafterError.coded("exists", path=Path("é.mp4")).about("Frames 1-6")


def divide(progress):
    return 1 / 0


def crash(progress):
    os._exit(7)


def work(progress, draft):
    try:
        Path(draft).touch()
        while True:
            progress(str(os.getpid()), 0.5)
            time.sleep(0.01)
    finally:
        Path(draft).unlink()


def hang(progress):
    progress(str(os.getpid()), 0.5)
    time.sleep(600)


def heavy_libraries(progress, modules):
    for module in modules:
        __import__(module)
    return sorted({"torch", "pycolmap"} & set(sys.modules))
