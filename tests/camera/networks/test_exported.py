import shutil
from dataclasses import replace

import numpy as np
import pytest

from gazelab import Screen
from gazelab.camera import (
    Calibration,
    Camera,
    Tracker,
    calibrate,
    calibration_dots,
    load_model,
    recentre,
)
from gazelab.camera.sightline import Sightlines
from gazelab.core.errors import CalibrationError, GazelabWarning, GeometryError, ModelError
from gazelab.simulate import Moment, Participant, dots, draw
from gazelab.wearable.pupil_network import SHIPPED
from tests.camera.toy_network import write_toy

IN_PIXELS = {"unit": "px", "screen_px": [1920, 1080], "frame_size": [640, 480]}


def face(openness=1.0):
    return draw(Participant(), Moment((0, -10.5), (0, -2, 50), openness=openness), (640, 480))


@pytest.fixture(scope="module")
def made(tmp_path_factory, record, screen):
    folder = tmp_path_factory.mktemp("made")
    lesson = record(dots(calibration_dots(screen, 9), dwell=1), fps=2)
    model = write_toy(folder / "net.onnx")
    calibrate(lesson, lesson.targets, screen, model=model).save(folder / "me.cal")
    return folder


def test_without_a_calibration_the_gaze_is_the_networks(tmp_path, screen):
    sample = Tracker(screen=screen, model=write_toy(tmp_path / "net.onnx")).process(face())
    assert (sample.camera_x_cm, sample.camera_y_cm) == pytest.approx((5, -8))
    assert (sample.x, sample.y) == pytest.approx((22.2 / 34.4 * 1920, 7.2 / 19.4 * 1080))
    with pytest.raises(GeometryError, match="width_cm"):
        Tracker(screen=Screen(1920, 1080), model=tmp_path / "net.onnx")


def test_a_network_in_pixels_brings_its_screen_and_camera(tmp_path):
    model = write_toy(tmp_path / "net.onnx", 300, 200, mirrored=True, **IN_PIXELS)
    tracker = Tracker(model=model)
    sample = tracker.process(face())
    assert (sample.x, sample.y, sample.camera_x_cm) == pytest.approx((300, 200, None))
    assert (tracker.screen, tracker.camera.mirrored) == (Screen(1920, 1080), True)
    with pytest.raises(CalibrationError, match="640x480 and these are 480x480"):
        tracker.process(face()[:, :480])
    with pytest.raises(GeometryError, match="1920x1080 screen"):
        Tracker(screen=Screen(1280, 720), model=model)
    with pytest.warns(GazelabWarning, match="`mirrored=True`"):
        Tracker(screen=Screen(1, 1, 1, 1), model=write_toy(model, mirrored=True))


def test_the_blink_output_decides_only_where_the_lids_are_low(tmp_path, screen):
    samples = {}
    for closed in (0.0, 0.99):
        tracker = Tracker(screen=screen, model=write_toy(tmp_path / "net.onnx", closed=closed))
        samples[closed] = [tracker.process(face(openness)) for openness in (1, 0.3)]
    assert [sample.state for sample in samples[0.0]] == ["open", "open"]
    assert [sample.state for sample in samples[0.99]] == ["open", "closed"]
    assert samples[0.99][0].confidence < 0.6 * samples[0.0][0].confidence


def test_a_recurrent_head_forgets_at_a_gap_a_lost_face_and_stills(tmp_path, screen):
    tracker = Tracker(screen=screen, model=write_toy(tmp_path / "net.onnx", x=0, step=1))
    image = face()
    times = [0, 0.1, 0.2, 2, 2.1, None, None, 3, 3.1, 3.2, 3.3]
    frames = [np.zeros_like(image) if time == 3.2 else image for time in times]
    found = [tracker.process(*each).camera_x_cm for each in zip(frames, times, strict=True)]
    assert found == pytest.approx([0, 1, 2, 0, 1, 0, 0, 0, 1, None, 0], abs=1e-6)


def test_a_calibration_finds_its_model_and_outvotes_a_useless_one(made, record):
    tracker = Tracker(made / "me.cal")
    sample = tracker.process(face())
    assert (sample.x, sample.y) == pytest.approx((960, 540), abs=100)
    assert tracker.provenance["models"]["net.onnx"] == load_model(made / "net.onnx").sha256
    dot = record(dots([(960, 540)], dwell=1), fps=3)
    assert recentre(tracker.calibration, dot, dot.targets).model == tracker.calibration.model


def test_a_calibration_takes_only_its_own_model(made, tmp_path):
    calibration = Calibration.load(made / "me.cal")
    with pytest.raises(CalibrationError, match=r"net\.onnx.*other\.onnx is another"):
        Tracker(calibration, model=write_toy(tmp_path / "other.onnx", x=6))
    with pytest.raises(CalibrationError, match="without a model"):
        Tracker(replace(calibration, model=None), model=made / "net.onnx")

    gone = replace(calibration.model, source=str(tmp_path / "old" / "net.onnx"))
    replace(calibration, model=gone).save(moved := tmp_path / "me.cal")
    write_toy(tmp_path / "net.onnx", x=6)
    with pytest.raises(ModelError, match="beside the calibration"):
        Tracker(moved)
    shutil.copy(made / "net.onnx", tmp_path)
    assert Tracker(moved).model.reference.source == str(tmp_path / "net.onnx")


def test_what_is_no_gaze_network_is_named(tmp_path):
    whole = write_toy(tmp_path / "whole.onnx").read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[:200])
    for model, cause in (
        (tmp_path / "cut.onnx", "damaged"),
        (SHIPPED, "not a gazelab gaze network"),
        (tmp_path, "No model is in"),
        ("itel", "no model itel"),
        (write_toy(tmp_path / "new.onnx", format_version=2), "Upgrade"),
        (write_toy(tmp_path / "crops.onnx", crops="tight-80-9"), "Upgrade"),
    ):
        with pytest.raises(ModelError, match=cause):
            load_model(model)


def test_its_point_is_encoded_as_the_angles_that_lead_there(tmp_path, rough_tracker):
    moment = Moment((0, 0), (6, -4, 45), (0, 0, 12))
    rough_tracker.process(draw(Participant(), moment, (640, 480)))
    seen = rough_tracker.seen
    features = load_model(write_toy(tmp_path / "net.onnx", -9, -14)).encode(seen, (0, 0))
    exact = Sightlines(seen.head, Camera(), (640, 480)).angles(np.array([[-9.0, -14]]))[0]
    assert features[:2] == pytest.approx(exact, abs=0.02)
