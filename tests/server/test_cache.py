import os
import subprocess
import sys

import pytest

from wcrafter_server.base.cache import leased, trim


@pytest.fixture(autouse=True)
def small_cache(home, monkeypatch):
    monkeypatch.setenv("WCRAFTER_CACHE_GB", "0.00025")


def add(footage, name, used_at=None):
    with leased(footage) as group:
        entry = group / name
        entry.mkdir()
        (entry / "data").write_bytes(bytes(100_000))
        if used_at:
            os.utime(entry, (used_at, used_at))
    return entry


def test_the_least_recently_used_entry_goes_first():
    entries = [add("a", "one", 200), add("b", "two", 100), add("a", "three")]
    assert [entry.exists() for entry in entries] == [True, False, True]


def test_an_entry_in_use_stays_until_its_user_dies():
    oldest = add("a", "one", 100)
    script = "from wcrafter_server.base.cache import leased\nwith leased('a'):\n print(flush=True)\n input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as user:
        user.stdout.readline()
        others = [add("b", "two", 200), add("c", "three", 300)]
        assert [entry.exists() for entry in (oldest, *others)] == [True, False, True]
        user.kill()
    add("d", "four")
    assert not oldest.exists()


def test_eviction_takes_nothing_of_the_users(home, tmp_path):
    takes = tmp_path / "takes"
    takes.mkdir()
    (takes / "take.mp4").write_bytes(bytes(500_000))
    with leased("a") as group:
        (group / "link").symlink_to(takes)
    (home / "cache/my shot").mkdir()
    (home / "cache/my shot/shot.json").write_text("{}")
    assert trim(-1) == 0
    assert (takes / "take.mp4").exists()
    assert (home / "cache/my shot/shot.json").exists()
    assert not group.exists()
