"""Failures that users can act on. Anything else that is raised is a fault of ours."""

import errno
from typing import Any, Self

from .messages import Message


class WCrafterError(Exception):
    """One line that names the cause and, where there is one, the way out."""

    def __init__(self, message: str) -> None:
        self.message = Message.of(message)
        self.code, self.fields = self.message.code, self.message.fields
        super().__init__(str(self.message))

    @classmethod
    def coded(cls, code: str, **fields: Any) -> Self:
        return cls(Message.coded(code, **fields))

    def about(self, subject: object) -> "WCrafterError":
        return WCrafterError.coded("about", subject=subject, cause=self.message)


class Cancelled(WCrafterError):
    def __init__(self, message: str = Message.coded("cancelled")) -> None:
        super().__init__(message)


# The traceback of anything else is worth keeping.
EXPECTED = (WCrafterError, OSError, MemoryError)


def describe(error: BaseException) -> Message:
    if isinstance(error, WCrafterError):
        return error.message
    if isinstance(error, MemoryError):
        return Message.coded("no_memory")
    if not isinstance(error, OSError):
        return Message.coded("fault", error=f"{type(error).__name__}: {error}")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Message.coded("disk_full", where=f" at {error.filename}" if error.filename else "")
    return Message.of(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
