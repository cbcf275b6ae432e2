"""The local server and the `wcrafter` command."""

from functools import cache


@cache
def release() -> str:
    from importlib.metadata import version

    return version("wcrafter")
