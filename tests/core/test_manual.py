import re

import pytest

from tests.conftest import ROOT
from wcrafter_addon.core.presets import preset_names
from wcrafter_addon.core.weather.controls import CONTROLS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_manual_lists_every_control_with_its_default_and_every_preset():
    page = (ROOT / "docs/controls.md").read_text(encoding="utf-8")
    rows = [f"| `{name}` | {control.default:g} |" for name, control in CONTROLS.items()]
    assert [row for row in rows + [f"| `{name}` |" for name in preset_names()] if row not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
