"""The one import of pycolmap, which leaves the process as it found it."""

import signal
import threading
import zlib  # noqa: F401 (first imported after pycolmap, it aborts the process when it compresses)
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_on_sigterm = signal.getsignal(signal.SIGTERM)

import pycolmap  # noqa: E402

# Its logger takes SIGTERM for a crash: it would print a stack and end the process and leave the drafts.
if _on_sigterm is not None and threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGTERM, _on_sigterm)

__all__ = ["pycolmap", "scratch_folder"]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, as the working one: on Windows a database's path must fit the code page."""
    with TemporaryDirectory() as folder, chdir(folder):
        yield Path()
