"""The one line that a user is told when work fails."""

import errno

from wcrafter_addon.core.base.errors import WCrafterError

# Anything else is a fault of ours, whose traceback is worth keeping.
EXPECTED = (WCrafterError, OSError, MemoryError)


def describe(error: BaseException) -> str:
    if isinstance(error, WCrafterError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "There is not enough memory. Close other programs, or use smaller footage."
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        text = (
            f"The disk is full{f' at {error.filename}' if error.filename else ''}. Make room and run again."
        )
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    else:
        text = f"WCrafter met a fault of its own ({type(error).__name__}: {error})."
    return " ".join(text.splitlines())
