"""The most memory that a piece of work held."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_SAMPLE_S = 0.01


def ram_gb() -> float:
    """Without the pages of mapped files, which Linux takes back as it needs them."""
    held = psutil.Process().memory_info()
    return float(held.rss - getattr(held, "shared", 0)) / 1e9


@contextmanager
def peak_memory() -> Iterator[dict[str, float]]:
    """Yields a dictionary that gains this process's `ram_gb` and `gpu_gb` as the work ends."""
    peaks: dict[str, float] = {}
    most, ended = ram_gb(), threading.Event()

    def watch() -> None:
        nonlocal most
        while not ended.wait(_SAMPLE_S):
            most = max(most, ram_gb())

    torch = sys.modules.get("torch")
    gpu = torch.cuda if torch and torch.cuda.is_initialized() else None
    if gpu:
        gpu.reset_peak_memory_stats()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        ended.set()
    peaks["ram_gb"] = round(max(most, ram_gb()), 3)
    peaks["gpu_gb"] = round(gpu.max_memory_reserved() / 1e9, 3) if gpu else 0.0
