import sys
import tomllib
from pathlib import Path

import pytest

from gazelab.core.errors import EXTRAS, GazelabError, require


def test_install_lines_are_those_of_the_project_file():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    for extra, members in EXTRAS.items():
        assert set(members.values()) <= set(project["project"]["optional-dependencies"][extra])


def test_one_line_installs_all_that_is_missing(monkeypatch):
    for module in ("fastapi", "psycopg"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(GazelabError) as raised:
        require("The server", "json", "fastapi", "psycopg")
    assert str(raised.value) == (
        "The server needs fastapi, psycopg, from gazelab's extra 'capture'. "
        'Install with: pip install "fastapi" "psycopg[binary]>=3"'
    )


def test_the_first_module_is_returned():
    assert require("Reading", "sys", "json") is sys
