"""The diffusion engine beside the stock pipeline, and its finishing beside Lanczos.

python -m benchmarks.diffusion [--shared ../shared] [--steps N]

With a GPU it builds the full-size video models with random weights (40 GB of temporary files), since time and
memory do not depend on the weights. Without one it runs them tiny, which shows only the forward counts.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import diffusers
import numpy as np
import torch
from PIL import Image

from benchmarks import diffusion_models as full
from tests.diffusion import stand_in
from tests.diffusion.studio import Studio
from tests.tiny_models import write_tiny_models
from wcrafter_server.engines.diffusion import DiffusionEngine, memory
from wcrafter_server.engines.diffusion.finishing import Finisher
from wcrafter_server.engines.diffusion.host import silence_libraries
from wcrafter_server.media import open_footage, write_image

FINAL_STEPS, DRAFT_STEPS = 50, 4
CARDS_GB = {"14B": 24, "1.3B": 12}  # the goals
CLIPS = {"dog": (832, 480), "highway": (416, 240), "rollercoaster": (416, 240), "skatepark": (288, 160)}


def measured(work, steps, scaled_to):
    """Forwards, seconds and peak GB of `work`, which returns its seconds, as if it had `scaled_to` steps."""
    real, forwards = diffusers.WanVACETransformer3DModel.forward, []
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None

    def timed(*arguments, **named):
        wait()
        began = time.monotonic()
        result = real(*arguments, **named)
        wait()
        forwards.append(time.monotonic() - began)
        return result

    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with mock.patch.object(diffusers.WanVACETransformer3DModel, "forward", timed):
        seconds = work()
    count = len(forwards) * scaled_to // steps
    peak_gb = torch.cuda.max_memory_reserved() / 2**30 if torch.cuda.is_available() else None
    return count, seconds + (count - len(forwards)) * np.median(forwards), peak_gb


def run_stock(folder, size, steps):
    gpu = torch.cuda.is_available()
    dtypes = {"default": torch.bfloat16 if gpu else torch.float32, "vae": torch.float32}
    pipeline = diffusers.WanVACEPipeline.from_pretrained(folder, dtype=dtypes).to("cuda" if gpu else "cpu")
    pipeline.set_progress_bar_config(disable=True)
    control = np.random.default_rng(0).random((full.FRAMES, *size[::-1], 3), np.float32)
    began = time.monotonic()
    pipeline(
        prompt="snow",
        video=[control],
        reference_images=[Image.new("RGB", size)],
        width=size[0],
        height=size[1],
        num_inference_steps=steps,
    )
    return time.monotonic() - began


def measure_engine(studio, quality, steps, card_gb=None):
    """The second of two renders, so that loading is left out as it is for the stock pipeline."""

    def window_seconds(seed):
        look = {"anchor": str(studio.folder / "anchor.png"), "video_prompt": "snow", "finish": "look"}
        take = studio.render(studio.shot(full.FRAMES, (52, 30)), seed=seed, quality=quality, **look)
        return take.record["stages"][-1]["seconds"]

    def limited():
        found = find_hardware()
        return replace(found, gpu_free_gb=min(found.gpu_free_gb, (card_gb - 1) * 2**30 / 1e9))

    find_hardware = memory.find_hardware
    studio.engine = DiffusionEngine()
    shutil.rmtree(studio.folder / "cache", ignore_errors=True)
    if torch.cuda.is_available():  # A gigabyte of a real card goes to the driver and the desktop.
        share = (card_gb - 1) * 2**30 / torch.cuda.mem_get_info()[1] if card_gb else 1
        torch.cuda.set_per_process_memory_fraction(min(share, 1.0))
    with mock.patch.object(memory, "find_hardware", limited if card_gb else find_hardware):
        window_seconds(0)
        counts = (DRAFT_STEPS, DRAFT_STEPS) if quality == "draft" else (steps, FINAL_STEPS)
        result = measured(lambda: window_seconds(1), *counts)
    studio.engine.free_gpu()
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(1.0)
    return result


def sampling_table(folder, steps):
    gpu = torch.cuda.is_available()
    size = full.SIZE if gpu else (32, 16)
    print(
        f"One window of {full.FRAMES} frames at {size[0]}x{size[1]}, timed at {steps} of {FINAL_STEPS} steps"
    )
    print(
        f"{'model':<6} {'path':<22} {'forwards':>8}  on {torch.cuda.get_device_name() if gpu else 'no GPU'}"
    )
    studio = Studio(folder, write_tiny_models(folder / "models"), None)
    studio.use_models("size = [64, 48]\nsteps = 3", f"size = {list(size)}\nsteps = {steps}")
    studio.models.write_text(studio.models.read_text().replace("steps = 2", f"steps = {DRAFT_STEPS}"))
    write_image(folder / "anchor.png", np.full((30, 52, 3), 0.5))
    for name in CARDS_GB if gpu else ["tiny"]:
        if gpu:
            full.write_random(name, folder / "models")
        card_gb = CARDS_GB.get(name, 12)
        rows = {
            "stock": measured(
                lambda: run_stock(folder / "models" / "video", size, steps), steps, FINAL_STEPS
            ),
            "draft": measure_engine(studio, "draft", steps),
            f"final, {card_gb} GB card": measure_engine(studio, "final", steps, card_gb),
        }
        for path, (forwards, seconds, peak_gb) in rows.items():
            figures = (
                gpu and f"{seconds:.0f} s, {rows['stock'][1] / seconds:.1f}x stock, peak {peak_gb:.1f} GB"
            )
            print(f"{name:<6} {path:<22} {forwards:>8}  {figures or 'time and memory not measured'}")


def arithmetic_table():
    print("\nThe full-size models at 81x832x480, traced without data: arithmetic, not a measurement on a GPU")
    (encode, _), (decode, decode_gb) = full.trace_vae()
    print(f"VAE: {encode:.0f} TFLOP to encode; {decode:.0f} TFLOP and {decode_gb:.1f} GB to decode")
    for name, card_gb in CARDS_GB.items():
        weights_gb, forward, work_gb = full.trace_transformer(name)
        demand = memory.video_demand(weights_gb + 0.5, full.TRANSFORMERS[name], full.SIZE, full.FRAMES)
        plan = memory.plans_for(demand, memory.Hardware("card", card_gb, card_gb - 1, 64, 56))[0]
        stock, draft = (count * forward + 2 * encode + decode for count in (2 * FINAL_STEPS, DRAFT_STEPS))
        print(
            f"{name}: weights {weights_gb:.1f} GB; a forward {forward:.0f} TFLOP and {work_gb:.1f} GB;\n"
            f"  draft does 1/{stock / draft:.1f} of the stock work; a {card_gb} GB card gets '{plan}', "
            f"planned at {demand.on_gpu(plan):.1f} GB"
        )


def finishing_table(shared):
    print("\nFinishing a stand-in for the model's output: 4 clips, 3 frames each, in dB over Lanczos")
    print("weather  warp   mean  worst  3 dB or more  detail added back  ground in snow (added back)  CPU s")
    frames = [
        (
            next(open_footage(shared / "footage" / "clips" / f"{clip}.mp4").read(range(number, number + 1))),
            small,
        )
        for clip, small in CLIPS.items()
        for number in (15, 40, 65)
    ]
    for weather, haze in (("hazy", 0.3), ("thick", 0.6)):
        for shift_px in (2, 3, 6):
            rows = []
            for seed, (frame, small) in enumerate(frames):
                case = stand_in.stand_in(frame.pixels, small, shift_px, 100 + seed, haze)
                began = time.process_time()
                ours = Finisher()(frame.pixels, case.generated).picture
                seconds = time.process_time() - began
                naive = stand_in.detail_added_back(frame.pixels, case.generated)
                base = stand_in.psnr(stand_in.lanczos(frame.pixels, case.generated), case.truth)
                gains = [stand_in.psnr(each, case.truth) - base for each in (ours, naive)]
                leaks = [stand_in.ground_through_snow(each, frame.pixels, case) for each in (ours, naive)]
                rows.append([*gains, *leaks, seconds])
            mean, ours = np.mean(rows, axis=0), np.array(rows)[:, 0]
            print(
                f"{weather:<7} {shift_px:>2} px {mean[0]:>+6.1f} {ours.min():>+6.1f} "
                f"{(ours >= 3).sum():>10}/12 {mean[1]:>+18.2f} {abs(mean[2]):>15.1%} ({mean[3]:.0%}) "
                f"{mean[4]:>13.2f}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    default_steps = 2 if torch.cuda.is_available() else FINAL_STEPS
    parser.add_argument("--steps", type=int, default=default_steps, help="to time; the rest are extrapolated")
    arguments = parser.parse_args()
    silence_libraries()
    if not torch.cuda.is_available():
        torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        sampling_table(Path(folder), arguments.steps)
    arithmetic_table()
    finishing_table(arguments.shared)


if __name__ == "__main__":
    main()
