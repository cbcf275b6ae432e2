"""Fetching weights, and what happens with none. The Hub's library reads its settings once, so commands get
processes of their own."""

import json
import subprocess

import pytest

from tests.server.helpers import WCRAFTER, baked, digests, filmed_shot
from tests.server.mock_hub import empty_cache, mock_hub, no_weights_and_no_network
from wcrafter_addon.core.protocol import RenderRequest

JOBS = 'output = "out"\nformat = "png"\n{top}\n[[shots]]\nfootage = "{footage}"\n{own}'


def run(*arguments):
    return subprocess.run([*WCRAFTER, *map(str, arguments)], capture_output=True, text=True)


def job_file(folder, footage="shot", top="", own=""):
    (folder / "jobs.toml").write_text(JOBS.format(top=top, own=own, footage=footage))
    return folder / "jobs.toml"


@pytest.fixture
def offline(monkeypatch, tmp_path):
    yield from no_weights_and_no_network(monkeypatch, tmp_path)


@pytest.fixture
def bare(tmp_path):
    return filmed_shot(tmp_path, count=2, classes=None)


@pytest.mark.parametrize(("name", "count", "lister"), [("recognition", 3, "models"), ("depth", 2, "doctor")])
def test_weights_are_fetched_once_and_listed(name, count, lister, tmp_path, monkeypatch):
    with mock_hub() as (url, requests):
        empty_cache(monkeypatch, tmp_path, url)
        assert "Downloading" in run("models", name).stderr
        assert run("models", name).returncode == 0
    assert sum(each.method == "GET" and "/resolve/" in each.path for each in requests) == 2 * count
    rows = run(lister).stdout.partition(f"\n{name}: " if name == "depth" else f"{name}: ")[2].splitlines()
    assert [row.split()[0] for row in rows[1 : 1 + count]] == ["downloaded"] * count


def test_a_failed_download_is_one_line(offline):
    done = run("models", "depth")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "Error: depth-anything/DA3-BASE could not be downloaded: the Hub cannot be reached.",
    )


@pytest.mark.parametrize("source", ["shot", "frames"])
def test_a_whole_take_renders_from_geometry_and_says_so(offline, bare, tmp_path, source):
    done = run("render", tmp_path / source, "-o", tmp_path / "take.mp4")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("geometry alone") == 1
    assert "wcrafter models recognition" in done.stderr
    assert "Retrying" not in done.stderr
    assert json.loads((tmp_path / "take.mp4.json").read_text())["shot"]["recognition"] is None


def test_a_farms_range_is_refused_unless_recognition_is_off(offline, bare, street, tmp_path):
    part = "-o", tmp_path / "out/f.####.png", "--frames", "2"
    done = run("render", bare.folder, *part)
    assert (done.returncode, "--no-recognition" in done.stderr, digests(tmp_path / "out")) == (1, True, {})
    done = run("render", bare.folder, *part, "--no-recognition")
    assert (done.returncode, "Warning" in done.stderr) == (0, False)
    assert run("render", street.folder, *part, "--overwrite").returncode == 0  # it has its classes


def test_http_refuses_a_take_of_a_batch_and_warns_of_any_other(offline, bare, own_server, tmp_path):
    names = baked(bare, tmp_path / "passes"), str(tmp_path / "take.mp4")
    refused = own_server.run(RenderRequest(*names, in_batch=True, fetch=False))
    assert (refused.code, refused.fields["cause"]["fields"]["why"]["code"]) == (
        "would_not_match",
        "downloads_off",
    )
    assert [each["code"] for each in own_server.run(RenderRequest(*names)).result["notices"]] == [
        "not_recognised"
    ]


def test_a_batch_and_its_dry_run_are_refused_unless_recognition_is_off(offline, bare, tmp_path):
    jobs, off = job_file(tmp_path), "recognition = false"
    for done in (run("batch", jobs, "--dry-run"), run("batch", jobs)):
        assert (done.returncode, "would not match" in done.stderr) == (1, True)
    assert run("batch", jobs, "--no-recognition").returncode == 0
    assert len(digests(tmp_path / "out")) == 2
    assert run("batch", job_file(tmp_path, top=off)).returncode == 0
    assert run("batch", job_file(tmp_path, own=off), "--dry-run").returncode == 0
    assert run("batch", job_file(tmp_path, top=off, own="recognition = true"), "--dry-run").returncode == 1


def test_a_dry_run_downloads_nothing(bare, tmp_path, monkeypatch):
    monkeypatch.delenv("WCRAFTER_RECOGNITION")
    with mock_hub() as (url, requests):
        empty_cache(monkeypatch, tmp_path, url)
        assert run("batch", job_file(tmp_path), "--dry-run").returncode == 0
    assert {each.method for each in requests if "/resolve/" in each.path} == {"HEAD"}


def test_a_blend_file_in_a_batch_is_refused_too(offline, bare, blender_with_addon, tmp_path):
    script = f"import bpy; bpy.ops.wcrafter.open_shot(filepath='{bare.folder}'); "
    script += f"bpy.ops.wm.save_as_mainfile(filepath='{tmp_path}/scene.blend')"
    subprocess.run([blender_with_addon, "-b", "--python-exit-code", "1", "--python-expr", script], check=True)
    jobs = job_file(tmp_path, "scene.blend")
    assert run("batch", jobs).returncode == 1
    (take,) = json.loads((tmp_path / "out/summary.json").read_text())["takes"].values()
    assert (take["code"], "cannot be reached" in take["error"]) == ("would_not_match", True)
    assert run("batch", jobs, "--no-recognition").returncode == 0
