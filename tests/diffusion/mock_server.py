"""A web server on loopback that answers as a test tells it to."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def serving(answer, requests=None):
    """`answer(request)` returns (status, body) or (status, body, headers). Yields the URL and requests.

    A body may be an iterator of pieces, if the headers give its length.
    """
    requests = [] if requests is None else requests

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(
                path=self.path, headers=self.headers, json=sent and json.loads(sent), url=url
            )
            request.method = self.command
            requests.append(request)
            status, body, *headers = answer(request)
            data = body if isinstance(body, bytes | Iterator) else json.dumps(body).encode()
            pieces, length = (data, None) if isinstance(data, Iterator) else ([data], len(data))
            self.send_response(status)
            for name, value in {"Content-Length": length, **dict(*headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):
                for piece in pieces if self.command != "HEAD" else ():
                    self.wfile.write(piece)

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url, requests
        finally:
            server.shutdown()
