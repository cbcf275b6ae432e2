"""What needs no GPU: the video models' arithmetic and memory plans, and finishing beside Lanczos.

python -m benchmarks.diffusion [--shared ../shared]
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import diffusion_models as full
from tests.diffusion import stand_in
from wcrafter_server.engines.diffusion import memory
from wcrafter_server.engines.diffusion.finishing import Finisher
from wcrafter_server.engines.diffusion.host import silence_libraries
from wcrafter_server.engines.diffusion.model_sets import load_model_set
from wcrafter_server.media import open_footage

FINAL_STEPS, DRAFT_STEPS = 50, 4
SETS = {"14B": ("paper", "standard"), "1.3B": ("small", "lite")}
CLIPS = {"dog": (832, 480), "highway": (416, 240), "rollercoaster": (416, 240), "skatepark": (288, 160)}


def arithmetic_table():
    print("\nThe full-size models at 81x832x480, traced without data: arithmetic, not a measurement on a GPU")
    (encode, _), (decode, decode_gb) = full.trace_vae()
    print(f"VAE: {encode:.0f} TFLOP to encode; {decode:.0f} TFLOP and {decode_gb:.1f} GB to decode")
    for name, sets in SETS.items():
        weights_gb, forward, work_gb = full.trace_transformer(name)
        stock, draft = (count * forward + 2 * encode + decode for count in (2 * FINAL_STEPS, DRAFT_STEPS))
        print(f"{name}: weights {weights_gb:.1f} GB; a forward {forward:.0f} TFLOP and {work_gb:.1f} GB")
        print(f"  draft does 1/{stock / draft:.1f} of the stock work")
        for models, (quality, vae_bits) in product(map(load_model_set, sets), (("draft", 16), ("final", 32))):
            file = models.video.transformer
            work = memory.video_work(full.TRANSFORMERS[name], full.SIZE, full.FRAMES, vae_bits)
            is_packed = bool(file and file.files[0].endswith(".gguf"))
            demand = memory.Demand((file.download_gb if is_packed else weights_gb) + 0.5, *work, is_packed)
            card = memory.Hardware("card", models.gpu_gb, (models.gpu_gb - 1) * 2**30 / 1e9, 64, 56)
            plan = memory.plans_for(demand, card)[0]
            print(f"  {models.name} {quality} on {models.gpu_gb:g} GB: {demand.on_gpu(plan):.1f} GB ({plan})")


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
    arguments = parser.parse_args()
    silence_libraries()
    arithmetic_table()
    finishing_table(arguments.shared)


if __name__ == "__main__":
    main()
