"""index.html, from consent to `gazelab run`, with a drawn participant."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from gazelab import Screen
from gazelab.capture.online import OnlineStore
from gazelab.capture.online.hosting import Experiment
from gazelab.capture.online.server import create_app
from gazelab.simulate import Participant
from gazelab.study import run_study

pytestmark = [pytest.mark.browser, pytest.mark.slow]

LAPTOP, PHONE = Screen(1320, 748, 30.0, 17.0), Screen(390, 754, 6.72, 13.0)
PICTURE = "#jspsych-image-keyboard-response-stimulus"


def hurried(site, folder, attempts=3, dots=9, head_movement=True):
    """A copy of the experiment, with the edits of a researcher who is short of time."""
    shutil.copytree(site[0], folder)
    quick = "dot_duration: 450"
    checked = f"{quick}, validation_points: [[25, 25], [75, 25], [25, 75], [75, 75]]"
    turns = json.dumps(head_movement)
    edits = {
        "attempts: 3": f"attempts: {attempts}, validation: {{ {checked} }}, "
        f"calibration: {{ {quick}, dots: {dots}, head_movement: {turns} }}",
        "type: ValidatePlugin": f"type: ValidatePlugin, {checked}",
        "type: FixationPlugin": "type: FixationPlugin, duration: 500",
        "IMAGE_MS = 4000": "IMAGE_MS = 900",
    }
    text = (folder / "index.html").read_text()
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "index.html").write_text(text)
    return folder


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def until_the_dots(page, address, snap=lambda _: None):
    page.goto(address)
    page.get_by_text("No picture of you leaves").wait_for()
    snap("consent")
    press(page, "I agree")
    page.get_by_text("Light and distance are good.").wait_for()
    snap("camera")
    press(page, "Continue")
    page.locator("#jspsych-fullscreen-btn").click()
    page.get_by_text("bank card").wait_for()
    snap("card")


@pytest.mark.parametrize("name", ["laptop", "phone"])
def test_from_consent_to_the_report(site, attentive, serve, snap, tmp_path, name):
    screen, distance = {"laptop": (LAPTOP, 50), "phone": (PHONE, 30)}[name]
    phone = {"frame_size": (480, 640), "is_mobile": True, "has_touch": True}
    seat = attentive(
        screen, person=Participant(distance=distance), **(phone if name == "phone" else {})
    )
    page, place = seat.page, screen.size_px * (0.3, 0.42)
    folder = hurried(site, tmp_path / "study", head_movement=name == "laptop")
    with OnlineStore(tmp_path / "data", create=True) as store:
        address = serve(create_app(Experiment(folder), store))
        until_the_dots(
            page, f"{address}/?PROLIFIC_PID=p7", lambda s: snap(page, f"online-{name}-{s}")
        )
        for button in ("It fits", "Continue", "Start"):
            press(page, button)
        page.locator(".gazelab-dot").wait_for()
        snap(page, f"online-{name}-dot")
        # The rest needs no connection, and is sent when there is one again.
        seat.context.set_offline(True)
        page.evaluate("place => sitter.rests = place", place.tolist())
        for text in ("A check of the tracker", "Look at the cross"):
            page.get_by_text(text).wait_for()
            press(page, "Start")
        page.locator(PICTURE).wait_for()
        snap(page, f"online-{name}-picture")
        page.get_by_text("A check of the tracker").wait_for()
        seat.context.set_offline(False)
        press(page, "Start")
        page.get_by_text("Your data is saved.").wait_for()
        snap(page, f"online-{name}-end")
        rows = [*map(json.loads, store.folder.rows_file(1).read_bytes().splitlines())]

    by_type = {row["trial_type"]: row for row in rows}
    assert by_type["gazelab-card"]["px2mm"] == pytest.approx(
        screen.width_px / screen.width_cm / 10, 0.01
    )
    assert by_type["gazelab-card"]["view_dist_mm"] == pytest.approx(10 * distance, 0.1)
    assert by_type["gazelab-validate"]["passed"]
    assert by_type["gazelab-fixation"]["learnt"]
    pictures = [row for row in rows if "webgazer_data" in row]
    assert sorted(row["stimulus"] for row in pictures) == [f"images/example-{n}.png" for n in "123"]
    for row in pictures:
        box = row["webgazer_targets"][PICTURE]
        assert box["width"] / box["height"] == pytest.approx(1.5, 0.01)
        assert 0 < box["left"] < box["right"] < row["window_width"] == screen.width_px
        assert 0 < box["top"] < box["bottom"] < row["window_height"]
        times = [sample["t"] for sample in row["webgazer_data"]]
        assert times == sorted(set(times))
    late = pl.DataFrame([s for row in pictures for s in row["webgazer_data"]]).filter(
        pl.col("t") > 400
    )
    miss = np.hypot(*(late.select("x", "y").median().row(0) - place))
    assert miss < 0.4 * np.hypot(*(screen.centre_px - place))

    result = run_study(tmp_path / "data", tmp_path / "results", jobs=1)
    assert (result.participants, len(result.failed)) == (1, 0)
    person, trials, areas = (
        pl.read_csv(tmp_path / "results" / f"{table}.csv")
        for table in ("participants", "trials", "aoi_measures")
    )
    first, last = (row["error_px"] for row in rows if row["trial_type"] == "gazelab-validate")
    assert person["participant"].item() == "p7"
    assert trials.height == 3
    if not person["excluded"].item():  # as it is for lost frames, on a machine that is very busy
        assert person.select("accuracy_px", "final_accuracy_px").row(0) == pytest.approx(
            (first, last), 1e-3
        )
        assert set(areas["aoi"]) == {PICTURE}
