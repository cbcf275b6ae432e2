"""Whether the server's libraries exist for this machine, and which build of torch suits its card."""

import platform
import re
import subprocess
import sysconfig

from ..base.children import NO_WINDOW
from ..base.errors import WCrafterError

# Those that pycolmap has wheels for, with the oldest macOS and glibc that its wheels run on.
_OLDEST = {("Windows", "AMD64"): (), ("Darwin", "arm64"): (14,), ("Linux", "x86_64"): (2, 28)}
_OLDEST_CARD_OF_CUDA_13 = 7.5  # compute capability
_SMI_S = 20


def refuse_unsupported() -> None:
    system = platform.system()
    # Windows on ARM runs Blender for x64 too, and that takes the wheels for x64.
    processor = "AMD64" if sysconfig.get_platform() == "win-amd64" else platform.machine()
    name, version = system, ""
    if system == "Darwin":
        name = f"macOS {(version := platform.mac_ver()[0])}"
    elif system == "Linux":
        name = f"Linux with glibc {version}" if (version := platform.libc_ver()[1]) else "Linux without glibc"
    oldest = _OLDEST.get((system, processor))
    if oldest is None or tuple(map(int, re.findall(r"\d+", version))) < oldest:
        chip = "an Intel processor" if (system, processor) == ("Darwin", "x86_64") else processor
        raise WCrafterError(
            f"The server cannot be set up on {name} for {chip}: its libraries are not "
            "made for that. It needs Windows for x64, macOS 14 or later with Blender for Apple silicon, or "
            "Linux for x86_64 with glibc 2.28 or later."
        )


def has_gpu() -> bool:
    return _compute_capability() > 0


def torch_backends() -> list[str]:
    """As uv names them, best first. Its `auto` goes by the driver, and a new driver also runs old cards."""
    capability = _compute_capability()
    if capability >= _OLDEST_CARD_OF_CUDA_13:
        return ["auto"]
    return ["cu126", "cpu"] if capability else ["cpu"]


def _compute_capability() -> float:
    """That of the newest NVIDIA card, or 0 where no driver tells of one."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        said = subprocess.check_output(
            query, stdin=subprocess.DEVNULL, timeout=_SMI_S, creationflags=NO_WINDOW
        )
    except (OSError, subprocess.SubprocessError):
        return 0
    return max(map(float, re.findall(rb"\d+\.\d+", said)), default=0)
