"""A plain static host with an experiment in a sub-folder, and real stills through its tracker."""

import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl

from gazelab.capture.online import init
from tests.camera.recordings import DATA

STUDY = "lab/my study"
BLANK = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script type="module">
import { tracker } from "./gazelab/gazelab.js";
window.tracker = tracker;
window.picture = async (address) => createImageBitmap(await (await fetch(address)).blob());
</script>"""

_CALIBRATE = """async ([stills, pxPerCm]) => {
    tracker.forget();
    tracker.pxPerCm = pxPerCm;
    for (const sitting of stills) {
        tracker.newSitting();
        for (const { address, x, y } of sitting) {
            await tracker.process(await picture(address));
            await tracker.teach(x, y);
        }
    }
    return tracker.fit();
}"""
_TRACK = """async (stills) => {
    const samples = [];
    for (const { address } of stills) samples.push(await tracker.process(await picture(address)));
    return samples;
}"""


class Files(SimpleHTTPRequestHandler):
    def guess_type(self, path):
        """Some hosts do not know WebAssembly."""
        return "application/octet-stream" if path.endswith(".wasm") else super().guess_type(path)

    def handle(self):
        with suppress(ConnectionError):  # A page may close during a download.
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def static_host(root, handler=Files):
    """Yields the experiment's folder and address. Real recordings are under /data."""
    folder = init(root / STUDY).folder
    (folder / "blank.html").write_text(BLANK)
    (root / "data").symlink_to(DATA)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield folder, f"http://127.0.0.1:{server.server_port}/{STUDY}/"
        finally:
            server.shutdown()


def stills(labelled):
    """The `address`, `x` and `y` of each frame that has a target."""
    files = sorted(labelled.frames.glob("*.jpg"))
    return [
        {"address": f"/data/{files[frame].relative_to(DATA).as_posix()}", "x": x, "y": y}
        for frame, x, y in labelled.targets.select("frame", "x", "y").iter_rows()
    ]


def calibrate_on(page, lessons, screen):
    """The page's window must have the screen's size."""
    scale = screen.width_px / screen.width_cm
    return page.evaluate(_CALIBRATE, [[stills(each) for each in lessons], scale])


def track_in(page, labelled):
    samples = page.evaluate(_TRACK, stills(labelled))
    numbers = {name: pl.Float64 for name in samples[0] if name != "state"}
    return pl.DataFrame(samples, schema_overrides=numbers)
