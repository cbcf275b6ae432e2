from dataclasses import replace

import pytest

from tests.diffusion.hub import Hub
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
    """Gives the editor and the video model these plans, on a new engine. Text encoders offload with them."""

    from wcrafter_server.engines.diffusion import DiffusionEngine, memory

    def plan(*plans):
        plain = replace(plans[0], tiled_vae=False, fp8=False)
        monkeypatch.setattr(
            memory,
            "plans_for",
            lambda demand, _: (
                list(plans)
                if demand.vae_work
                else [replace(plain, offload=plain.offload and demand.may_offload)]
            ),
        )
        studio.engine = DiffusionEngine()

    return plan


@pytest.fixture(scope="session")
def packed(tiny):
    """The folder of gguf.toml, comfy.toml and folders.toml: the same weights in three formats."""
    from tests.tiny_models import write_packed_models

    return write_packed_models(tiny.parent / "packed")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and a Hub with no repositories yet."""
    from huggingface_hub import constants

    mock = Hub({})
    with mock.serving() as (url, _):
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        yield mock
