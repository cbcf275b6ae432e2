import re

import pytest

from tests.conftest import ROOT
from wcrafter_addon.core.presets import preset_names
from wcrafter_addon.core.weather.controls import CONTROLS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_manual_lists_every_control_with_its_default_and_every_preset():
    page = (ROOT / "docs/controls.md").read_text(encoding="utf-8")
    rows = [f"| `{name}` | {control.default:g} |" for name, control in CONTROLS.items()]
    assert [row for row in rows + [f"| `{name}` |" for name in preset_names()] if row not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_modules_that_the_architecture_names_are_there():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    sources = [path for folder in ("wcrafter_addon", "server") for path in (ROOT / folder).rglob("*")]
    assert len(named) > 50
    assert [
        name for name in named if not (ROOT / name).exists() and not any(path.match(name) for path in sources)
    ] == []
