"""What goes wrong at a participant's desk loses no finished trial and gives no wrong gaze."""

import json

import numpy as np
import pytest

from gazelab import Screen
from tests.capture.online.test_experiment import hurried, press

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SCREEN, PLACE = Screen(1320, 748, 30.0, 17.0), (900, 300)
PAGE = """<!doctype html><link rel="icon" href="data:,">
<link rel="stylesheet" href="gazelab/vendor/jspsych/jspsych.css">
<script src="gazelab/vendor/jspsych/jspsych.js"></script>
<script src="gazelab/vendor/jspsych/plugin-html-keyboard-response.js"></script>
<script type="module">
import * as gazelab from "./gazelab/jspsych.js";
const extensions = [{ type: gazelab.GazeExtension }];
Object.assign(window, { tracker: gazelab.tracker, jsPsych: initJsPsych({ extensions }) });
gazelab.wording["Please move a little to your left."] = "Bitte etwas nach links.";
jsPsych.run([
  { type: gazelab.SetupPlugin },
  { type: gazelab.CalibratePlugin, dots: 5, head_movement: false, dot_duration: 450 },
  { loop_function: () => true, timeline: [
    { type: gazelab.FixationPlugin, duration: 400 },
    { type: jsPsychHtmlKeyboardResponse, stimulus: '<p id="trial">look</p>', extensions },
  ] },
]);
</script>"""
_HIDE = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
    return performance.now();
}"""


def frames(page, count=4):
    script = "n => new Promise((resolve) => tracker.onSample(() => --n || resolve()))"
    page.evaluate(script, count)


def end_trial(page):
    """The trial's samples and its problems."""
    page.keyboard.press("a")
    row = page.evaluate("jsPsych.data.get().filter({ response: 'a' }).last().values()[0]")
    return row["webgazer_data"], row["gaze_problems"]


def next_trial_is_right(page):
    page.locator("#trial").wait_for()
    frames(page, 6)
    sample = page.evaluate("tracker.sample")
    assert np.hypot(sample["x"] - PLACE[0], sample["y"] - PLACE[1]) < 150


def test_one_trouble_after_another(site, attentive, snap):
    seat = attentive(SCREEN)
    page = seat.page
    (site[0] / "troubles.html").write_text(PAGE)
    page.route("**/mesh-trunk.tflite", lambda route: route.abort(), times=1)
    page.goto(f"{site[1]}troubles.html")
    page.get_by_text("The eye tracker did not load.").wait_for()
    page.evaluate("rests => Object.assign(sitter, { refuses: true, rests })", list(PLACE))
    press(page, "Try again")
    page.get_by_text("The camera is blocked.").wait_for()
    page.evaluate("sitter.refuses = false")
    for button in ("Try again", "Continue", "Start"):
        press(page, button)
    next_trial_is_right(page)

    for moment, state in (({"openness": 0}, "closed"), ({"away": True}, "not_seen")):
        page.evaluate("moment => sitter.moment = moment", moment)
        page.wait_for_function(f"tracker.sample.state === '{state}'")
    page.get_by_role("alert").get_by_text("cannot see your eyes").wait_for()
    samples, problems = end_trial(page)
    assert problems == "face"
    assert {(s["state"], s["x"] is None) for s in samples} == {
        ("open", False),
        ("closed", True),
        ("not_seen", True),
    }
    page.evaluate("sitter.moment = { aside: 13 }")
    page.get_by_text("Bitte etwas nach links.").wait_for()
    snap(page, "online-moved")
    page.evaluate("sitter.moment = {}")
    next_trial_is_right(page)

    hidden = page.evaluate(_HIDE, True)
    page.wait_for_timeout(600)
    shown = page.evaluate(_HIDE, False)
    frames(page)
    page.evaluate("sitter.stalled = true")
    page.get_by_role("alert").get_by_text("The camera has stopped.").wait_for()
    snap(page, "online-stalled")
    samples, problems = end_trial(page)
    assert problems == "hidden camera"
    assert np.diff([s["t"] for s in samples if s["x"] is not None]).max() >= shown - hidden - 1
    # As if it had been pulled out and plugged in again.
    page.evaluate("tracker.camera.stream.getTracks()[0].stop(); sitter.stalled = false")
    next_trial_is_right(page)

    browser = seat.context.new_cdp_session(page)
    for width, height, zoom in ((1100, 748, 1), (1056, 598, 1.25)):
        metrics = {"width": width, "height": height, "deviceScaleFactor": zoom, "mobile": False}
        browser.send("Emulation.setDeviceMetricsOverride", metrics)
        page.get_by_role("alert").get_by_text("put it back").wait_for()
        frames(page)
        samples, problems = end_trial(page)
        assert problems == "window"
        assert samples[0]["x"] is not None
        assert [(s["state"], s["x"]) for s in samples[-4:]] == [("open", None)] * 4
        page.get_by_role("button", name="Calibrate again").wait_for()
        if zoom == 1:
            browser.send("Emulation.setDeviceMetricsOverride", metrics | {"width": 1320})
        else:
            press(page, "Calibrate again")
            press(page, "Start")
        next_trial_is_right(page)


def test_one_who_ignores_the_dots_is_excluded_on_any_host(site, attentive):
    page = attentive(SCREEN).page
    hurried(site, site[0].with_name("strict"), attempts=2, dots=5, head_movement=False)
    page.goto(site[1].replace("my study", "strict"))
    page.evaluate("sitter.follows = false")
    press(page, "I agree")
    press(page, "Continue")
    page.locator("#jspsych-fullscreen-btn").click()
    press(page, "I have no card")
    press(page, "Start")
    page.get_by_text("The eyes did not follow the dots.").wait_for()
    with page.expect_download() as download:
        press(page, "Start")
    page.get_by_text("the study ends early").wait_for()
    *_, card, first, second, last = json.loads(download.value.path().read_text())
    assert card["px2mm"] is None
    assert [(row["attempt"], row["calibrated"]) for row in (first, second)] == [
        (1, False),
        (2, False),
    ]
    assert (last["trial_type"], last["passed"], last["excluded"]) == (
        "gazelab-validate",
        False,
        True,
    )
