"""Downloads that are cancelled, broken, damaged and resumed, from a Hub with and without Xet."""

import threading
import time

import numpy as np
import pytest
from huggingface_hub import constants, file_download

from tests.diffusion.hub import TOKEN
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_server.engines.diffusion import weights
from wcrafter_server.engines.diffusion.model_sets import SingleFile

DATA = np.random.default_rng(0).bytes(400_000)
MODEL = SingleFile(source="one/file", files=("folder/model.gguf",))
PIECE = 100_000


@pytest.fixture(autouse=True, params=["plain", "xet"])
def large_file(hub, request, monkeypatch):
    hub.repositories["one/file"] = hub.repositories["one/gated"] = {MODEL.files[0]: DATA, "other.gguf": b"no"}
    hub.xet = request.param == "xet"
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", not hub.xet)
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", PIECE)


def finish(hub, model=MODEL, token=""):
    """Returns the shares that were reported, and the range that was asked for."""
    hub.sends, shares = None, []
    hub.requests.clear()
    weights.download([model], lambda stage, done: "Downloading" in stage and shares.append(done), token)
    assert (weights.find(model).folder / model.files[0]).read_bytes() == DATA
    assert shares == sorted(shares)
    assert shares[-1] == 1
    (fetch,) = hub.fetches
    return shares, fetch.headers["Range"]


def test_a_cancel_lands_while_the_line_is_silent_and_the_next_download_goes_on(hub):
    speaks_again = threading.Event()

    def falls_silent(data):
        yield data[: 2 * PIECE]
        speaks_again.wait(60)
        yield data[2 * PIECE :]

    def cancel(_stage, done):
        if done >= 0.5:
            raise Cancelled

    hub.sends = falls_silent
    with pytest.raises(Cancelled):
        weights.download([MODEL], cancel)
    assert weights.find(MODEL) is None
    shares, asked = finish(hub)
    assert (shares[0], asked) == (0.5, f"bytes={2 * PIECE}-")
    speaks_again.set()  # to the transfer that was left behind, which must not write
    time.sleep(0.2)
    assert (weights.find(MODEL).folder / MODEL.files[0]).read_bytes() == DATA


def test_a_broken_transfer_is_the_lines_fault_and_keeps_what_arrived(hub, monkeypatch):
    monkeypatch.setattr(file_download.time, "sleep", lambda _: None)
    hub.sends = lambda data: iter([data[:PIECE] if len(data) == len(DATA) else b""])
    with pytest.raises(WCrafterError, match=r"one/file could not be downloaded.*What has arrived is kept"):
        weights.download([MODEL], unreported)
    assert finish(hub)[1] == f"bytes={PIECE}-"


def test_a_damaged_transfer_is_thrown_away(hub):
    hub.sends = lambda data: iter([data[::-1]])
    with pytest.raises(WCrafterError, match="arrived damaged"):
        weights.download([MODEL], unreported)
    assert finish(hub)[1] is None


def test_a_gated_model_is_refused_before_any_other_is_fetched_and_comes_with_a_token(hub):
    gated = MODEL.model_copy(update={"source": "one/gated"})
    with pytest.raises(WCrafterError, match="Agree and access repository") as refusal:
        weights.download([MODEL, gated], unreported, "hf_wrong")
    assert (refusal.value.code, hub.fetches) == ("gated", [])
    finish(hub, gated, TOKEN)


def test_without_links_the_cache_holds_a_file_once(hub, monkeypatch, tmp_path):
    monkeypatch.setattr(file_download, "are_symlinks_supported", lambda *_, **__: False)
    finish(hub)
    assert sum(file.stat().st_size for file in (tmp_path / "hub").rglob("*") if file.is_file()) < 1.1 * len(
        DATA
    )
