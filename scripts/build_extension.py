"""Build the extension's zip with nothing but Python: `python -m scripts.build_extension FOLDER`."""

import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = tomllib.loads((ROOT / "blender_manifest.toml").read_text(encoding="utf-8"))
# Named one by one, so that footage or renders lying in the checkout never ship.
SHIPPED = (
    "__init__.py",
    "blender_manifest.toml",
    "constraints.txt",
    "LICENSE",
    "pyproject.toml",
    "README.md",
    "presets/**/*.toml",
    "server/**/*.py",
    "server/wcrafter_server/recognise/head.safetensors",
    "wcrafter_addon/**/*.py",
)


def build_extension(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{MANIFEST['id']}-{MANIFEST['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for pattern in SHIPPED:
            for file in sorted(ROOT.glob(pattern)):
                archive.write(file, file.relative_to(ROOT))
    return path


if __name__ == "__main__":
    print(build_extension(Path(sys.argv[1])))
