"""The physical engine's threads read a shot's files at the same time."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wcrafter_addon.core.base.files import read_arrays


def test_arrays_are_read_whole_when_threads_take_turns_inside_the_parser(tmp_path):
    file = tmp_path / "arrays.npz"
    np.savez(file, depth=np.arange(6).reshape(2, 3))

    def read(depth):
        return read(depth - 1) if depth else read_arrays(file)["depth"].sum()

    usual = gc.get_threshold()
    gc.callbacks.append(lambda *_: sys._getframe(1).f_code.co_name == "parse" and time.sleep(1e-3))
    gc.set_threshold(1, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            sums = list(pool.map(read, range(1, 41)))
    finally:
        gc.set_threshold(*usual)
        gc.callbacks.pop()
    assert sums == [15] * 40
