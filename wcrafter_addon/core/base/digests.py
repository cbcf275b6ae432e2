"""Short names for content, for fingerprints and cache keys."""

import hashlib
import json
from pathlib import Path

DIGITS = 16
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()[:DIGITS]


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGITS]


def sampled_digest(file: Path) -> str:
    """From the size and a megabyte spread through the file, for a movie where its frames cannot be found."""
    size = file.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with file.open("rb") as stream:
        for sample in range(_SAMPLES):
            stream.seek(size * sample // _SAMPLES)
            digest.update(stream.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:DIGITS]


def stamp(file: Path) -> tuple[int, ...]:
    """Changes when the file is written, even if its date is put back. Copying changes it too."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
