"""The processes for whose sake a server runs, when Blender and not a person started it."""

from contextlib import suppress

import psutil


class Holders:
    def __init__(self, first_pid: int | None) -> None:
        """With no first holder, the server runs until it is stopped."""
        self._tied = first_pid is not None
        self._processes: dict[int, psutil.Process] = {}
        if first_pid is not None:
            self.add(first_pid)

    def add(self, pid: int) -> None:
        if self._tied:
            with suppress(psutil.Error, ValueError):
                self._processes[pid] = psutil.Process(pid)

    def remove(self, pid: int) -> None:
        self._processes.pop(pid, None)

    def all_gone(self) -> bool:
        return self._tied and not any(map(is_alive, list(self._processes.values())))


def is_alive(process: psutil.Process | int) -> bool:
    """A Process also notices when its id has passed to another program."""
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
