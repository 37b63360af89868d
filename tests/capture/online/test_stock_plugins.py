"""An experiment that was written for WebGazer, with one line changed."""

import numpy as np
import pytest

from gazelab import Screen

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SCREEN = Screen(1320, 748, 30.0, 17.0)
SCRIPTS = "jspsych extension-webgazer plugin-html-keyboard-response plugin-webgazer-init-camera"
SCRIPTS += " plugin-webgazer-calibrate plugin-webgazer-validate"
PAGE = """<!doctype html><link rel="icon" href="data:,">
<link rel="stylesheet" href="gazelab/vendor/jspsych/jspsych.css">
SCRIPTS
<script type="module" src="gazelab/gazelab.js"></script>
<body></body>
<script>
const jsPsych = initJsPsych({
  extensions: [{ type: jsPsychExtensionWebgazer }],
  on_finish: () => (window.rows = JSON.parse(jsPsych.data.get().json())),
});
const mode = new URLSearchParams(location.search).get("mode");
const shares = () => jsPsych.data.get().select("percent_in_roi").values.at(-1);
const isPoor = () => mode === "view" && shares().some((share) => share < 50);
jsPsych.run([
  { type: jsPsychWebgazerInitCamera },
  { loop_function: isPoor, timeline: [
    { type: jsPsychWebgazerCalibrate, time_to_saccade: 400, time_per_point: 700,
      calibration_mode: mode,
      calibration_points: [[10, 10], [90, 10], [50, 50], [10, 90], [90, 90], [50, 10], [50, 90]] },
    { type: jsPsychHtmlKeyboardResponse, stimulus: "Next, a check" },
    { type: jsPsychWebgazerValidate, validation_points: [[30, 30], [70, 70]], roi_radius: 170,
      time_to_saccade: 400, validation_duration: 600 },
    { conditional_function: isPoor,
      timeline: [{ type: jsPsychHtmlKeyboardResponse, stimulus: "Once more" }] },
  ] },
  { type: jsPsychHtmlKeyboardResponse, stimulus: '<p id="word">word</p>',
    extensions: [{ type: jsPsychExtensionWebgazer, params: { targets: ["#word"] } }] },
]);
</script>"""
_NEW_FRAMES = """async () => {
    const { tracker } = await import("./gazelab/gazelab.js"), since = performance.now() + 400;
    await new Promise((resolve) => tracker.onSample(({ t }) => t > since && resolve()));
}"""


def begin(site, page, mode):
    tags = "".join(
        f'<script src="gazelab/vendor/jspsych/{s}.js"></script>' for s in SCRIPTS.split()
    )
    (site[0] / "stock.html").write_text(PAGE.replace("SCRIPTS", tags))
    page.goto(f"{site[1]}stock.html?mode={mode}")
    page.locator("#jspsych-wg-cont:enabled").wait_for()


def test_by_clicks_and_with_the_browsers_own_camera(site, sit, snap):
    seat = sit(SCREEN, fps=15)
    page = seat.page
    begin(site, page, "click")
    snap(page, "online-stock-camera")
    page.click("#jspsych-wg-cont")
    for _ in range(7):
        seat.glance("#calibration-point")
        page.evaluate(_NEW_FRAMES)
        page.click("#calibration-point")
    page.evaluate("webgazer.calibrated()")
    seat.look_at(0.3 * SCREEN.width_px + 11, 0.3 * SCREEN.height_px + 11)
    page.keyboard.press("a")
    seat.follow(".validation-point", until="#word")
    seat.look_at(1000, 300)
    page.evaluate(_NEW_FRAMES)
    page.evaluate(_NEW_FRAMES)
    page.keyboard.press("a")
    *_, check, trial = page.wait_for_function("window.rows").json_value()

    assert check["percent_in_roi"][0] > 50
    times, last = [sample["t"] for sample in trial["webgazer_data"]], trial["webgazer_data"][-1]
    assert times == sorted(set(times))  # The camera is slower than jsPsych's sampling.
    assert np.hypot(last["x"] - 1000, last["y"] - 300) < 170  # half of what the centre misses by
    assert trial["webgazer_targets"]["#word"]["width"] > 0


def test_by_viewing_and_again_after_ignoring_the_dots(site, attentive):
    """The experiment's own test of `percent_in_roi` must catch the first calibration."""
    page = attentive(SCREEN).page
    begin(site, page, "view")
    page.evaluate("Object.assign(sitter, { follows: false, rests: [1200, 90] })")
    page.click("#jspsych-wg-cont")
    page.get_by_text("Next, a check").wait_for()
    assert page.evaluate("webgazer.calibrated()") is None
    page.keyboard.press("a")
    page.locator(".validation-point").wait_for()
    page.get_by_text("Once more").wait_for()
    page.evaluate("sitter.follows = true")
    page.keyboard.press("a")
    page.get_by_text("Next, a check").wait_for()
    assert page.evaluate("webgazer.calibrated()")["dots"] >= 5
    page.keyboard.press("a")
    page.locator("#word").wait_for()
    page.keyboard.press("a")
    rows = page.wait_for_function("window.rows").json_value()
    failed, passed = (row["percent_in_roi"] for row in rows if "percent_in_roi" in row)
    assert (failed, min(passed) > 50) == ([0, 0], True)
