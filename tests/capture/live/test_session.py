import time
from pathlib import Path

import httpx
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

import gazelab
from gazelab.camera import Calibration, calibration_dots, load_model
from gazelab.capture.live.app import FRAME_HEADER, live_app
from gazelab.capture.live.calibration import VALIDATION_DOTS
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.live.journal import Journal
from gazelab.events.measures.quality import data_quality
from gazelab.events.measures.stimuli import Placement
from gazelab.report.plots.scene import load_stimulus
from tests.camera.toy_network import write_toy
from tests.capture.live.journey import live_server
from tests.capture.live.stand_in import SCREEN, Page, face, jpeg_of

pytestmark = pytest.mark.slow

CALIBRATION_DOTS = calibration_dots(SCREEN).tolist()
CHECK = (VALIDATION_DOTS * SCREEN.size_px).tolist()
EMPTY_ROOM = jpeg_of(np.full((480, 640, 3), 150, np.uint8))


def run(page, purpose, places, **options):
    return page.ask("end_dots", dots=page.show_dots(purpose, places, **options))


def send_image(address, name):
    httpx.put(f"{address}/stimulus", params={"file": name}, content=face()).raise_for_status()


def stop(page):
    saved = page.ask("stop")
    return saved["name"], Path(saved["folder"], f"{saved['name']}.gaze")


def test_validation_dots_are_not_calibration_dots():
    apart = np.linalg.norm(np.array(CHECK)[:, None] - CALIBRATION_DOTS, axis=2)
    assert apart.min() > 150


def test_calibrating_validating_recentring_and_reusing(page, address, tmp_path):
    name = run(page, "calibrate", CALIBRATION_DOTS)["name"]
    assert Calibration.load(tmp_path / name).summary.n_dots == 13
    good = run(page, "validate", CHECK)
    assert (good["grade"], good["missed"]) == ("good", 0)

    # 400 px are 7.2 cm, which at 50 cm are about 8 degrees.
    askew = {"looks_at": lambda x, y: face(x - 400, y)}
    poor = run(page, "validate", CHECK, **askew)
    assert poor["grade"] == "poor"
    assert (poor["px"], poor["cm"], poor["deg"]) == pytest.approx((400, 7.2, 7.8), rel=0.2)
    run(page, "recentre", [(960, 540)] * 2, **askew)
    assert run(page, "validate", CHECK, **askew)["px"] < 120

    for person, count in (("P01", 2), ("p0", 0), ("", 0)):
        assert len(httpx.get(f"{address}/settings?name={person}").json()["calibrations"]) == count
    page.ask("load", calibration=name)
    assert run(page, "validate", CHECK)["px"] == pytest.approx(good["px"], abs=5)

    page.frame(face(size=(800, 600)))
    assert "another camera" in page.refusal("load", calibration=name)
    page.ask("set_up", name="p01", width_px=2560, height_px=1440, width_cm=60, height_cm=34)
    assert "1920 x 1080" in page.refusal("load", calibration=name)
    assert "no calibration" in page.refusal("load", calibration=f"../{tmp_path.name}/{name}")
    page.frame(face())
    pixels = {"width_px": 1920, "height_px": 1080}
    page.ask("set_up", name="p02", **pixels, width_cm=34.4, height_cm=19.4)
    assert "another name" in page.refusal("load", calibration=name)
    page.ask("set_up", name="p01", **pixels, width_cm=52, height_cm=29)
    assert "34.4 cm wide" in page.refusal("load", calibration=name)
    page.ask("set_up", name="p01", **pixels, width_cm=35, height_cm=19.7)
    page.ask("load", calibration=name)
    page.ask("start")
    page.frame(face())
    assert gazelab.read(stop(page)[1]).screen.width_cm == 35
    unseen = page.show_dots("validate", CHECK, lambda x, y: EMPTY_ROOM if x < 900 else face(x, y))
    assert "only 5 of 8" in page.refusal("end_dots", dots=unseen)


def test_a_failed_calibration_says_why_and_saves_nothing(page, tmp_path):
    dots = page.show_dots("calibrate", CALIBRATION_DOTS[:5], lambda x, y: EMPTY_ROOM)
    assert "dots were stopped. No face" in page.frame(EMPTY_ROOM, step=0.3)["error"]
    assert "failed: no face was found in any frame. Check" in page.refusal("end_dots", dots=dots)
    assert "Calibrate first" in page.refusal("begin_dots", purpose="validate")
    assert list(tmp_path.iterdir()) == []


def test_samples_keep_the_time_of_capture_and_trials_share_their_clock(page, address):
    steps, open_eyes = [0.03, 0.04, 0.2, 0.033, 0.033, 0.5], face()
    for name in ("a 1.png", "chosen before.png"):
        send_image(address, name)
    page.ask("start", images=["a 1.png"])
    for step in steps:
        page.frame(open_eyes, step)
    page.ask("show", time=100.13, stimulus="a 1.png", box=[240, 0, 1440, 1080])
    page.ask("show", time=100.43)
    page.ask("mark", time=100.05, text="=cue")
    assert "running" in page.refusal("start")
    page.index += 2
    page.frame(EMPTY_ROOM)
    page.frame(open_eyes, step=-0.05)
    _, path = stop(page)

    recording = gazelab.read(path)
    assert recording.samples["time"].to_list() == pytest.approx(np.cumsum([0, *steps[1:], 0.1]))
    assert recording.samples["frame"].to_list() == [0, 1, 2, 3, 4, 5, 8]
    assert recording.samples["state"].to_list() == ["open"] * 6 + ["not_seen"]
    assert recording.trials.row(0) == ("1", pytest.approx(0.1), pytest.approx(0.4), "a 1.png")
    assert recording.messages.row(0) == (pytest.approx(0.02), "=cue")
    assert recording.metadata["complete"]
    assert recording.metadata["parameters"]["calibration"] is None

    [image] = path.parents[1].rglob("*.png")
    assert load_stimulus(image, recording).bounds == (240, 1680, 0, 1080)
    assert load_stimulus(image, recording, Placement.CENTRE).bounds != (240, 1680, 0, 1080)


@pytest.mark.parametrize(
    "file", ["../up.jpg", "a/b.jpg", "a\\b.jpg", "C:x.jpg", ".x.jpg", "x.html"]
)
def test_stimulus_names_that_are_paths_are_refused(page, address, tmp_path, file):
    url = f"{address}/stimulus"
    assert httpx.put(url, params={"file": file}, content=EMPTY_ROOM).status_code == 400
    assert httpx.put(url, params={"file": "x.png"}, content=b"<script>").status_code == 400
    assert page.refusal("start", images=[file])
    assert list(tmp_path.iterdir()) == []


def test_a_stall_counts_as_lost_wherever_it_falls(page):
    page.ask("start", time=90)
    for step in [0.1] * 10 + [20] + [0.1] * 9:
        page.frame(face(), step)
    saved = page.ask("stop", time=page.time + 8)
    assert saved["problems"] == [
        "No picture came from the camera for 38\u00a0s in all, in 3 stalls. "
        "That time counts as lost."
    ]
    recording = gazelab.read(*Path(saved["folder"]).glob("*.gaze"))
    assert data_quality(recording)["loss"][0] == pytest.approx(38 / 40, abs=0.01)
    assert recording.samples["frame"].count() == 20


def test_a_distance_must_fit_the_face(page):
    page.ask("check_distance", distance_cm=65)
    for slip in (550, 20):
        assert "looks about" in page.refusal("check_distance", distance_cm=slip)


def test_bad_messages_are_answered_and_the_link_holds(page, tmp_path):
    assert "JSON" in page.send("{")["error"]
    assert "width_px" in page.refusal("set_up", name="", width_px=0)
    assert "number" in page.send(b"short")["error"]
    assert "number" in page.send(FRAME_HEADER.pack(1, float("nan"), 1) + EMPTY_ROOM)["error"]
    assert "JPEG" in page.frame(face()[:2000])["check"]["advice"][0]
    page.ask("start")
    assert "no frames" in page.refusal("stop")
    assert list(tmp_path.iterdir()) == []
    assert page.frame(face())["gaze"]["state"] == "open"


def test_a_second_tab_is_turned_away(page, address):
    with pytest.raises(ConnectionClosed, match="another tab"):
        Page(address)
    assert page.frame(face())["check"]["face"]


def test_a_closed_tab_leaves_its_recording(page, address, tmp_path, said):
    send_image(address, "a.png")
    page.ask("start", images=["a.png"])
    page.ask("show", time=100.1, stimulus="a.png")
    for _ in range(3):
        page.frame(face())
    page.socket.close()
    deadline = time.monotonic() + 60
    while len(said) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    [path] = tmp_path.glob("*/*.gaze")
    assert str(path) in said[0]
    assert path.with_name("stimuli").joinpath("a.png").is_file()
    assert "cut short" in path.with_name("report.html").read_text()
    assert httpx.get(f"{address}/recordings").json() == [{"name": path.stem, "vigilance": False}]
    recording = gazelab.read(path)
    assert (len(recording.samples), recording.metadata["complete"]) == (3, False)
    assert recording.trials["offset"][0] == pytest.approx(0.2)


def test_a_killed_server_recovers_its_recording_at_the_next_start(tmp_path, cli):
    with live_server(tmp_path) as (process, address):
        page = Page(address)
        page.ask("start")
        for _ in range(4):
            page.frame(face())
        assert "Another gazelab live" in cli("live", "-o", tmp_path, "--port", 0).stderr
        process.kill()
    [journal] = tmp_path.glob("*/gazelab-journal.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    with live_server(tmp_path) as (process, address):
        [path] = tmp_path.glob("*/*.gaze")
        assert "cut short" in path.with_name("report.html").read_text()
        assert f"Recovered {path}" in process.said
        assert len(gazelab.read(path).samples) == 3
        page = Page(address, name="ctrl-c")
        page.ask("start")
        page.frame(face())
    assert process.returncode == 0
    assert len(gazelab.read(*tmp_path.glob("ctrl-c*/*.gaze")).samples) == 1


def test_a_full_disk_is_reported_and_keeps_what_was_written(page, monkeypatch):
    page.ask("start")
    page.frame(face())
    add = Journal._add

    def add_to_full_disk(journal, *entry):
        with monkeypatch.context() as patch:
            patch.setattr(journal, "path", Path("/dev/full"))
            add(journal, *entry)

    monkeypatch.setattr(Journal, "_add", add_to_full_disk)
    assert "No space left" in page.frame(face())["error"]
    monkeypatch.undo()
    assert len(gazelab.read(stop(page)[1]).samples) == 1


def test_the_page_tracks_with_a_network_and_calibrates_it(serve, tmp_path):
    model = load_model(write_toy(tmp_path / "net.onnx"))
    page = Page(serve(live_app(LiveFolder(tmp_path), model=model)))
    with page.socket:
        assert page.frame(face())["gaze"]["camera_x_cm"] == pytest.approx(5)
        dots = page.show_dots("calibrate", calibration_dots(SCREEN, 5).tolist())
        name = page.ask("end_dots", dots=dots)["name"]
        assert Calibration.load(tmp_path / name).model == model.reference
        page.ask("load", calibration=name)
        assert page.frame(face(500, 300))["gaze"]["x"] == pytest.approx(500, abs=120)
