import gzip
import json
import re
import subprocess
import sys

import pytest

from gazelab.camera.calibration import gaze_map
from gazelab.capture.online import init
from gazelab.capture.online.method import method_files
from gazelab.core.errors import ModelError, OutputError
from gazelab.models import ModelStore
from gazelab.models.browser import ONLINE_CATALOG

pytestmark = pytest.mark.slow


def test_init_keeps_what_the_researcher_wrote(tmp_path):
    (tmp_path / "images").mkdir()
    names = ["a #1.jpg", "b<script>\\.PNG"]
    for name in (*names, "notes.txt", "._a.jpg"):
        (tmp_path / "images" / name).touch()
    page = init(tmp_path).page
    listed = re.search(r"const IMAGES = (.*?\]);", page.read_text(), re.DOTALL)[1]
    assert json.loads(listed) == [f"images/{name}" for name in names]
    assert "<" not in listed

    page.write_text("mine")
    (tmp_path / "gazelab/gazelab.js").write_text("edited")
    with pytest.raises(OutputError, match=r"gazelab.js has changed.*overwrite"):
        init(tmp_path)
    (tmp_path / "gazelab/gazelab.js").unlink()
    assert not init(tmp_path).page_is_new
    assert page.read_text() == "mine"
    assert (tmp_path / "gazelab/gazelab.js").exists()
    with pytest.raises(OutputError, match="is a file"):
        init(page)


def test_init_needs_no_web_server():
    code = "import sys; from gazelab.capture.online import init; sys.exit('fastapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_constant_that_changes_in_python_reaches_the_browser(monkeypatch):
    monkeypatch.setattr(gaze_map, "_DOT_NOISE", 0.123)
    assert b'"DOT_NOISE": 0.123' in method_files(ModelStore())["method.js"]


def test_every_constant_that_a_script_names_is_written_out(site):
    library = site[0] / "gazelab"
    text = (library / "models/method.js").read_text()
    method = json.loads(text[text.index("{") : text.rindex(";")])
    scripts = "".join(path.read_text() for path in library.glob("[tp]*/*.js"))
    used = re.findall(r"method\.(\w+)\.([A-Z_]+)", scripts)
    for names, module in re.findall(r"const \{ ([A-Z_, ]+) \} = method\.(\w+)", scripts):
        used += [(module, name) for name in names.split(", ")]
    assert len(used) > 80
    assert [pair for pair in used if pair[1] not in method[pair[0]]] == []


def test_the_download_before_tracking_is_no_larger_than_webgazers(site):
    later = ("compat", "far-faces", ".txt", ".d.ts", ".gazelab-records")
    files = [f for f in site[0].glob("gazelab/**/*.*") if not any(map(str(f).count, later))]
    assert 5e6 < sum(len(gzip.compress(file.read_bytes(), 6)) for file in files) < 5.8e6


def test_packages_come_from_the_users_registry(site, tmp_path, monkeypatch):
    """The plain host has no packages."""
    registry = site[1].partition("lab")[0]
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", registry)
    with pytest.raises(ModelError, match=r"Deno says: .*does not exist\.\nCheck the registry"):
        ModelStore(tmp_path, ONLINE_CATALOG[:1]).fetch()
    assert [path.name for path in tmp_path.iterdir() if path.name != ".lock"] == []
