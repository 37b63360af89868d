import cv2
import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.fatigue.perclos import overall_perclos
from gazelab.media import Video
from gazelab.wearable import track_pupil
from tests.wearable.plain_eyes import plain_eye, write_film


def test_stills_have_a_file_and_no_time_and_a_broken_one_is_not_seen(tmp_path):
    cv2.imwrite(tmp_path / "e2.png", plain_eye(140))
    cv2.imwrite(tmp_path / "e10.png", plain_eye(shut=True))
    (tmp_path / "e11.png").write_text("cut")
    with pytest.warns(GazelabWarning, match="e11.png"):
        samples = track_pupil(tmp_path).samples
    assert samples.select("file", "time", "visible", "state").rows() == [
        ("e2.png", None, True, "open"),
        ("e10.png", None, False, "closed"),
        ("e11.png", None, False, "not_seen"),
    ]


def test_of_two_eyes_one_is_kept_through_a_wink(tmp_path):
    pairs = [np.hstack([plain_eye(140, shut=frame == 2), plain_eye(170)]) for frame in range(5)]
    film = write_film(tmp_path / "both.mp4", pairs)
    with pytest.warns(GazelabWarning, match=r"two eyes.*`region=\[320, 0, 320, 240\]`"):
        left = track_pupil(film).samples["x"].to_numpy()
    assert left == pytest.approx([140, 140, np.nan, 140, 140], abs=0.5, nan_ok=True)
    other = track_pupil(film, region=(320, 0, 320, 240), overlay=tmp_path / "seen.mp4")
    assert other.samples["x"].to_list() == pytest.approx([490] * 5, abs=0.5)
    red, _, blue = next(iter(Video(tmp_path / "seen.mp4"))).image[100:140, 470:510].T.astype(int)
    assert (red - blue).max() > 40
    with pytest.raises(InputError, match="does not lie in a frame of 640 x 240"):
        track_pupil(film, region=(400, 0, 320, 240))


def test_an_interruption_keeps_what_was_done(tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    recording = track_pupil(write_film(tmp_path / "a.mp4", [plain_eye()] * 4), progress=interrupt)
    assert (len(recording.samples), recording.metadata["complete"]) == (2, False)


@pytest.mark.slow
def test_a_real_video_that_guided_no_setting(shared_data):
    folder = shared_data / "eyes" / "videos"
    recording = track_pupil(folder / "pupilcore_5.avi")
    labels = pl.read_csv(folder / "pupilcore_5_labels.csv")["pupil"]
    visible = recording.samples["visible"]
    assert visible.filter(labels == "hidden").mean() < 0.02
    assert visible.filter(labels == "visible").mean() > 0.98
    assert overall_perclos(recording)["perclos"] == pytest.approx(0.080, abs=0.02)
