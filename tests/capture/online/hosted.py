"""A small experiment's folder, and what its page would send."""

import json
import shutil
from pathlib import Path

import PIL.Image

from gazelab.capture import online, web
from tests.capture.uploads import bearer, new_token

_PAGE = """<!doctype html><meta name="viewport" content="width=device-width"><body>
<script type="module">
import { connect } from "./gazelab/saving.js";
window.store = await connect();
window.trial = (index, more) => store.save({ trial_index: index, time_elapsed: index, ...more });
</script>"""


def small_experiment(folder):
    """As `init` lays it out, without the tracker."""
    shutil.copytree(Path(web.__file__).with_name("static"), folder / "gazelab/web")
    shutil.copy(Path(online.__file__).with_name("static") / "saving.js", folder / "gazelab")
    (folder / "index.html").write_text(_PAGE)
    (folder / "images").mkdir()
    PIL.Image.new("RGB", (60, 40), "red").save(folder / "images/red one.png")
    return folder


def stored_rows(store, number):
    file = store.folder.rows_file(number)
    return [*map(json.loads, file.read_bytes().splitlines())] if file.exists() else []


class Visitor:
    def __init__(self, client, platform_id=None):
        self.client, self.token = client, new_token()
        joined = self.ask("PUT", "", json={"platform_id": platform_id})
        self.number = joined.raise_for_status().json()["number"]

    def ask(self, method, path, **options):
        headers = bearer(self.token)
        return self.client.request(method, f"/gazelab-api/me{path}", headers=headers, **options)

    def send(self, first, rows, page_load=1):
        body = "\n".join(map(json.dumps, rows))
        return self.ask("PUT", f"/rows/{page_load}/{first}", content=body)

    def finish(self, rows, page_load=1):
        return self.ask("PUT", "/finish", json={"page_load": page_load, "rows": rows})
