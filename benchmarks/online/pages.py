"""A page for each tracker, with the same interface as `webgazer`, on one plain host.

WebGazer is under the GPL. It is fetched into build/ and only run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.capture.online.static_host import static_host
from tests.capture.seat import FLAGS

PEER = "3.5.3"
PAGES = {"gazelab": "ours.html", f"WebGazer {PEER}": "peer/page.html"}
_HEAD = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
_BUILD = Path(__file__).resolve().parents[2] / "build" / "webgazer"


def _peer():
    _BUILD.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "deno", "cache", "-q", "--no-config", f"npm:webgazer@{PEER}"]
    settings = {**os.environ, "DENO_DIR": str(_BUILD), "DENO_NO_UPDATE_CHECK": "1"}
    subprocess.run(command, cwd=_BUILD, env=settings, check=True)
    return next(_BUILD.rglob(f"webgazer/{PEER}/dist"))


@contextmanager
def hosted():
    """Yields the experiment's folder and address."""
    with tempfile.TemporaryDirectory() as root, static_host(Path(root)) as (folder, address):
        shutil.copytree(_peer(), folder / "peer", ignore=shutil.ignore_patterns("*.map"))
        (folder / "peer/page.html").write_text(f'{_HEAD}<script src="webgazer.js"></script>')
        ours = '<script type="module" src="gazelab/gazelab.js"></script>'
        (folder / "ours.html").write_text(_HEAD + ours)
        yield folder, address


@contextmanager
def chromium(*flags):
    # WebGazer needs WebGL, which with no GPU is drawn in software.
    flags = [*FLAGS, "--enable-unsafe-swiftshader", *flags]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


def window_of(screen):
    return {"width": screen.width_px, "height": screen.height_px}
