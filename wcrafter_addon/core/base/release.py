"""Which release this is, and where its own files lie."""

import tomllib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# The wheel carries the presets inside the package; the checkout and the extension, beside it.
_IS_WHEEL = (_PACKAGE / "presets").is_dir()
SOURCES = _PACKAGE if _IS_WHEEL else _PACKAGE.parent
PRESETS = SOURCES / "presets"


@cache
def release() -> str:
    if _IS_WHEEL:
        from importlib.metadata import version

        return version("wcrafter")
    return str(tomllib.loads((SOURCES / "blender_manifest.toml").read_text("utf-8"))["version"])
