"""A Hugging Face Hub on loopback, for processes that are yet to start."""

import socket

from tests.diffusion.hub import etag
from tests.diffusion.mock_server import serving


def mock_hub():
    """It has a few bytes for every file."""

    def answer(request):
        if "/resolve/" not in request.path:
            return 404, b""
        revision, data = request.path.split("/")[4], request.path.encode()
        commit = revision if len(revision) == 40 else "c" * 40
        return 200, data, {"ETag": etag("", data), "X-Repo-Commit": commit}

    return serving(answer)


def empty_cache(monkeypatch, folder, url):
    monkeypatch.setenv("HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")


def no_weights_and_no_network(monkeypatch, folder):
    """For a fixture to yield from. Recognition is on, and the Hub is a port that refuses."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        empty_cache(monkeypatch, folder, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.delenv("WCRAFTER_RECOGNITION")
        yield
