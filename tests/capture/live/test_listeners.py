import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from fastapi.staticfiles import StaticFiles
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import gazelab
from gazelab.capture.live.app import live_app
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.live.listeners import Listeners
from tests.capture.live.journey import live_server
from tests.capture.live.stand_in import Page, face

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[3] / "examples" / "jspsych"
LSL_ON_LOOPBACK = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[lab]
SessionID = gazelab-test
[log]
level = -2
"""
LSL_READER = """
import json, time, pylsl
inlets = [pylsl.StreamInlet(pylsl.resolve_byprop("type", kind, timeout=60)[0])
          for kind in ("Gaze", "Markers")]
for inlet in inlets:
    inlet.open_stream(60)
found = {"labels": inlets[0].info().get_channel_labels(),
         "xml": [inlet.info().as_xml() for inlet in inlets],
         "offsets": [inlet.time_correction(60) for inlet in inlets],
         "strangers": len(pylsl.resolve_byprop("type", "EEG", timeout=0.6))}
print(json.dumps(found), flush=True)
for inlet in (inlets[0], *inlets):
    values, stamp = inlet.pull_sample(60)
    print(json.dumps([values, stamp + time.time() - pylsl.local_clock()]))
"""


def listen(address, **options):
    return connect(f"{address.replace('http', 'ws')}/gaze", proxy=None, **options)


def test_a_listener_gets_the_screen_and_then_gaze_at_its_time_of_capture(page, address):
    left, right = face(200, 540), face(1700, 540)
    with listen(address) as listener:
        assert json.loads(listener.recv())["width_px"] == 1920
        captured = time.time() - 2
        page.fresh_frame(left, age=2)
        page.fresh_frame(right, age=0)
        first, second = (json.loads(listener.recv()) for _ in range(2))
    assert first["time"] == pytest.approx(captured, abs=0.5)
    assert first["x"] < 600 < 1300 < second["x"]
    assert (first["type"], first["state"], first["alertness"]) == ("gaze", "open", "unknown")


def test_a_listener_writes_messages_into_the_recording(page, address):
    page.ask("start")
    page.fresh_frame(face(), age=0)
    with listen(address, origin="http://localhost:8000") as listener:
        listener.recv()
        listener.send(json.dumps({"type": "message", "text": "cue", "time": (at := time.time())}))
        assert json.loads(listener.recv())["text"] == "cue"
        for wrong in ({"text": "x", "time": at * 1000}, {"text": "x" * 1001}, {}):
            listener.send(json.dumps({"type": "message", **wrong}))
            assert json.loads(listener.recv())["type"] == "error"
    saved = page.ask("stop")
    recording = gazelab.read(Path(saved["folder"], f"{saved['name']}.gaze"))
    [(seconds, text)] = recording.messages.rows()
    assert text == "cue"
    assert recording.metadata["clock"]["origin"] + seconds == pytest.approx(at, abs=0.5)


@pytest.mark.parametrize("origin", ["http://localhost:8001", "https://example.org", "null"])
def test_other_sites_cannot_listen(address, origin):
    with pytest.raises(InvalidStatus, match="403"), listen(address, origin=origin):
        pass


def test_an_allowed_site_cannot_take_the_place_of_the_page(address):
    url = f"{address.replace('http', 'ws')}/page"
    with pytest.raises(InvalidStatus, match="403"), connect(url, origin="http://localhost:8000"):
        pass


@pytest.mark.parametrize("origin", ["*", "null", "file:///home/study.html", "localhost:8000"])
def test_only_a_real_site_can_be_allowed(cli, tmp_path, origin):
    result = cli("live", "-o", tmp_path, "--allow-origin", origin)
    assert (result.returncode, "Give one site" in result.stderr) == (1, True)


def test_a_slow_listener_loses_the_oldest_and_holds_up_nobody():
    listeners = Listeners()
    with listeners.join() as slow:
        for number in range(1000):
            listeners.tell({"type": "gaze", "time": number})
        kept = [slow.get_nowait()["time"] for _ in range(slow.qsize())]
    assert kept == list(range(970, 1000))


@pytest.mark.parametrize("option", ["--lsl", "--lsl-network"])
def test_lab_streaming_layer_gets_gaze_and_markers_on_its_own_clock(tmp_path, option):
    (config := tmp_path / "lsl_api.cfg").write_text(LSL_ON_LOOPBACK)
    env = {**os.environ, "LSLAPICFG": str(config)}
    with (
        live_server(tmp_path, option, env=env) as (server, address),
        subprocess.Popen([sys.executable, "-c", LSL_READER], stdout=-1, env=env) as reader,
    ):
        page, open_eyes, shut = Page(address), face(), face(openness=0)
        found = json.loads(reader.stdout.readline())
        sockets = psutil.Process(server.pid).net_connections()
        captured = time.time() - 2
        gaze = page.fresh_frame(open_eyes, age=2)["gaze"]
        page.ask("mark", time=page.time + 0.25, text="SIGN gr\u00fcn" * 40)
        page.fresh_frame(shut, age=0)
        (first, stamp), (second, _), (marker, marked) = map(json.loads, reader.stdout)
    assert (found["labels"], found["strangers"]) == (
        ["x", "y", "confidence", "openness", "closed"],
        0,
    )
    assert found["offsets"] == pytest.approx([0, 0], abs=0.05)
    reached_at = {own.laddr.ip for own in sockets}
    texts = {text for xml in found["xml"] for text in ElementTree.fromstring(xml).itertext()}
    if option == "--lsl":
        assert reached_at == {"127.0.0.1"}
        assert {"localhost", "gazelab-local"} <= texts
        assert socket.gethostname() not in texts - {"localhost"}
    else:
        assert "0.0.0.0" in reached_at
    assert first[:2] == pytest.approx([gaze["x"], gaze["y"]])
    assert stamp == pytest.approx(captured, abs=0.5)
    assert (first[4], second[4], str(second[0])) == (0, 1, "nan")
    assert (marker, marked - stamp) == (["SIGN gr\u00fcn" * 40], pytest.approx(0.25, abs=0.05))


@pytest.mark.browser
def test_the_example_extension_reads_gaze_only_from_an_allowed_site(sit, serve, tmp_path):
    allowed, stranger = (serve(StaticFiles(directory=EXAMPLE)) for _ in range(2))
    address = serve(live_app(LiveFolder(tmp_path), guests=[allowed]))
    browser, camera = sit(gazelab.Screen(960, 540, 34.4, 19.4)).page, Page(address)

    def join(site):
        browser.goto(f"{site}/gazelab-extension.js")
        browser.add_script_tag(url=f"{site}/gazelab-extension.js")
        return browser.evaluate(
            "url => (window.own = new GazelabExtension()).initialize({ url })"
            ".then(() => own.on_load(), (error) => error.message)",
            f"{address.replace('http', 'ws')}/gaze",
        )

    assert "--allow-origin" in join(stranger)
    assert join(allowed) is None
    gaze = camera.fresh_frame(face(), age=0)["gaze"]
    browser.wait_for_function("own.samples.length")
    [sample] = browser.evaluate("own.on_finish().webgazer_data")
    assert (sample["x"], sample["y"]) == pytest.approx((gaze["x"] / 2, gaze["y"] / 2))
    camera.socket.close()
