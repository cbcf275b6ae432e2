"""The optional hosted services. Keys come from the environment, and go only into a request's header."""

import base64
import io
import os
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError

PROMPT_KEY = "WCRAFTER_PROMPT_KEY"
KONTEXT_KEY = "BFL_API_KEY"
KONTEXT_URL = "WCRAFTER_KONTEXT_URL"

TIMEOUT_S = (10, 180)  # to connect, and to be answered
POLL_S = 1.0
PATIENCE_S = 300
_BUSY_TRIES = 4
_REFUSALS = {401: "refused the key", 402: "has no credit left", 403: "refused the key", 429: "is busy"}
_KONTEXT_FAILURES = {
    "Error": "failed to make the picture",
    "Failed": "failed to make the picture",
    "Request Moderated": "would not take the frame or the prompt (moderation)",
    "Content Moderated": "withheld the picture (moderation)",
    "Task not found": "lost the task",
}


def check_endpoint(url: str, model: str) -> None:
    """The URL is recorded in the take, so it must hold no secret, and no message may repeat one."""
    if "@" in url or "?" in url:
        raise WCrafterError(
            f"The prompt endpoint must hold no password or query. Put the key in {PROMPT_KEY}."
        )
    if not url.startswith(("http://", "https://")):
        raise WCrafterError("The prompt endpoint must start with https:// or http://.")
    if not model:
        raise WCrafterError.coded("no_prompt_model")


def ask_endpoint(
    url: str, model: str, question: str, images: Sequence[Array], wait: Callable[[], None]
) -> str:
    key = _key(PROMPT_KEY)
    pictures = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_png(i)}"}} for i in images
    ]
    service = _Service(f"The prompt endpoint {url}", PROMPT_KEY, wait)
    reply = service.json(
        "POST",
        url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions",
        headers={"Authorization": f"Bearer {key}"} if key else {},
        json={
            "model": model,
            "messages": [{"role": "user", "content": [*pictures, {"type": "text", "text": question}]}],
        },
    )
    try:
        return service.without_key(str(reply["choices"][0]["message"]["content"] or ""))
    except (LookupError, TypeError):
        raise WCrafterError(f"{service.name} did not answer as OpenAI's chat API does.") from None


def kontext_url() -> str:
    return (os.environ.get(KONTEXT_URL) or "https://api.bfl.ai").rstrip("/")


def kontext_key() -> str:
    if not (key := _key(KONTEXT_KEY)):
        raise WCrafterError(f"The hosted Kontext Pro needs a Black Forest Labs key in {KONTEXT_KEY}.")
    return key


def edit_with_kontext_pro(frame: Array, prompt: str, seed: int, wait: Callable[[], None]) -> Array:
    from PIL import Image

    service, headers = _Service("Kontext Pro", KONTEXT_KEY, wait), {"x-key": kontext_key()}
    task = {"prompt": prompt, "input_image": _png(frame), "seed": seed % 2**32, "output_format": "png"}
    try:
        polling_url = service.json(
            "POST", f"{kontext_url()}/v1/flux-kontext-pro", headers=headers, json=task
        )["polling_url"]
        if not _may_have_key(polling_url):
            raise WCrafterError(
                "Kontext Pro asked for the key to be sent to another site, which was not done."
            )
        deadline = time.monotonic() + PATIENCE_S
        while (state := service.json("GET", polling_url, headers=headers))["status"] != "Ready":
            if state["status"] in _KONTEXT_FAILURES:
                raise WCrafterError(f"Kontext Pro {_KONTEXT_FAILURES[state['status']]}.")
            if time.monotonic() > deadline:
                raise WCrafterError(f"Kontext Pro had no picture after {PATIENCE_S} s.")
            service.pause(1)
        picture = service.send("GET", state["result"]["sample"])
        return np.array(Image.open(io.BytesIO(picture.content)).convert("RGB"))
    except (LookupError, TypeError, ValueError, OSError):
        raise WCrafterError("Kontext Pro did not answer as its API is documented to.") from None


class _Service:
    def __init__(self, name: str, key_variable: str, wait: Callable[[], None]) -> None:
        self.name, self._key_variable, self._wait = name, key_variable, wait

    def send(self, method: str, url: str, **arguments: Any) -> requests.Response:
        for attempt in range(_BUSY_TRIES):
            self.pause(2**attempt - 1)
            try:
                # A redirect would carry the key along.
                follow = not arguments.get("headers")
                response = requests.request(
                    method, url, timeout=TIMEOUT_S, allow_redirects=follow, **arguments
                )
            except requests.RequestException as error:
                raise WCrafterError(f"{self.name} cannot be reached ({type(error).__name__}).") from None
            if response.status_code != 429:
                break
        if response.status_code >= 300:
            # A refusal's text may quote part of the key.
            detail = " ".join(self.without_key(response.text).split())[:200]
            what = _REFUSALS.get(response.status_code, f"answered {detail or 'nothing'}")
            where = f" in {self._key_variable}" if what.endswith("the key") else ""
            raise WCrafterError(f"{self.name} {what}{where} (HTTP {response.status_code}).")
        return response

    def json(self, method: str, url: str, **arguments: Any) -> Any:
        try:
            return self.send(method, url, **arguments).json()
        except requests.JSONDecodeError:
            raise WCrafterError(f"{self.name} did not answer in JSON.") from None

    def pause(self, polls: int) -> None:
        for _ in range(polls):
            self._wait()
            time.sleep(POLL_S)

    def without_key(self, text: str) -> str:
        key = _key(self._key_variable)
        return text.replace(key, "[key]") if key else text


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise WCrafterError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _may_have_key(url: str) -> bool:
    """The service polls through regional hosts of its own."""
    parts, chosen = urlsplit(url), urlsplit(kontext_url())
    regional = parts.scheme == "https" and parts.netloc.endswith(".bfl.ai") and "\\" not in parts.netloc
    return parts[:2] == chosen[:2] or (regional and chosen.netloc.endswith(".bfl.ai"))


def _png(image: Array) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
