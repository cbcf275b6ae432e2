"""Rules for the source as a whole. import-linter holds those on imports."""

import ast
import re
from collections import Counter
from string import Formatter

from tests.conftest import ROOT
from wcrafter_addon.core.base.messages import WORDING

TREES = {
    file: ast.parse(file.read_text("utf-8"))
    for folder in ("wcrafter_addon", "server")
    for file in (ROOT / folder).rglob("*.py")
}
NODES = [node for tree in TREES.values() for node in ast.walk(tree)]


def fields_in(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def blenders(name):
    """Read without importing it, which would need bpy."""
    statements = TREES[ROOT / "wcrafter_addon/blender/problems.py"].body
    return next(
        ast.literal_eval(each.value)
        for each in statements
        if isinstance(each, ast.Assign) and each.targets[0].id == name
    )


def test_no_two_classes_share_a_name():
    names = Counter(node.name for node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_code_is_used_and_is_given_the_fields_that_its_words_need():
    used = set()
    for call in (
        node for node in NODES if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "coded"
    ):
        for code in {node.value for node in ast.walk(call.args[0]) if isinstance(node, ast.Constant)}:
            assert fields_in(WORDING[code]) <= {keyword.arg for keyword in call.keywords}, code
            used.add(code)
    assert used == set(WORDING)


def test_blender_has_words_of_its_own_wherever_the_usual_ones_name_the_command_line():
    own = blenders("WORDING")
    assert set(own) | set(blenders("BUTTONS")) <= set(WORDING)
    for code, usual in WORDING.items():
        words = own.get(code, usual)
        assert fields_in(words) <= fields_in(usual), code
        assert not re.search(r"--\w|`wcrafter \w|pip install", words), code
