"""The page in a real browser, with a drawn participant before its camera."""

import re

import numpy as np
import PIL.Image
import polars as pl
import pytest
from playwright.sync_api import expect

import gazelab
from gazelab.camera import Calibration
from gazelab.media import write_video
from tests.capture.live.journey import follow_dots, live_server, press, set_up

pytestmark = [pytest.mark.browser, pytest.mark.slow]

DESKTOP = gazelab.Screen(1280, 720, 32.0, 18.0)
PHONE = gazelab.Screen(390, 844, 6.5, 14.07)
SCREENSHOT = "<b>9 at 9.41.02\u202fAM.jpg"  # as macOS names them
# No frame leaves the encoder, as if the camera had frozen.
FREEZE = """() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (...frame) {
        window.thaw = () => (Worker.prototype.postMessage = post).apply(this, frame);
    };
}"""
PATIENT = {"timeout": 60_000}


@pytest.fixture
def stimuli(tmp_path):
    files = [tmp_path / name for name in ("<b>10 & co.png", SCREENSHOT, "clip.mp4")]
    ramp = np.linspace(40, 220, 400, dtype=np.uint8)
    PIL.Image.fromarray(np.tile(ramp, (300, 1))).save(files[0])
    PIL.Image.fromarray(np.tile(ramp[:, None], (1, 800))).save(files[1])
    with write_video(files[2]) as add:
        for index in range(45):
            add(np.full((180, 320, 3), 5 * index, np.uint8), index / 30)
    return files


def dot_place(page):
    box = page.locator("#gaze-dot").bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]) if box else np.inf


def wait_for_gaze(seat, place):
    seat.look_at(*place)
    for _ in range(300):
        if np.linalg.norm(np.subtract(dot_place(seat.page), place)) < 90:
            return
        seat.page.wait_for_timeout(100)
    pytest.fail(f"The dot is at {dot_place(seat.page)}, not {place}.")


def test_from_calibration_to_report(sit, snap, tmp_path, stimuli):
    folder, seat = tmp_path / "live", sit(DESKTOP, device_scale_factor=1.5, fps=15)
    page = seat.page
    with live_server(folder) as (_, address):
        set_up(seat, address, lambda name: snap(page, f"live-{name}"))
        page.get_by_label("Name or code").fill("../Zoë <i>")
        page.keyboard.press("Enter")
        follow_dots(seat, lambda name: snap(page, f"live-{name}"))
        snap(page, "live-result")
        lowest, highest = np.degrees(Calibration.load(*folder.glob("*.cal")).postures)[:, 0]
        assert (lowest < -5, highest > 5) == (True, True), "it has seen the head turn"
        assert page.evaluate("Boolean(document.fullscreenElement)")
        assert float(re.search(r"Good: off by ([\d.]+)", page.inner_text("#verdict"))[1]) < 2

        page.keyboard.press("Enter")
        for place in [(1000, 150), (300, 350)]:
            wait_for_gaze(seat, place)
        expect(page.locator("#pace")).to_contain_text("frames a second", **PATIENT)
        heat = "([x, y]) => heat.getContext('2d').getImageData(x, y, 1, 1).data[3]"
        page.wait_for_function(f"() => ({heat})([30, 35]) > 100")
        assert page.evaluate(heat, [120, 65]) == 0
        expect(page.locator("#expected")).to_contain_text(re.compile(r"error \d\.\d cm"), **PATIENT)
        snap(page, "live-watch")
        press(page, "Calibrate again")
        page.locator("#ready").wait_for()
        snap(page, "live-again")
        press(page, "Back")

        press(page, "Show images or a video")
        page.get_by_label("Files", exact=True).set_input_files(stimuli)
        page.get_by_label("Seconds").fill("2")
        snap(page, "live-media")
        seat.look_at(800, 200)
        press(page, "Start recording")
        page.locator("#report").wait_for(timeout=120_000)
        snap(page, "live-done")
        assert page.inner_text("#problem") + page.inner_text("#report-problems") == ""
        with page.expect_download() as download:
            page.get_by_text("Download the .gaze file").click()
        with page.context.expect_page() as opened:
            page.get_by_text("Open the report").click()
        report = opened.value
        expect(report.locator("body")).to_contain_text("<b>10 & co.png")
        expect(report.locator(".traces.live")).to_have_count(1)
        report.locator(".traces canvas").hover()
        expect(report.locator(".traces output")).to_contain_text(re.compile(r"\d s"))
        snap(report, "live-report")
        report.close()

        [path] = folder.glob("Zoë-i-*/*.gaze")
        assert download.value.path().read_bytes() == path.read_bytes()
        recording = gazelab.read(path)
        screen, trials = recording.screen, recording.trials
        assert (screen.width_px, screen.height_px, screen.distance_cm) == (1920, 1080, 50)
        assert screen.width_cm == pytest.approx(32, abs=0.1)
        assert trials["stimulus"].to_list() == [SCREENSHOT, "<b>10 & co.png", "clip.mp4"]
        assert (trials["offset"] - trials["onset"]).to_list() == pytest.approx([2, 2, 1.5], abs=0.5)
        texts = recording.messages["text"].to_list()
        assert "!V IMGLOAD TOP_LEFT <b>10 & co.png 240 0 1440 1080" in texts
        assert any(text.startswith("VIDEO_TIME") for text in texts)
        assert recording.samples.select("x", "y").median().row(0) == pytest.approx(
            (1200, 300), abs=90
        )
        assert 0 < recording.samples["error"].median() < 200
        assert recording.validations["grade"].to_list() == ["good"]
        assert recording.metadata["source"]["stamps"] == "capture"
        stored = {file.name for file in folder.rglob("*") if file.suffix in (".jpg", ".png")}
        assert stored == {file.name for file in stimuli[:2]}, "no face is stored"

        set_up(seat, address)
        expect(page.locator("#saved")).to_be_hidden()
        page.get_by_label("Name or code").fill("zoë i")
        page.locator("#saved").wait_for()
        snap(page, "live-saved")
        press(page, "Check it on new dots")
        follow_dots(seat)
        assert page.inner_text("#verdict").startswith("Good")
        assert len(list(folder.glob("*.cal"))) == 1


def test_alarm_vigilance_and_lost_server_on_a_small_screen(sit, snap, tmp_path):
    seat = sit(PHONE, fps=15)
    page = seat.page
    with live_server(tmp_path) as (process, address):
        set_up(seat, address, lambda name: snap(page, f"live-phone-{name}"))
        press(page, "Calibrate")
        page.locator(".dot").wait_for()
        snap(page, "live-phone-dot")
        page.keyboard.press("Escape")
        expect(page.locator("#problem")).to_contain_text("Stopped", **PATIENT)
        seat.leave()
        press(page, "Calibrate")
        expect(page.locator("#problem")).to_contain_text("stopped. No face", **PATIENT)
        snap(page, "live-phone-failed")
        seat.look_at(195, 300)
        press(page, "Back to the camera's preview")
        page.get_by_text("Light and distance are good.").wait_for()
        press(page, "Continue")
        page.get_by_label("Eyes to screen").fill("550")
        press(page, "Continue")
        expect(page.locator("#problem")).to_contain_text("You gave 550 cm", **PATIENT)
        snap(page, "live-phone-far")
        page.get_by_label("Eyes to screen").fill("50")
        press(page, "Continue")

        press(page, "Skip, and use rough gaze")
        expect(page.locator("#pace")).to_contain_text("frames a second", **PATIENT)
        assert page.locator("#live.ringing").count() == 0
        seat.close_eyes()
        expect(page.locator("#live.ringing #alertness")).to_have_text("Microsleep.", **PATIENT)
        snap(page, "live-phone-alarm")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        seat.look_at(195, 300)

        press(page, "Vigilance task")
        page.get_by_label("Minutes").fill("0.24")  # time for two signs
        snap(page, "live-phone-vigilance")
        page.evaluate("""() => new MutationObserver(() => {
            const sign = stage.querySelector(".sign");
            if (sign) window.firstSign ??= sign.classList[1];
        }).observe(stage, { childList: true })""")
        press(page, "Start recording")
        colour = page.wait_for_function("() => window.firstSign").json_value()
        page.wait_for_timeout(300)
        page.keyboard.press({"red": "d", "yellow": "f", "blue": "j", "green": "k"}[colour])
        page.locator("#report").wait_for(timeout=120_000)
        [table] = tmp_path.glob("*/vigilance.csv")
        first, second = pl.read_csv(table).rows(named=True)
        assert (first["colour"], first["response"], first["correct"]) == (colour, colour, True)
        assert 0.2 < first["reaction_time"] < 3
        assert (second["response"], second["lapse"]) == (None, True)
        assert 4.9 < second["onset"] - first["onset"] < 7.5
        assert "Vigilance task" in table.with_name("report.html").read_text()

        with page.expect_download() as download:
            page.get_by_text("Download vigilance.csv").click()
        assert download.value.path().read_bytes() == table.read_bytes()
        snap(page, "live-phone-done")

        press(page, "Back to live gaze")
        seat.leave()
        expect(page.locator("#state")).to_contain_text("No face", **PATIENT)
        press(page, "Record")
        expect(page.locator("#recording-state")).to_contain_text("No face", **PATIENT)
        page.wait_for_timeout(1000)
        page.evaluate(FREEZE)
        expect(page.locator("#recording-state")).to_contain_text("no picture", **PATIENT)
        snap(page, "live-phone-recording")
        press(page, "Stop and save")
        expect(page.locator("#saved-title")).to_contain_text("with no gaze", **PATIENT)
        expect(page.locator("#report-problems")).to_contain_text(re.compile("as lost.*No face"))
        snap(page, "live-phone-no-gaze")
        press(page, "Back to live gaze")
        expect(page.locator("#state")).to_contain_text("no picture")
        snap(page, "live-phone-stalled")
        page.evaluate("thaw()")
        expect(page.locator("#state")).to_contain_text("No face", **PATIENT)

        first_screen = seat.context.new_page()
        first_screen.goto(address)
        first_screen.get_by_text("Earlier recordings").click()
        expect(first_screen.locator("#recordings a")).to_have_text(
            ["Report", ".gaze file"] * 2 + ["vigilance.csv"]
        )
        snap(first_screen, "live-phone-earlier")
        first_screen.close()
        process.kill()
        expect(page.locator("#ended")).to_contain_text("no longer answers", **PATIENT)
        snap(page, "live-phone-ended")
