"""The iPad's 13 dots of benchmarks.online.accuracy, in Firefox.

python -m benchmarks.online.firefox

It needs `firefox-esr` or `firefox` on the PATH. The page runs by itself and posts its result.
"""

import json
import queue
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.online.accuracy import SCRIPT
from tests.camera.recordings import IPAD, ipad
from tests.capture.online.static_host import Files, static_host, stills

# The frame gives the page the screen's size, whatever the window's is.
_OUTER = f'<iframe src="inner.html" width="{IPAD.width_px}" height="{IPAD.height_px}"></iframe>'
_INNER = """<!doctype html><body><script type="module">
import { tracker } from "./gazelab/gazelab.js";
SCRIPT
const [lessons, tests] = STILLS, work = [];
const run = async () => {
    await participant.calibrate(lessons);
    tracker.onSample(() => work.push(tracker.workMs));
    const points = await participant.track(tests);
    return { points, work, stamps: tracker.camera.stamps, browser: navigator.userAgent };
};
const result = await run().catch((error) => ({ error: `${error} ${error.cause}` }));
fetch("result", { method: "POST", body: JSON.stringify(result) });
</script>"""
# Firefox reaches nothing but loopback: every other name goes to a proxy that is this host.
_SETTINGS = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.trr.mode": 5,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.autoplay.default": 0,
}
_results = queue.Queue()


class _Host(Files):
    def do_POST(self):
        if self.path.endswith("/result"):
            _results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_error(404)


def main():
    lessons, tests = ([still for each in part for still in stills(each)] for part in ipad(13))
    with tempfile.TemporaryDirectory() as root, static_host(Path(root), _Host) as (folder, address):
        inner = _INNER.replace("SCRIPT", SCRIPT).replace("STILLS", json.dumps([lessons, tests]))
        (folder / "inner.html").write_text(inner)
        (folder / "outer.html").write_text(_OUTER)
        (profile := Path(root, "profile")).mkdir()
        port = int(address.split(":")[2].partition("/")[0])
        settings = _SETTINGS | {f"network.proxy.{kind}_port": port for kind in ("http", "ssl")}
        lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in settings.items())
        (profile / "user.js").write_text("\n".join(lines))
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        command = [
            program,
            "--headless",
            "--no-remote",
            "--profile",
            profile,
            f"{address}outer.html",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        ) as firefox:
            try:
                result = _results.get(timeout=540)
            finally:
                firefox.terminate()
    if "error" in result:
        raise SystemExit(result["error"])
    points = np.array(result["points"], dtype=float)
    truth = np.array([(still["x"], still["y"]) for still in tests])
    misses = IPAD.px_to_cm(np.where(np.isnan(points), IPAD.centre_px, points) - truth)
    print(result["browser"], f"(time stamps: {result['stamps']})")
    print(f"Error {np.hypot(*misses.T).mean():.2f} cm, no answer in {np.isnan(points).mean():.0%}")
    print(f"Median time for a frame: {np.median(result['work']):.1f} ms")


if __name__ == "__main__":
    main()
