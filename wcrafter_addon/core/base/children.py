"""Calling a function in a child process: a worker, a stage that needs a process to itself, or a Blender.

The parent names the function as `module:name`. It is called with `progress=` and the arguments, which like
its result are JSON. The two exchange lines on the child's stdin and stdout. The child ends with its parent.
"""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from .errors import EXPECTED, Cancelled, WCrafterError, describe
from .messages import Message
from .progress import Progress, unreported

GRACE_S = 4  # for a child to stop by itself, tidy up and keep its models, before it is killed
TICK_S = 0.1
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_ORPHAN_GRACE_S = 3
_KILLED = -9
_MARK = b"wcrafter:"  # Blender prints before its side of this is running


class ChildDied(WCrafterError):
    """It crashed or was killed, so the same call may yet succeed in another."""


class ChildProcess:
    """The parent's end. `command` must come to `work_for_parent`."""

    def __init__(
        self,
        command: list[str],
        name: str,
        log: Path | None = None,
        grace_s: float = GRACE_S,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """`name` begins a sentence. What the child prints is added to `log`, or else to our own stderr."""
        self._name, self._log, self._numbers = name, log, itertools.count(1)
        self._grace_s = grace_s
        with log.open("ab") if log else nullcontext() as stream:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stream,
                env=environment,
                creationflags=NO_WINDOW if log else 0,
            )
        self._reports: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()  # None: it has ended
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def call(
        self,
        function: str,
        arguments: Mapping[str, Any],
        progress: Progress = unreported,
        stage: str = "Starting",
    ) -> Any:
        """`progress` is also called while the child is silent, so that it can cancel at any time."""
        number, done, kill_at = next(self._numbers), 0.0, None
        self._send(call=number, function=function, arguments=arguments)
        while True:
            with suppress(queue.Empty):
                report = self._reports.get(timeout=TICK_S)
                if report and "result" in report:
                    return report["result"]
                if not report or "error" in report:
                    error = WCrafterError(Message.from_json(report["error"])) if report else self._death()
                    raise Cancelled if kill_at else error
                stage, done = report["stage"], report["done"]
            if kill_at is None:
                try:
                    progress(stage, done)
                except Cancelled:
                    self._send(cancel=number)
                    kill_at = time.monotonic() + self._grace_s
            elif time.monotonic() > kill_at:
                self.process.kill()

    def stop(self) -> None:
        self._end(self._grace_s)

    def _end(self, grace_s: float) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_s)
        self.process.kill()
        self.process.wait()

    def _death(self) -> ChildDied:
        self._end(GRACE_S)  # it is ending already, and a kill would hide its exit code
        code = self.process.returncode
        cause = Message.coded(
            "child_killed" if code == _KILLED else "child_crashed", name=self._name, exit_code=code
        )
        return ChildDied.coded("see_log", cause=cause, log=self._log) if self._log else ChildDied(cause)

    def _send(self, **order: Any) -> None:
        assert self.process.stdin
        line = json.dumps(order).encode() + b"\n"
        with suppress(OSError, ValueError):  # it has ended, which its reports tell
            self.process.stdin.write(line)
            self.process.stdin.flush()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout, suppress(ValueError, OSError):  # a line that a kill cut short; a lost log
            for line in self.process.stdout:
                if _MARK in line:
                    self._reports.put(json.loads(line.partition(_MARK)[2]))
                elif self._log:
                    with self._log.open("ab") as stream:
                        stream.write(line)
        self._reports.put(None)


class _Parent:
    """The child's end."""

    def __init__(self) -> None:
        # Libraries print, so they get the log as their stdout and the real one is kept for reports.
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # On Windows a pending read of the real stdin blocks the loading of libraries.
        self._in = os.fdopen(os.dup(0), "rb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.orders: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._cancelled, self._gone = 0, False
        threading.Thread(target=self._listen, daemon=True).start()

    def answer(self, order: dict[str, Any], package: str | None) -> None:
        def progress(stage: str, done: float) -> None:
            if self._gone or self._cancelled == order["call"]:
                raise Cancelled
            self._send(stage=stage, done=float(done))

        try:
            module, name = order["function"].split(":")
            self._send(
                result=getattr(import_module(module, package), name)(progress=progress, **order["arguments"])
            )
        except Exception as error:
            if not isinstance(error, EXPECTED):
                traceback.print_exc()
            self._send(error=describe(error).to_json())

    def _send(self, **report: Any) -> None:
        line = _MARK + json.dumps(report).encode() + b"\n"
        try:
            self._out.write(line)
            self._out.flush()
        except OSError:
            raise Cancelled from None

    def _listen(self) -> None:
        with suppress(ValueError):  # a line that the parent's death cut short
            for order in map(json.loads, self._in):
                if "cancel" in order:
                    self._cancelled = order["cancel"]
                else:
                    self.orders.put(order)
        self._gone = True
        self.orders.put(None)
        time.sleep(_ORPHAN_GRACE_S)
        os._exit(1)


def work_for_parent(package: str | None = None) -> None:
    """Answer calls until the parent lets go. A module's name that begins with a dot is inside `package`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then winds the work up
    unwind_on_sigterm()
    parent = _Parent()
    with suppress(Cancelled):
        while order := parent.orders.get():
            parent.answer(order, package)
    sys.stdout.flush()


def unwind_on_sigterm() -> None:
    """Farms end a task with SIGTERM. As Ctrl-C does, it should unwind the work and so remove its drafts."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
