"""How a model is fitted into the GPU that is there. The planning is arithmetic, and needs no GPU."""

import os
import sys
from dataclasses import dataclass
from importlib import util
from itertools import product

import psutil

# The allocator holds more than the tensors that are alive, and kernels need room of their own.
ALLOWANCE = 1.25
# An offloaded transformer has its embedders, the running block and the next one on the GPU.
_OFFLOADED_SHARE = 0.08
_OFFLOADED_TEXT_SHARE = 0.2  # UMT5's table of words
_FP8_SHARE = 0.53
_OLDEST_CAPABILITY = 7  # Volta and Turing. Older cards have no quick 16-bit arithmetic at all.

# Without it, memory that the VAE has freed lies in pieces that the transformer cannot use. Linux only.
if sys.platform == "linux" and "PYTORCH_ALLOC_CONF" not in os.environ:
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")


@dataclass(frozen=True)
class Hardware:
    gpu: str | None
    gpu_gb: float
    gpu_free_gb: float
    ram_gb: float
    ram_free_gb: float
    has_bfloat16: bool = True  # natively: emulated, it has no fused attention, and runs out of memory
    is_too_old: bool = False

    def suits(self, gpu_gb: float, ram_gb: float) -> bool:
        """Cards and boards report a little under what they are sold as."""
        return self.gpu_gb >= 0.95 * gpu_gb and self.ram_gb >= 0.95 * ram_gb


def find_hardware() -> Hardware:
    ram = psutil.virtual_memory()
    no_card = Hardware(None, 0, 0, ram.total / 1e9, ram.available / 1e9)
    if not util.find_spec("torch"):
        return no_card
    import torch

    if not torch.cuda.is_available():
        return no_card
    free, total = torch.cuda.mem_get_info()
    return Hardware(
        torch.cuda.get_device_name(),
        total / 1e9,
        free / 1e9,
        ram.total / 1e9,
        ram.available / 1e9,
        has_bfloat16=torch.cuda.is_bf16_supported(including_emulation=False),
        is_too_old=torch.cuda.get_device_capability()[0] < _OLDEST_CAPABILITY,
    )


@dataclass(frozen=True)
class MemoryPlan:
    device: str = "cuda"
    dtype: str = "bfloat16"
    offload: bool = False  # the model's blocks wait in RAM; the result is the same
    tiled_vae: bool = False  # changes the result slightly
    fp8: bool = False  # the transformer's weights are stored at 8 bits; changes the result more

    @property
    def losses(self) -> list[str]:
        """The savings that change the result."""
        return [name for name in ("tiled_vae", "fp8") if getattr(self, name)]

    def __str__(self) -> str:
        savings = {"offloaded": self.offload, "tiled VAE": self.tiled_vae, "fp8": self.fp8}
        return ", ".join([f"{self.dtype} on {self.device}", *(name for name, on in savings.items() if on)])


@dataclass(frozen=True)
class Demand:
    """In GB, at 16 bits. Text models have no VAE, and are small enough to run on the CPU at worst."""

    weights: float
    work: float
    vae_work: float | None = None
    tiled_vae_work: float = 0
    is_packed: bool = False  # a GGUF, which is read into RAM whole and can be made no smaller
    may_offload: bool = True
    without_bfloat16: str = "bfloat16"  # what is safe on such a card. Text is short enough to emulate it.

    def stored(self, plan: MemoryPlan) -> float:
        return self.weights * (1 if self.is_packed else _FP8_SHARE if plan.fp8 else _width(plan))

    def in_ram(self, plan: MemoryPlan) -> float:
        """While it is loaded. A transformer that stays on the GPU is read straight onto it."""
        goes_straight = self.vae_work is not None and plan.device != "cpu" and not plan.offload
        return 0 if goes_straight and not self.is_packed else self.stored(plan)

    def on_gpu(self, plan: MemoryPlan, allowance: float = ALLOWANCE) -> float:
        if plan.device == "cpu":
            return 0
        offloaded = _OFFLOADED_TEXT_SHARE if self.vae_work is None else _OFFLOADED_SHARE
        vae_work = self.tiled_vae_work if plan.tiled_vae else self.vae_work or 0
        work = max(self.work, vae_work) * _width(plan)
        return self.stored(plan) * (offloaded if plan.offload else 1) + allowance * work


def _width(plan: MemoryPlan) -> int:
    return 2 if plan.dtype == "float32" else 1


def all_plans(demand: Demand, hardware: Hardware) -> list[MemoryPlan]:
    """The truest first, and the leanest last."""
    if hardware.gpu is None:
        return [MemoryPlan("cpu", "float32")]
    if demand.vae_work is None:
        return [MemoryPlan(), *[MemoryPlan(offload=True)] * demand.may_offload, MemoryPlan("cpu")]
    dtype = "bfloat16" if hardware.has_bfloat16 else demand.without_bfloat16
    return [
        MemoryPlan(dtype=dtype, fp8=fp8, tiled_vae=tiled, offload=offload)
        for fp8, tiled, offload in product((False, True), repeat=3)
        if not (fp8 and demand.is_packed)
    ]


def plans_for(demand: Demand, hardware: Hardware) -> list[MemoryPlan]:
    """The truest plan that should fit, then ever leaner ones for when it runs out of memory all the same.

    The leanest is tried if it has any chance: within all the RAM, and with no allowance on the GPU.
    """
    plans: list[MemoryPlan] = []
    room, candidates = hardware.gpu_free_gb, all_plans(demand, hardware)
    for plan in candidates:
        swaps = demand.vae_work is not None and demand.in_ram(plan) > hardware.ram_free_gb
        if demand.on_gpu(plan) < room and not swaps:
            plans.append(plan)
            room = 0.95 * demand.on_gpu(plan)  # a retry that saves less would only run out again
    leanest = candidates[-1]
    may_fit = demand.on_gpu(leanest, 1) <= hardware.gpu_free_gb and demand.in_ram(leanest) < hardware.ram_gb
    return [*plans, leanest] if may_fit and leanest not in plans else plans


def video_work(config: dict, size: tuple[int, int], frames: int, vae_bits: int) -> tuple[float, float, float]:
    """A Demand's three kinds of work. The factors come from `python -m benchmarks.diffusion`."""
    pixels = size[0] * size[1]
    width = config["num_attention_heads"] * config["attention_head_dim"]
    bytes_a_token = (14 + 2 * len(config["vace_layers"])) * width + 4 * config["ffn_dim"]
    video_gb = 12 * pixels * frames / 1e9  # the pipeline holds the control and its mask throughout
    vae_gb_a_pixel = 20e3 / 1e9 * vae_bits / 32
    return (
        video_tokens(size, frames) * bytes_a_token / 1e9 + 2 * video_gb,
        vae_gb_a_pixel * pixels + 4 * video_gb,
        vae_gb_a_pixel * min(pixels, 256**2) + 5 * video_gb,
    )


def video_tokens(size: tuple[int, int], frames: int) -> float:
    """With the reference's."""
    return size[0] * size[1] / 16**2 * (frames // 4 + 2)
