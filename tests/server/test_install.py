import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from scripts.build_extension import build_extension
from tests.conftest import ROOT, WITHOUT_TORCH, require
from wcrafter_server.recognise.weights import HEAD_FILE

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_renders_outside_the_checkout(street, tmp_path, origin):
    require(origin == "wheel" or (ROOT / ".git").exists(), "a git checkout")
    source = ROOT if origin == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("wcrafter-*.whl")
    assert zipfile.ZipFile(wheel).read("wcrafter_server/recognise/head.safetensors") == HEAD_FILE.read_bytes()

    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", folder, "install", "--no-deps", "--no-index", wheel], check=True)
    # It borrows the libraries, but not the editable install, as .pth files do not nest.
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "libraries.pth").write_text(str(Path(pytest.__file__).parents[1]))

    where = "import wcrafter_addon as a, wcrafter_server as s; print(a.__file__, s.__file__, sep='\\n')"
    found = subprocess.check_output([folder / "bin/python", "-c", where], cwd=tmp_path, text=True)
    assert [Path(line).parents[1] for line in found.splitlines()] == [packages, packages]
    render = ["render", street.footage / "street.0001.png", "-o", "snow.png", "--preset", "snow-heavy"]
    subprocess.run([folder / "bin/wcrafter", *render], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "snow.png.json").read_text())["timeline"]["controls"]["snow"] == 1


def test_the_extension_carries_the_fitted_head(tmp_path):
    with zipfile.ZipFile(build_extension(tmp_path)) as archive:
        assert archive.read(HEAD_FILE.relative_to(ROOT).as_posix()) == HEAD_FILE.read_bytes()


def test_the_newest_libraries_render_a_movie(street, tmp_path):
    """`pip install .` knows nothing of constraints.txt, and a newer Python gets newer releases."""
    python, folder = os.environ.get("OTHER_PYTHON", sys.executable), tmp_path / "environment"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", python, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, "--excludes", WITHOUT_TORCH, ROOT], check=True)
    for source, output in ((street.footage, "rain.mp4"), ("rain.mp4", "more.mov")):
        subprocess.run([folder / "bin/wcrafter", "render", source, "-o", output], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "more.mov.json").read_text())["frames"] == "1-6"
