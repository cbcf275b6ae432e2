"""Every example in the manual of 0.1.0 runs as it was printed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.build_extension import build_extension
from tests.blender.window import clean_environment, install_zip
from tests.conftest import require
from tests.released import props
from tests.server.helpers import Server, digests, wcrafter
from wcrafter_addon.core import presets
from wcrafter_addon.core.client import Client
from wcrafter_server.engines.diffusion.model_sets import PREFERENCE, load_model_set

_, *_PARTS = re.split(r"(?m)^## (.*)$", Path(__file__).with_name("manual.md").read_text("utf-8"))
PAGES = {
    page: re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text)
    for page, text in zip(_PARTS[::2], _PARTS[1::2], strict=True)
}
# These install, download or need a cluster. test_install, test_cluster and test_real_blender do their work.
NOT_RUN = re.compile(r"^(make|pip|hf|ray|export) |--ray |set_up_server|^wcrafter score .*--allow-download")

QUICK_TO_RENDER = """
scene = bpy.context.scene
scene.render.engine, scene.cycles.use_denoising = "CYCLES", False
scene.frame_end = scene.cycles.samples = scene.render.resolution_percentage = 2
"""


def blocks(page, language):
    return [text for kind, text in PAGES[page] if kind == language]


def commands(page):
    lines = (re.sub(r"\s+# .*", "", line) for text in blocks(page, "sh") for line in text.splitlines())
    return [line for line in lines if not NOT_RUN.search(line)]


def run_commands(page, blender=None):
    assert commands(page)
    for line in commands(page):
        program, *arguments = shlex.split(line)
        output = Path(arguments[arguments.index("-o") + 1]) if "-o" in arguments else None
        if output and "#" not in output.name:  # a page may give several ways to one name
            shutil.rmtree(output, ignore_errors=True)
            for file in (output, Path(f"{output}.json")):
                file.unlink(missing_ok=True)
        if "anchors/ONE_OF_THEM.png" in arguments:
            shutil.copy("anchors/anchor-2.png", "anchors/ONE_OF_THEM.png")
        if program == "blender":
            subprocess.run([blender, *arguments], check=True, timeout=300)
        else:
            assert (program, wcrafter(*arguments)) == ("wcrafter", 0), line
        assert not output or list(output.parent.glob(output.name.replace("####", "*"))), line


@pytest.fixture
def film(tmp_path, monkeypatch):
    environment = clean_environment(tmp_path)
    for name in ("BLENDER_USER_RESOURCES", "WCRAFTER_HOME"):
        monkeypatch.setenv(name, environment[name])
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tiny_sets(film, monkeypatch):
    """Under the names of the real sets, whose weights are a hundred gigabytes."""
    from tests.tiny_models import write_tiny_models

    tiny = write_tiny_models(film / "tiny")
    monkeypatch.setattr(presets, "PRESETS", shutil.copytree(presets.PRESETS, film / "presets"))
    for name in PREFERENCE:
        text = tiny.read_text().replace('"./', f'"{tiny.parent.as_posix()}/')
        (film / f"presets/models/{name}.toml").write_text(text)


def test_every_page_is_run_below():
    source = Path(__file__).read_text("utf-8")
    assert [page for page in PAGES if not re.search(rf'(run_commands|blocks)\("{page}"', source)] == []


def test_rendering_and_scoring(film):
    props.movie(film / "clip.mp4", 3)
    props.frames(film / "other/rain.####.png", range(1, 4))
    run_commands("README")
    run_commands("physical-engine")
    run_commands("scores")


def test_footage(film):
    props.movie(film / "Été à Zürich.MOV", 2)
    props.movie(film / "clip.mp4", 180)
    props.frames(film / "plates/sh010.####.exr", range(1001, 1003))
    run_commands("footage")


def test_commands_and_the_diffusion_engine(film, tiny_sets):
    props.movie(film / "street.mp4", 40)
    props.frames(film / "plate.####.exr", range(1001, 1003))
    props.shot(film / "street.shot")
    run_commands("commands")
    shutil.rmtree("snow.mp4.files")
    run_commands("diffusion-engine")
    run_commands("models")


def test_solving_and_importing(film):
    props.movie(film / "street.mp4", 2, (1920, 1080))
    props.reconstructions(film)
    run_commands("solving")


def test_the_preset_the_model_set_and_the_particle_operator(film):
    (film / "gust.toml").write_text(*blocks("formats", "toml"))
    assert presets.load_preset("gust.toml").timeline(range(1100, 1101)).at(1100).wind_speed == 9
    (film / "mine.toml").write_text(*blocks("models", "toml"))
    assert load_model_set("mine.toml").video.steps == 30
    props.shot(film / "street.shot")
    subprocess.run([sys.executable, "-c", *blocks("particles", "python")], check=True)
    assert len(digests(film / "passes")) == 15


def test_http(film, monkeypatch):
    require(shutil.which("curl") and shutil.which("jq"), "curl and jq")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    props.movie(film / "street.mp4", 3)
    (shell,), (python,) = blocks("http-api", "sh"), blocks("http-api", "python")
    shell, python = (text.replace('"/film/', f'"{film}/') for text in (shell, python))
    try:
        with (film / "said").open("w") as said:
            subprocess.run(["bash", "-ec", shell], stdout=said, check=True, timeout=300)
        assert '"state":"done"' in (film / "said").read_text()
        assert subprocess.check_output([sys.executable, "-c", python], text=True) == "done physical\n"
    finally:
        if client := Client.find():
            client.stop()


def test_batches(film, blender):
    install_zip(blender, film, os.environ)
    takes, dataset = blocks("batches", "toml")
    props.movie(film / "clips/street.mp4", 2)
    props.frames(film / "plates/harbour.####.exr", range(1001, 1097))
    props.blend_with_shot(blender, film / "scenes/square.blend", range(1, 3))
    props.frames(film / "plate.####.exr", range(1001, 1049))
    (film / "looks").mkdir()
    (film / "looks/our-storm.toml").write_text('based_on = "storm"')
    (film / "jobs.toml").write_text(takes)
    run_commands("batches")
    assert len(list(film.glob("takes/manifests/*/*.json"))) == 36

    for pattern in ("cityscapes/leftImg8bit", "cityscapes/gtFine", "logs/a/image", "logs/a/label"):
        props.frames(film / pattern / "####.png", [1])
    (film / "dataset.toml").write_text(dataset)
    assert wcrafter("batch", "dataset.toml") == 0
    assert len(digests(film / "adverse/fog_seed=0")) == 4


def test_blender(film, blender):
    install_zip(blender, film, os.environ)
    build_extension(film).replace(film / "wcrafter-0.1.0.zip")
    props.blend_with_shot(blender, film / "snow.blend", range(1001, 1101))
    props.movie(film / "plate.mov", 3)
    props.blend(blender, film / "cg.blend", QUICK_TO_RENDER)
    script = ["--python-exit-code", "1", "--python-expr", *blocks("blender", "python")]
    with Server():  # a sandboxed Blender may not see this Python from here, to start one itself
        run_commands("blender", blender)
        run_commands("tutorial", blender)
        subprocess.run([blender, "-b", "cg.blend", *script], check=True, timeout=300)
    assert len(list(film.glob("cg_takes/take_*/take.json"))) == 3
