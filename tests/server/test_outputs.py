"""No command costs a user a file, and no record outlives what it says."""

import json
import shutil
import signal
import subprocess

import pytest

from tests.server.helpers import WCRAFTER, digests, wcrafter


@pytest.fixture
def film(street, tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(street.folder.parent, tmp_path, dirs_exist_ok=True)


def render(output, *options):
    assert wcrafter("render", "shot", "-o", f"take/{output}", "--overwrite", *options) == 0


def vouched(film):
    """Each manifest's frames with their seed."""
    manifests = [json.loads(file.read_text()) | {"file": file} for file in (film / "take").glob("*.json")]
    assert all(each["manifest"] == str(each["file"]) for each in manifests)
    return {each["frames"]: each["seed"] for each in manifests}


@pytest.mark.parametrize(
    "command",
    [
        "solve frames -o home/cache/0123456789abcdef/shot",
        "passes shot -o home/cache/0123456789abcdef/passes",
        "export shot -o home/cache/0123456789abcdef/shot.npz",
        "import shot.npz -o home/cache/0123456789abcdef/shot",
        "anchor shot -o home/cache/0123456789abcdef/anchors",
        "score frames frames --sheet home/cache/0123456789abcdef/sheet.png",
    ],
)
def test_nothing_is_written_where_the_cache_would_evict_it(film, capsys, command):
    assert wcrafter("export", "shot", "-o", "shot.npz") == 0
    assert wcrafter(*command.split()) == 1
    assert "inside the cache" in capsys.readouterr().err
    assert not (film / "home/cache/0123456789abcdef").exists()


@pytest.mark.parametrize("footage", ["passes/depth", "passes/depth/####.png", "link/####.png"])
def test_passes_never_replace_the_footage(film, capsys, footage):
    (film / "passes/depth").mkdir(parents=True)
    (film / "link").mkdir()
    for number, file in enumerate(sorted((film / "frames").iterdir()), 1):
        (film / f"link/{number:04d}.png").symlink_to(file.rename(film / f"passes/depth/{number:04d}.png"))
    assert wcrafter("adjust", "shot", "--footage", footage) == 0
    before = digests(film / "passes")
    assert wcrafter("passes", "shot", "-o", "passes", "--overwrite") == 1
    assert "is the footage itself" in capsys.readouterr().err
    assert digests(film / "passes") == before


def test_an_export_never_replaces_its_shot(film):
    before = digests(film / "shot", "**/*")
    assert wcrafter("export", "shot", "-o", "shot/cameras.npz", "--overwrite") == 1
    assert digests(film / "shot", "**/*") == before


def test_manifests_vouch_only_for_the_frames_that_are_still_their_takes(film):
    render("f.####.png", "--seed", 1)
    render("f.####.png", "--seed", 2, "--frames", "1-3")
    assert vouched(film) == {"1-3": 2, "4-6": 1}
    render("f.0005.png", "--seed", 3, "--frames", 5)
    assert vouched(film) == {"1-3": 2, "4-4": 1, "5-5": 3, "6-6": 1}
    render("f.%04d.png", "--seed", 4, "--frames", "3-5")
    assert vouched(film) == {"1-2": 2, "3-5": 4, "6-6": 1}
    render("other.####.png", "--seed", 5)
    assert vouched(film) == {"1-2": 2, "3-5": 4, "6-6": 1, "1-6": 5}


def test_a_diffusion_takes_files_go_with_the_last_of_its_frames(film, tiny_models):
    render("f.####.png", "--engine", "diffusion", "--models", tiny_models, "--frames", "1-2")
    extras = film / "take/f.0001-0002.png.files"
    made = set(digests(extras, "*"))
    assert {"anchor.png", "generated.0001-0002.mp4"} <= made
    for name in ("a.mp4.files", "b.mp4.files"):
        shutil.copytree(extras, film / "take" / name)
    (film / "take/b.mp4.files/painted.png").write_text("mine")

    render("f.####.png", "--frames", 1)
    assert set(digests(extras, "*")) == made
    render("f.####.png", "--frames", 2)
    assert not extras.exists()

    assert wcrafter("render", "shot", "-o", "take/a.mp4") == 1
    render("a.mp4")
    render("b.mp4", "--anchor", "take/b.mp4.files/anchor.png")
    assert set(digests(film / "take", "*.files/*")) == {"b.mp4.files/painted.png", "b.mp4.files/anchor.png"}


@pytest.mark.parametrize("command", ["solve long -o made/shot", "render long -o made/o.mp4"])
def test_sigterm_during_a_solve_is_quiet_and_leaves_no_draft(film, command):
    (film / "long").mkdir()
    for number in range(300):
        (film / f"long/{number}.png").symlink_to(film / f"frames/street.000{number % 6 + 1}.png")
    with subprocess.Popen([*WCRAFTER, *command.split()], stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if line.startswith("Reading the footage"))  # pycolmap is loaded
        running.send_signal(signal.SIGTERM)
        said = running.stderr.read()
    assert running.returncode == 128 + signal.SIGTERM
    assert all(line.endswith(("%", "left")) for line in said.splitlines())
    assert not list(film.rglob(".partial-*"))
