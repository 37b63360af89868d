"""What holds for the whole library: its examples run, and its messages suit Python's users."""

import ast
import doctest
import importlib
import re
from pathlib import Path

import pytest

import gazelab

PACKAGE = Path(gazelab.__file__).parent
SOURCES = {
    ".".join(("gazelab", *path.relative_to(PACKAGE).with_suffix("").parts)): path.read_text("utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, text in SOURCES.items() if ">>> " in text])
def test_the_examples_in_docstrings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name.removesuffix(".__init__"))
    failed, tried = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (failed, tried > 0) == (0, True)


def test_no_message_tells_python_to_give_a_flag():
    """A whole command, to be typed as it is, may have its flags."""
    flagged = [
        f"{name}: {node.value[:80]}"
        for name, text in SOURCES.items()
        if not name.startswith("gazelab.cli") and "--" in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(r"\s--[a-z]{2}", node.value)
        and not re.search(r"(gazelab|torchrun|dask|pip|python -m) .*--", node.value)
    ]
    assert flagged == []


def test_subpackages_load_on_first_use():
    assert callable(gazelab.report.write_report)
    assert {"camera", "fatigue", "saliency", "study"} <= set(dir(gazelab))
