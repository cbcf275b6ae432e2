"""A Hugging Face Hub on loopback that serves folders, and can be slow, break off, or be gated."""

import hashlib
import re
from dataclasses import dataclass, field

from tests.diffusion.mock_server import serving

COMMIT = "c0ffee00" * 5
TOKEN = "hf_secretOfTheTests"


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def etag(name, data):
    if name.endswith((".safetensors", ".gguf")):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@dataclass
class Hub:
    repositories: dict  # each one's files by name. One whose name has "gated" in it needs TOKEN.
    xet: bool = False  # it says that large files are on Xet, as the real one does
    sends: object = None  # turns a large file's remaining bytes into the pieces that are sent
    requests: list = field(default_factory=list)

    def serving(self):
        return serving(self.answer, self.requests)

    @property
    def fetches(self):
        return [each for each in self.requests if each.method == "GET" and "/resolve/" in each.path]

    def answer(self, request):
        place = re.fullmatch(
            r"(/api/models)?/([^/]+/[^/]+)/?(\w*)/?(\w*)/?(.*)", request.path.partition("?")[0]
        )
        if not place or place[2] not in self.repositories:
            return 404, b"", {"X-Error-Code": "RepoNotFound"}
        _, repository, verb, _, name = place.groups()
        files = self.repositories[repository]
        if verb == "tree":
            return 200, [
                {"type": "file", "path": name, "size": len(data), "oid": etag("", data)}
                for name, data in files.items()
            ]
        if verb != "resolve":
            return 200, {"id": repository, "sha": COMMIT}
        if "gated" in repository and request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, b"", {"X-Error-Code": "GatedRepo"}
        data, start = files[name], int(request.headers.get("Range", "=0-").split("=")[1].split("-")[0])
        headers = {"ETag": etag(name, data), "X-Repo-Commit": COMMIT, "Content-Length": len(data) - start}
        is_large = len(headers["ETag"]) == 64
        if is_large and self.xet:
            headers |= {"X-Xet-Hash": headers["ETag"], "X-Xet-Refresh-Route": f"{request.url}/xet-token"}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = self.sends(data[start:]) if is_large and self.sends else data[start:]
        return 206 if start else 200, body, headers
