"""The checks that every request passes before anything reads it."""

import secrets
from dataclasses import dataclass

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from wcrafter_addon.core.protocol import error_to_json

MAX_REQUEST_BYTES = 1_000_000


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        answer = JSONResponse(error_to_json(refusal[1]), refusal[0]) if refusal else self.app
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        # A web page can point its own name at 127.0.0.1, but cannot hide that name or its origin.
        if headers.get("host", "").partition(":")[0] not in ("127.0.0.1", "localhost") or "origin" in headers:
            return 403, "The server answers programs on this machine, and no web pages."
        offered = headers.get("authorization", "").encode("latin-1")
        if not secrets.compare_digest(offered, f"Bearer {self.token}".encode()):
            return 401, "Send the token from server.json as 'Authorization: Bearer TOKEN'."
        if "transfer-encoding" in headers:
            return 411, "A request must give its Content-Length."
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return 413, f"A request may have up to {MAX_REQUEST_BYTES:,} bytes. Files are named by path."
        return None
