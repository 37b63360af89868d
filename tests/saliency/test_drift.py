import cv2
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import gazelab
from gazelab import GazelabError, Recording, Screen, saliency
from gazelab.cli import app
from gazelab.events import measures
from gazelab.saliency.maps import fixation_map
from gazelab.study import run_study

SIZE, IMAGES, LOOKS, RATE = (800, 600), 12, 8, 100
OFFSETS = np.repeat([[70.0, 0], [-40, 57], [0, -70]], 4, axis=0)


class Brightness(saliency.SaliencyModel):
    kind = "brightness"

    def map(self, image, px_per_degree=None):
        return image[..., 0].astype(np.float32) + 1

    def to_stored(self):
        return {}, {}

    @classmethod
    def from_stored(cls, settings, members):
        return cls()


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    """A folder of pictures with four bright spots each, and where those are."""
    folder = tmp_path_factory.mktemp("stimuli")
    places = np.random.default_rng(0).uniform(100, np.subtract(SIZE, 100), (IMAGES, 4, 2))
    for number, own in enumerate(places):
        picture = fixation_map(own, SIZE, 15)
        cv2.imwrite(folder / f"{number}.png", np.uint8(picture / picture.max() * 255))
    return folder, places


def viewer(places, offsets):
    """Each trial starts with a look at a cross in the middle. Returns the true gaze too."""
    looks = np.tile(places, (1, LOOKS // 4, 1))
    looks[:, 0] = 400, 300
    truth = looks.repeat(50, axis=1)
    gaze = truth + offsets[:, None] + np.random.default_rng(1).normal(0, 1, truth.shape)
    x, y = gaze.reshape(-1, 2).T
    samples = pl.DataFrame({"time": np.arange(len(x)) / RATE, "x": x, "y": y})
    onset = np.arange(IMAGES) * 4.0
    names = [str(number) for number in range(IMAGES)]
    trials = pl.DataFrame({"trial": names, "onset": onset, "offset": onset + 4, "stimulus": names})
    recording = Recording(samples, screen=Screen(*SIZE), px_per_degree=24, trials=trials)
    return recording, truth.reshape(-1, 2)


def error(recording, truth):
    return np.linalg.norm(recording.samples["x", "y"].to_numpy() - truth, axis=1).mean()


def test_a_changing_offset_is_found_from_the_pictures_alone(spots):
    recording, truth = viewer(spots[1], OFFSETS)
    corrected = saliency.correct_drift(recording, spots[0], model=Brightness(), method="ivt")
    assert error(corrected, truth) < 5
    restored = corrected.samples.select(pl.col("x") + pl.col("saliency_drift_x")).to_series()
    assert restored.to_numpy() == pytest.approx(recording.samples["x"].to_numpy())


def test_gaze_without_an_offset_stays(spots):
    recording, _ = viewer(spots[1], 0 * OFFSETS)
    corrected = saliency.correct_drift(recording, spots[0], model=Brightness(), method="ivt")
    assert corrected.samples["x", "y"].equals(recording.samples["x", "y"])


def test_saliency_is_never_scored_on_what_it_corrected(spots, tmp_path):
    recording, _ = viewer(spots[1], OFFSETS)
    corrected = saliency.correct_drift(recording, spots[0], model=Brightness(), method="ivt")
    gazelab.write(corrected, tmp_path / "a.gaze")
    corrected.samples.write_csv(tmp_path / "bare.csv")
    for source in (corrected, tmp_path / "a.gaze", tmp_path / "bare.csv"):
        with pytest.raises(GazelabError, match="was corrected by saliency"):
            saliency.load_gaze(spots[0], source)
    with pytest.raises(GazelabError, match="never scored"):
        run_study(tmp_path, tmp_path / "out", stimuli=spots[0], drift="saliency", saliency=True)


def checks_table(path, **more):
    onset = np.arange(IMAGES) * 4.0
    table = pl.DataFrame({"onset": onset, "offset": onset + 0.5, "x": 400, "y": 300, **more})
    table.write_csv(path)
    return path


@pytest.mark.parametrize("px_per_degree", [24, None])
def test_the_command_corrects_on_known_targets(px_per_degree, spots, tmp_path):
    recording, truth = viewer(spots[1], 2 * OFFSETS)
    gazelab.write(Recording(recording.samples, px_per_degree=px_per_degree), tmp_path / "a.gaze")
    checks, output = checks_table(tmp_path / "checks.csv"), tmp_path / "b.csv"
    arguments = ["correct", tmp_path / "a.gaze", "--checks", checks, "-o", output]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert "from 12 checks on known targets, by 140 px" in result.output
    assert error(gazelab.read(output), truth) < 2


def test_crosses_that_the_recording_places_are_checks(spots):
    recording, truth = viewer(spots[1], OFFSETS)
    with pytest.raises(GazelabError, match="does not say where a fixation cross was"):
        measures.correct_on_checks(recording)
    said = [
        (4.0 * number + delay, f"!V IMGLOAD CENTER {name} 400 300")
        for number in range(IMAGES)
        for delay, name in ((0, "img/fixation_cross.png"), (0.5, f"{number}.png"))
    ]
    messages = pl.DataFrame(said, ["time", "text"], orient="row")
    logged = Recording(recording.samples, px_per_degree=24, messages=messages)
    assert error(measures.correct_on_checks(logged), truth) < 2


def test_a_study_corrects_each_person_on_their_own_checks(spots, tmp_path):
    (data := tmp_path / "data").mkdir()
    gazelab.write(viewer(spots[1], OFFSETS)[0], data / "anna.gaze")
    checks_table(data / "checks.csv", participant="Anna")
    run_study(data, tmp_path / "out", drift="checks", method="ivt", pages="none", jobs=1)
    events = pl.read_csv(tmp_path / "out/events.csv").filter(kind="fixation")
    assert events["x", "y"].row(0) == pytest.approx((400, 300), abs=1)
    assert "Drift was corrected" in (tmp_path / "out/report.html").read_text()
