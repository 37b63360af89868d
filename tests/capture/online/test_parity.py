"""The tracker in the browser gives what the Python tracker gives."""

import numpy as np
import PIL.Image
import pytest

from gazelab import Screen
from gazelab.camera import Tracker, calibrate, track
from gazelab.camera.calibration.accuracy import likeliest_point
from gazelab.camera.calibration.drift import Drift
from gazelab.camera.calibration.gaze_map import GazeFitter
from gazelab.camera.encoders import DEFAULT_ENCODERS
from gazelab.capture.web.face_check import face_check
from gazelab.simulate.participant import Moment, Participant, draw
from tests.camera.recordings import POSTURES, postures
from tests.capture.online.static_host import calibrate_on, stills, track_in

pytestmark = [pytest.mark.browser, pytest.mark.slow]
SCREEN = POSTURES["b"]


@pytest.fixture
def page(site, sit):
    page = sit(SCREEN, frame_size=(64, 48)).page
    page.goto(f"{site[1]}blank.html")
    return page


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
def test_on_real_frames(page, shared_data):
    """A tenth of a pixel in a detector's box moves either tracker's gaze by about 4 px."""
    lesson, _, _, moved = postures("b")[:4]
    own, made = (
        calibrate(lesson.frames, lesson.targets, SCREEN),
        calibrate_on(page, [lesson], SCREEN),
    )
    assert (made["dots"], made["dotsRejected"]) == (own.summary.n_dots, 1)
    assert made["expectedPx"] == pytest.approx(own.expected_error.px, rel=0.05)

    tracker = Tracker(own)
    here, there = track(moved.frames, tracker).samples, track_in(page, moved)
    assert there["state"].to_list() == here["state"].to_list()
    limits = {"x": 8, "y": 8, "error": 4, "openness": 0.005, "distance_cm": 0.1}
    for name, limit in (
        limits | dict.fromkeys(("head_yaw", "head_pitch", "head_roll"), 0.1)
    ).items():
        assert (there[name] - here[name]).abs().mean() < limit, name

    # Both learn the same from a look at the last dot.
    last = stills(moved)[-1]
    image = np.asarray(PIL.Image.open(sorted(moved.frames.glob("*.jpg"))[-1]))
    before = tracker.process(image)
    look = before.x - 150, before.y - 100
    assert tracker.learn(*look)
    assert page.evaluate("look => tracker.learn(...look)", list(look))
    after = page.evaluate("async at => tracker.process(await picture(at))", last["address"])
    assert (after["x"], after["y"]) == pytest.approx(tracker.process(image)[:2], abs=8)
    assert after["x"] < before.x - 80


def test_on_the_same_numbers(page, site):
    rng = np.random.default_rng(0)
    looks = np.repeat(np.arange(9), [1, 2, 3, 3, 3, 4, 4, 5, 5])
    angles = rng.normal(0, 0.2, (9, 2))[looks]
    features = angles @ rng.normal(0, 0.1, (2, 427)) + rng.normal(0, 0.01, (30, 427))
    features[:, :2] += angles
    jitter, sure = rng.normal(0, 0.01, (20, 427)), np.arange(30) != 7
    tried = features[:3] + rng.normal(0, [[0.001], [0.02], [0.1]], (3, 427))
    frames = [
        {"features": f.tolist(), "angles": a.tolist(), "look": int(look), "sure": bool(s)}
        for f, a, look, s in zip(features, angles, looks, sure, strict=True)
    ]
    points = [[500, 250], [-30, 480], [1100, -200], [1500, 40]]
    offsets = [[0.02, 0.01], [0.03, 0], [0.4, 0.3], [0.03, 0.02], [0.3, 0], [0.31, 0.01]]
    found = page.evaluate(
        """async ([frames, jitter, tried, points, offsets]) => {
            const { GazeFitter, applyMap } = await import("./gazelab/tracker/gaze-map.js");
            const { Drift, likeliestPoint } = await import("./gazelab/tracker/accuracy.js");
            const map = new GazeFitter(jitter).fit(frames), drift = new Drift();
            return [
                tried.map((row) => applyMap(map, row)).map((at) => [...at.angles, at.familiarity]),
                points.map((point) => likeliestPoint(point, [30, 40], 1e-15, [1000, 500])),
                offsets.map((offset, k) => (drift.learn(offset, 3 * k), drift.offset)),
            ];
        }""",
        [frames, jitter.tolist(), tried.tolist(), points, offsets],
    )
    gaze_map = GazeFitter(DEFAULT_ENCODERS, jitter).fit(features, angles, looks, sure)
    spread, drift = np.array([30, 40]), Drift()
    expected = [
        np.column_stack(gaze_map(tried)),
        [likeliest_point(np.array(point), spread, 1e-15, Screen(1000, 500)) for point in points],
        [drift.learn(np.array(offset), 3 * k) or drift.offset for k, offset in enumerate(offsets)],
    ]
    for each, truth in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, truth, rtol=1e-6, atol=1e-9)

    tracker, advice = Tracker(screen=SCREEN), set()
    for light, side, distance in [(1, 0, 50), (0.2, 0, 50), (0, 0, 50), (1, 0, 95), (0.8, 2, 25)]:
        image = draw(Participant(light=light, side_light=side), Moment((0, -9), (0, -2, distance)))
        tracker.process(image)
        PIL.Image.fromarray(image).save(site[0] / (name := f"seat-{light}-{distance}.png"))
        script = "async at => (await tracker.process(await picture(at)), tracker.check.advice)"
        said = page.evaluate(script, name)
        assert said == face_check(image, tracker.seen)["advice"]
        advice.update(said)
    assert len(advice) >= 3
