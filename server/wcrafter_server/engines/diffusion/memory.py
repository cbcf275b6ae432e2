"""How a model is fitted into the GPU that is there. The planning is arithmetic, and needs no GPU."""

from dataclasses import dataclass
from itertools import product

import psutil

# The allocator holds more than the tensors that are alive, and kernels need room of their own.
ALLOWANCE = 1.25
# An offloaded transformer has its embedders, the running block and the next one on the GPU.
_OFFLOADED_SHARE = 0.08
_FP8_SHARE = 0.53


@dataclass(frozen=True)
class Hardware:
    gpu: str | None
    gpu_gb: float
    gpu_free_gb: float
    ram_gb: float
    ram_free_gb: float

    def suits(self, gpu_gb: float, ram_gb: float) -> bool:
        """Cards and boards report a little under what they are sold as."""
        return self.gpu_gb >= 0.95 * gpu_gb and self.ram_gb >= 0.95 * ram_gb


def find_hardware() -> Hardware:
    import torch

    ram = psutil.virtual_memory()
    if not torch.cuda.is_available():
        return Hardware(None, 0, 0, ram.total / 1e9, ram.available / 1e9)
    free, total = torch.cuda.mem_get_info()
    return Hardware(
        torch.cuda.get_device_name(), total / 1e9, free / 1e9, ram.total / 1e9, ram.available / 1e9
    )


@dataclass(frozen=True)
class MemoryPlan:
    device: str = "cuda"
    dtype: str = "bfloat16"
    offload: bool = False  # the transformer's blocks wait in RAM; the result is the same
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
    """In GB. Text models have no VAE, and are small enough to run on the CPU instead of being offloaded."""

    weights: float
    work: float
    vae_work: float | None = None
    tiled_vae_work: float = 0

    def in_ram(self, plan: MemoryPlan) -> float:
        return self.weights * (_FP8_SHARE if plan.fp8 else 1)

    def on_gpu(self, plan: MemoryPlan) -> float:
        if plan.device == "cpu":
            return 0
        vae_work = self.tiled_vae_work if plan.tiled_vae else self.vae_work or 0
        return self.in_ram(plan) * (_OFFLOADED_SHARE if plan.offload else 1) + ALLOWANCE * max(
            self.work, vae_work
        )


def plans_for(demand: Demand, hardware: Hardware) -> list[MemoryPlan]:
    """The truest plan that should fit, then ever leaner ones for when it runs out of memory all the same."""
    if hardware.gpu is None:
        return [MemoryPlan("cpu", "float32")]
    if demand.vae_work is None:
        truest_first = [MemoryPlan(), MemoryPlan("cpu")]
    else:
        truest_first = [
            MemoryPlan(fp8=fp8, tiled_vae=tiled, offload=offload)
            for fp8, tiled, offload in product((False, True), repeat=3)
        ]
    plans: list[MemoryPlan] = []
    room = hardware.gpu_free_gb
    for plan in truest_first:
        swaps = plan.offload and demand.in_ram(plan) > hardware.ram_free_gb
        if demand.on_gpu(plan) < room and not swaps:
            plans.append(plan)
            room = 0.95 * demand.on_gpu(plan)  # a retry that saves less would only run out again
    return plans if truest_first[-1] in plans else [*plans, truest_first[-1]]


def video_demand(weights_gb: float, config: dict, size: tuple[int, int], frames: int) -> Demand:
    """The factors come from following the full-size models' tensors: `python -m benchmarks.diffusion`."""
    pixels = size[0] * size[1]
    tokens = pixels / 16**2 * (frames // 4 + 2)  # with the reference
    width = config["num_attention_heads"] * config["attention_head_dim"]
    bytes_a_token = (14 + 2 * len(config["vace_layers"])) * width + 4 * config["ffn_dim"]
    video_gb = 12 * pixels * frames / 1e9  # the pipeline holds the control and its mask throughout
    return Demand(
        weights_gb,
        work=tokens * bytes_a_token / 1e9 + 2 * video_gb,
        vae_work=20e3 * pixels / 1e9 + 4 * video_gb,
        tiled_vae_work=20e3 * min(pixels, 256**2) / 1e9 + 5 * video_gb,
    )
