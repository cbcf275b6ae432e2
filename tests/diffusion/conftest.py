from dataclasses import replace

import pytest

from tests.diffusion.studio import Studio


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The model set of tiny checkpoints."""
    import torch

    from tests.tiny_models import write_tiny_models

    torch.set_num_threads(1)  # At this size, threads only wait for each other.
    return write_tiny_models(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def engine():
    from wcrafter_server.engines.diffusion import DiffusionEngine

    return DiffusionEngine()


@pytest.fixture
def studio(tmp_path, tiny, engine):
    return Studio(tmp_path, tiny, engine)


@pytest.fixture
def planned(studio, monkeypatch):
    """Gives the editor and the video model these plans, on a new engine."""

    from wcrafter_server.engines.diffusion import DiffusionEngine, memory

    def plan(*plans):
        plain = replace(plans[0], offload=False, tiled_vae=False, fp8=False)
        monkeypatch.setattr(
            memory, "plans_for", lambda demand, _: list(plans) if demand.vae_work else [plain]
        )
        studio.engine = DiffusionEngine()

    return plan
