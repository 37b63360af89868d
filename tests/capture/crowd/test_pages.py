"""The participant's pages and the dashboard, in Chromium."""

import json
import math
import shlex

import numpy as np
import PIL.Image
import polars as pl
import pytest
from playwright.sync_api import expect

from gazelab import Screen
from gazelab.camera import Calibration, calibrate
from gazelab.capture.crowd import Store, create_app, export_study, read_study
from gazelab.simulate import Participant
from tests.capture.crowd.sitter import Sitter
from tests.capture.uploads import start_server

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=60_000)

LAPTOP = Screen(1280, 720, 32, 18, camera_cm=(16, -0.8))
PHONE = Screen(390, 840, 6.5, 14, camera_cm=(1.95, 0.4))
QUICK = "[task]\nrandom_dots = 0\ndot_ms = 450\nrecord_from_ms = 150\ncountdown_s = 1\n"
MARKUP = '=1+1 <img src=x onerror="document.title=1">'


def table(subject, name):
    return json.loads((subject / f"{name}.json").read_text())


def study_at(folder, settings):
    folder.mkdir()
    (folder / "study.toml").write_text(settings)
    return Store(folder, create=True)


def test_on_a_laptop_by_keyboard_from_consent_to_calibration(sit, snap, cli, tmp_path):
    data = tmp_path / "study"
    settings = 'participation_code = "required"\n[task]\nrandom_dots = 1\ndot_ms = 800\n'
    with study_at(data, settings + "countdown_s = 1\nremind_every = 8\n") as store:
        store.codes.add(["ABCDE-23456"])
    server, url = start_server(data, "--port", "0")
    try:
        sitter = Sitter(sit(LAPTOP, fps=10), url)
        drawn = take_part_on_a_laptop(
            sitter, data, lambda name: snap(sitter.page, f"laptop-{name}")
        )
        look_at_the_dashboard(sitter, data, lambda name: snap(sitter.page, f"dashboard-{name}"))
    finally:
        server.terminate()
        printed = server.communicate()[0]
    assert (data / "secret").read_text().strip() not in printed

    exported = cli("capture", "export", "--data", data)
    assert exported.returncode == 0, exported.stderr
    subject = data / "export" / "00001"
    dots = pl.DataFrame(table(subject, "dotInfo"))
    places = np.array([(drawn[n]["x"], drawn[n]["y"]) for n in dots["DotNum"]])
    assert dots["DotNum"].n_unique() == 14
    assert dots.select("XPts", "YPts").to_numpy() == pytest.approx(places, abs=0.05)
    assert dots["XCam"].to_numpy() == pytest.approx(places[:, 0] / 40 - 16, abs=0.01)
    assert dots["YCam"].to_numpy() == pytest.approx(-0.8 - places[:, 1] / 40, abs=0.01)
    assert places.min(axis=0).tolist() == [40, 40]
    assert places.max(axis=0).tolist() == [1240, 680]
    assert 0.5 <= dots["Time"].min() < dots["Time"].max() <= 0.8
    assert PIL.Image.open(subject / "frames" / "00000.jpg").size == (640, 480)
    log = pl.read_csv(subject / "dots.csv")
    assert (log["errors"].sum(), log["no_face"][0] > 0, log["fixed"].sum()) == (2, True, 13)
    assert log["letter_ms"].min() >= 42
    assert f"'{MARKUP}" in pl.read_csv(data / "export" / "participants.csv")["survey: Comment"]

    calibrated = cli(*shlex.split(exported.stdout.splitlines()[-1])[1:])
    assert calibrated.returncode == 0, calibrated.stderr
    calibration = Calibration.load(subject / "gaze.cal")
    assert calibration.screen == LAPTOP
    assert calibration.expected_error.px < calibration.expected_error.centre_px / 4


def take_part_on_a_laptop(sitter, data, snap):
    page = sitter.page
    sitter.give_age(query="?PROLIFIC_PID=5f3c1b")
    sitter.at("consent")
    snap("consent")
    assert list((data / "participants").iterdir()) == []
    sitter.press("Accept")
    sitter.at("code").page.fill("#code-field", "nonsense")
    assert not page.is_visible("#skip-code")
    sitter.press("Continue")
    expect(page.locator("#code .error")).to_contain_text("not known")
    snap("code")
    page.fill("#code-field", "abcde 23456")
    sitter.press("Continue")
    sitter.set_up(0.5, 8, snap)
    sitter.press("I see the letter")
    sitter.at("reply")
    snap("reply")
    sitter.press("Practise")
    while page.wait_for_selector("#answers:visible, #ready:visible").get_attribute("id") != "ready":
        sitter.answer()
    assert sitter.device_state()["done"] == []
    sitter.press("Start")

    first = sitter.answer("wrong", then=lambda: snap("answers"))
    expect(page.locator("#notice-text")).to_contain_text(f"was {first['letter']}")
    again = sitter.answer("unsure", then=sitter.seat.leave)
    assert (again["x"], again["y"]) == (first["x"], first["y"])
    sitter.answer()
    expect(page.locator("#preview-title")).to_have_text("Your face was not seen")
    expect(page.locator("#picture .warn")).to_contain_text("No face")
    snap("no-face")
    drawn = sitter.do_dots(3)

    sitter.at("answers").page.keyboard.press("p")
    sitter.at("paused")
    snap("paused")
    page.reload()
    expect(page.locator("#back-text")).to_contain_text("3 of 14")
    sitter.look_ahead(sitter.coming()[0])
    for screen, button in (("back", "Continue"), ("preview", "Continue"), ("ready", "Start")):
        sitter.at(screen).press(button)
    drawn |= sitter.do_dots(5)
    expect(page.locator("#notice-text")).to_contain_text("Keep moving")
    sitter.look_ahead(sitter.coming()[0])
    sitter.seat.context.set_offline(True)  # The task itself needs no connection.
    drawn |= sitter.do_dots(6)
    expect(sitter.at("summary").page.locator("#errors")).to_have_text("2")
    snap("summary")
    assert [file.name for file in (data / "participants").glob("*/*")] == ["participant.json"]

    sitter.press("Upload")
    expect(page.locator("#trouble")).to_contain_text("no connection")
    page.route("**/dots/7", lambda route: route.abort())
    sitter.seat.context.set_offline(False)
    while len(list(data.glob("participants/*/0*.dot"))) < 13:
        page.wait_for_timeout(100)
    snap("upload")
    page.reload()
    page.unroute("**/dots/7")
    sitter.at("survey").page.get_by_label("Comment").fill(MARKUP)
    sitter.press("Send")
    code = sitter.at("done").page.inner_text("#completion-code")
    snap("done")
    kept = (data / "participants" / "00001" / "participant.json").read_text()
    assert code == json.loads(kept)["completion_code"]
    assert "1990" not in kept
    assert sitter.device_state()["done"] == []
    page.reload()
    assert sitter.at("done").page.inner_text("#completion-code") == code
    page.goto(f"{sitter.url}/?PROLIFIC_PID=the-next-person")
    assert sitter.at("age").device_state()["session"] is None
    return drawn


def look_at_the_dashboard(sitter, data, snap):
    page, secret, asked = sitter.page, (data / "secret").read_text().strip(), []
    page.on(
        "request", lambda request: asked.append(request.url + request.headers.get("referer", ""))
    )
    page.goto(f"{sitter.url}/dashboard")
    page.fill("#secret", "a guess")
    sitter.press("Open")
    expect(page.get_by_role("alert").first).to_contain_text("not the study's secret")
    snap("sign-in")
    for wrong in (secret[:-1], "%E0%A4%A", "\u20ac"):
        page.goto("about:blank")
        page.goto(f"{sitter.url}/dashboard#{wrong}")
        expect(page.get_by_role("alert").first).to_contain_text("not the study's secret")
    snap("wrong-link")
    page.goto(f"{sitter.url}/dashboard#{secret}")
    expect(page.locator("#people tbody")).to_contain_text("finished14/14ABCDE-23456computer100%2")
    snap("overview")
    sitter.press("Open participant 1")
    expect(page.locator("#details dd").last).to_have_text(MARKUP)
    expect(page.locator("#frames figcaption", has_text="cm")).to_have_count(12)
    snap("participant")
    assert page.locator("img").count() == 0
    assert not [url for url in [*asked, page.url] if secret in url]


def test_on_a_phone_in_three_orientations_from_consent_to_calibration(sit, serve, snap, tmp_path):
    settings = 'completion_code = "C0FFEE"\ncompletion_url = "https://example.org/done"\n'
    with study_at(tmp_path / "study", f"{settings}{QUICK}practice_dots = 0\n") as store:
        url = serve(create_app(store, read_study(store.folder.study_file)))
        options = {"is_mobile": True, "has_touch": True, "frame_size": (480, 640), "fps": 10}
        sitter = Sitter(sit(PHONE, person=Participant(distance=35), **options), url, touch=True)
        drawn = take_part_on_a_phone(sitter, lambda name: snap(sitter.page, f"phone-{name}"))
        export = export_study(store)
    (subject,) = export.subjects
    dots = pl.DataFrame(table(subject, "dotInfo") | table(subject, "screen"))
    assert dots["Orientation"].unique(maintain_order=True).to_list() == [1, 3, 4]
    w, h, dx, dy = 6.5, 14, 1.95, -0.4
    for dot in dots.unique("DotNum").iter_rows(named=True):
        u, v = drawn[dot["DotNum"]]["x"] / 60, drawn[dot["DotNum"]]["y"] / 60
        papers = {1: (u - dx, -dy - v), 3: (u + dy, w - dx - v), 4: (u - dy - h, dx - v)}
        assert (dot["XCam"], dot["YCam"]) == pytest.approx(papers[dot["Orientation"]], abs=0.01)
    assert PIL.Image.open(subject / "frames" / "00000.jpg").size == (480, 640)
    motion = table(subject, "motion")
    assert {sample["DotNum"] for sample in motion} == set(range(39))
    assert motion[0]["AccelerationIncludingGravity"] == pytest.approx({"X": 0, "Y": 9.8, "Z": 1})
    assert all(0 <= sample["Time"] <= 0.45 for sample in motion)

    setups = pl.read_csv(subject / "setups.csv").iter_rows(named=True)
    for setup, turns in zip(setups, (0, 3, 1), strict=True):
        sizes = (setup[name] for name in ("width_px", "height_px", "width_cm", "height_cm"))
        screen = Screen(*sizes, camera_cm=(setup["camera_x_cm"], setup["camera_y_cm"]))
        assert screen.camera_cm == pytest.approx(PHONE.turned(turns).camera_cm)
    error = calibrate(subject / "frames", subject / setup["targets"], screen).expected_error
    assert error.px < error.centre_px / 3


def take_part_on_a_phone(sitter, snap):
    page = sitter.page
    for sensor, (x, y, z) in {
        "accelerometer": (0, 9.8, 1),
        "linear-acceleration": (0, 0, 0),
        "gyroscope": (0, 0, math.pi / 18),
    }.items():
        sitter.devtools("Emulation.setSensorOverrideEnabled", {"enabled": True, "type": sensor})
        reading = {"type": sensor, "reading": {"xyz": {"x": x, "y": y, "z": z}}}
        sitter.devtools("Emulation.setSensorOverrideReadings", reading)
    page.goto(sitter.url)
    sitter.at("age")
    snap("age")
    sitter.give_age()
    for screen, button in (("consent", "Accept"), ("code", "Skip: I have no code")):
        sitter.at(screen)
        snap(screen)
        sitter.press(button)
    sitter.set_up(0.3, -4, snap)
    for screen, button in (
        ("watch", "I see the letter"),
        ("reply", "Continue"),
        ("ready", "Start"),
    ):
        sitter.at(screen)
        snap(screen)
        sitter.press(button)
    sitter.at("notice")
    snap("countdown")
    sitter.answer("unsure", then=lambda: (snap("answers"), sitter.look_ahead(sitter.coming()[0])))
    drawn = sitter.do_dots(13)
    for angle, arrow in ((90, "90deg"), (270, "180deg")):
        expect(sitter.at("rotate").page.locator("#arrow")).to_have_css("rotate", arrow)
        snap(f"rotate-{angle}")
        sitter.turn_to(angle)
        sitter.look_ahead(sitter.coming()[0])
        drawn |= sitter.do_dots(13)
    sitter.at("summary").turn_to(0)
    snap("summary")
    sitter.press("Upload")
    sitter.at("survey")
    snap("survey")
    sitter.press("Skip")
    expect(sitter.at("done").page.locator("#completion-code")).to_have_text("C0FFEE")
    expect(page.locator("#return")).to_have_attribute("href", "https://example.org/done")
    snap("done")
    return drawn
