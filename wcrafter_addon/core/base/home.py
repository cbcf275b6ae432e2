"""The folder where WCrafter keeps what belongs to no project."""

import os
import sys
from pathlib import Path


def home() -> Path:
    """$WCRAFTER_HOME, or else the user's data folder. Blender and the server must agree on it."""
    folder = Path(os.environ.get("WCRAFTER_HOME") or _user_data() / "wcrafter").expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_folder() -> Path:
    return home() / "cache"


def server_file() -> Path:
    """The running server's port, token and process id, which only this user may read."""
    return home() / "server.json"


def server_log() -> Path:
    return home() / "server.log"


def _user_data() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
