"""The diffusion engine on a GPU, beside the stock pipeline: the full-size models, with random weights.

python -m benchmarks.gpu [1.3B] [14B] [--folder DIR]

Time and memory do not depend on the weights. A smaller card is stood in for by capping this one's memory,
which shows what fits and not how fast that card is. 14B writes 50 GB of files.
"""

import argparse
import gc
import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import diffusers
import numpy as np
import torch
from PIL import Image

from benchmarks import diffusion_models as full
from tests.diffusion.studio import Studio
from wcrafter_server.engines.diffusion import DiffusionEngine, estimate, memory
from wcrafter_server.engines.diffusion.host import silence_libraries
from wcrafter_server.engines.diffusion.model_sets import load_model_set
from wcrafter_server.media import write_image

FINAL_FORWARDS = 100
DRIVER_GIB = 1  # of a real card, for the driver and the desktop
# The set, the quality, and the card's GiB; None is all of this one.
CASES = {
    "1.3B": [("small", "draft", None), ("small", "final", 12), ("lite", "draft", 8), ("lite", "final", 8)],
    "14B": [
        ("paper", "draft", None),
        ("paper", "final", 24),
        ("standard", "draft", 16),
        ("standard", "final", 16),
    ],
}


@contextmanager
def timing(owner, method):
    seconds, real = [], getattr(owner, method)

    def timed(*arguments, **named):
        torch.cuda.synchronize()
        began = time.monotonic()
        result = real(*arguments, **named)
        torch.cuda.synchronize()
        seconds.append(time.monotonic() - began)
        return result

    with mock.patch.object(owner, method, timed):
        yield seconds


def window_seconds(work, forwards):
    """Of the last call of the pipeline, as if it had so many forwards; of a forward; and of compiling."""
    with (
        timing(diffusers.WanVACEPipeline, "__call__") as calls,
        timing(diffusers.WanVACETransformer3DModel, "forward") as steps,
    ):
        work()
    last = steps[-len(steps) // len(calls) :]
    forward = np.median(last[1:])
    return calls[-1] - sum(last) + forwards * forward, forward, steps[0] - forward


@contextmanager
def card_of(gib):
    limit, find_hardware = (gib - DRIVER_GIB) * 2**30 if gib else np.inf, memory.find_hardware
    torch.cuda.set_per_process_memory_fraction(min(limit / torch.cuda.mem_get_info()[1], 1.0))

    def smaller():
        found = find_hardware()
        return replace(
            found, gpu_free_gb=min(found.gpu_free_gb, (limit - torch.cuda.memory_reserved()) / 1e9)
        )

    with mock.patch.object(memory, "find_hardware", smaller):
        yield
    torch.cuda.set_per_process_memory_fraction(1.0)


def stock(folder):
    dtypes = {"default": torch.bfloat16, "vae": torch.float32}
    pipeline = diffusers.WanVACEPipeline.from_pretrained(folder, dtype=dtypes).to("cuda")
    pipeline.set_progress_bar_config(disable=True)
    width, height = full.SIZE
    given = {
        "video": [np.random.default_rng(0).random((full.FRAMES, height, width, 3), np.float32)],
        "reference_images": [Image.new("RGB", full.SIZE)],
    }
    return window_seconds(
        lambda: pipeline(prompt="snow", width=width, height=height, num_inference_steps=1, **given),
        FINAL_FORWARDS,
    )


def ours(studio, name, quality, gib, stock_seconds):
    """A draft on the whole card is timed at its second window, which finds the blank video encoded."""
    look, takes = {"quality": quality, "video_prompt": "snow", "edit_prompt": "snow", "finish": "look"}, []
    if name != "lite":  # whose editor and text encoders are full-size too
        look["anchor"] = str(studio.folder / "anchor.png")
    studio.engine, shot = DiffusionEngine(), studio.shot(full.FRAMES, (52, 30))

    def work():
        takes.extend(studio.render(shot, seed=seed, **look) for seed in range(1 if gib else 2))

    with card_of(gib):
        seconds, forward, compiling = window_seconds(work, 4 if quality == "draft" else FINAL_FORWARDS)
    foretold = estimate.generating_seconds(load_model_set(name), takes[0].rendering.look, full.FRAMES)
    print(
        f"{name} {quality}, {f'{gib} GB card' if gib else 'whole card'}: {seconds:.1f} s, "
        f"{stock_seconds / seconds:.1f}x stock; a forward {forward:.2f} s, compiling {compiling:.0f} s; "
        f"estimated {foretold:.0f} s"
    )
    for stage in filter(lambda stage: not stage["cached"], takes[0].record["stages"]):
        print("  {stage}: {seconds:.0f} s, GPU {gpu_gb:.1f} GB, RAM {ram_gb:.1f} GB ({plan})".format(**stage))
    print("".join(f"  {line}\n" for line in takes[0].rendering.warnings if "ran out" in line), end="")
    studio.engine = None


def release_memory():
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.compiler.reset()


def measure(model, folder, cases):
    write_image(folder / "anchor.png", np.full((30, 52, 3), 0.5))
    full.write_sets(model, folder)
    release_memory()
    seconds, forward, _ = stock(folder / model)
    peak_gb = torch.cuda.max_memory_reserved() / 1e9
    print(f"{model} stock: {seconds:.1f} s; a forward {forward:.2f} s; GPU {peak_gb:.1f} GB")
    for name, quality, gib in cases:
        release_memory()
        ours(Studio(folder, folder / f"{name}.toml", None), name, quality, gib, seconds)
    shutil.rmtree(folder / model)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(CASES))
    parser.add_argument("--folder", help="for the temporary files")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("it needs a CUDA GPU")
    silence_libraries()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: {full.FRAMES} frames of 832x480")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for model in arguments.models:
            measure(model, Path(folder), CASES[model])


if __name__ == "__main__":
    main()
