import pytest

from gazelab.camera import Calibration, calibration_dots, load_model
from gazelab.capture.live.app import live_app
from gazelab.capture.live.folder import LiveFolder
from tests.camera.toy_network import write_toy
from tests.capture.live.stand_in import SCREEN, Page, face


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
