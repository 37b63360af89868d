import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import gazelab
from gazelab import Recording, detect_events
from gazelab.core.errors import InputError
from gazelab.events.detect import METHODS
from gazelab.fatigue import closures, overall_perclos
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel


def pink(white):
    spectrum = np.fft.rfft(white)
    return np.fft.irfft(spectrum / np.sqrt(np.arange(1, spectrum.shape[1] + 1)))


NOISES = {
    "uniform": lambda rng, shape: rng.random(shape),
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "pink": lambda rng, shape: pink(rng.normal(size=shape)),
    "smoothed": lambda rng, shape: lfilter([1], [1, -0.8], rng.normal(size=shape)),
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
}


def noise(kind, rate, seconds=60, seed=0):
    """Gaze all over a screen, and lids all over their range."""
    values = NOISES[kind](np.random.default_rng(seed), (3, rate * seconds))
    x, y, lids = (values - values.mean(axis=1)[:, None]) / values.std(axis=1)[:, None]
    columns = {"x": 960 + 300 * x, "y": 540 + 200 * y, "openness": 10 + 2.5 * lids}
    return pl.DataFrame({"time": np.arange(len(x)) / rate, **columns})


@pytest.mark.parametrize("rate", [10, 30, 120, 1000])
@pytest.mark.parametrize("kind", NOISES)
def test_noise_gives_no_events_and_no_perclos(kind, rate):
    samples = noise(kind, rate)
    for method in METHODS:
        with pytest.raises(InputError, match="gaze is noise"):
            detect_events(Recording(samples, px_per_degree=(40, 40)), method)
    with pytest.raises(InputError, match="gaze is noise"):
        detect_events(Recording(samples))
    for definition in ("tracker", "p80", "p70", "mean-square"):
        with pytest.raises(InputError, match="is noise"):
            overall_perclos(Recording(samples), definition)


def test_the_cases(shared_cases):
    folder = shared_cases / "results" / "noise-perclos"
    with pytest.raises(InputError, match=r"noise\.csv: the lid opening is noise"):
        overall_perclos(gazelab.read(folder / "noise.csv"))
    with pytest.raises(InputError, match="gaze is noise"):
        detect_events(gazelab.read(folder / "gaze_noise.csv"))


def test_a_stretch_of_noise_is_lost_and_the_rest_is_kept():
    wild = noise("uniform", 60, 90).with_columns(pl.col("openness") * 2 - 14)
    is_wild = pl.col("time").is_between(28.8, 58.6)
    made = wild.with_columns(
        x=pl.when(is_wild).then("x").otherwise(500 + 400 * (pl.col("time") // 0.5 % 3)),
        y=pl.when(is_wild).then("y").otherwise(500),
        openness=pl.when(is_wild).then("openness").otherwise(10 + pl.col("openness") / 100),
    )
    events = detect_events(Recording(made))
    assert set(events.filter(pl.col("offset") > 34, pl.col("onset") < 53)["kind"]) == {"lost"}
    assert len(events.filter(kind="fixation")) > 100
    assert overall_perclos(Recording(made))["valid"] == pytest.approx(2 / 3, abs=0.06)


@pytest.mark.parametrize("definition", ["tracker", "pupil"])
def test_eyes_that_come_and_go_at_random_give_no_perclos(definition):
    seen = pl.Series(np.random.default_rng(0).random(3600) > 0.4)
    samples = pl.DataFrame({"time": np.arange(3600) / 60, "visible": seen, "y": 5.0})
    with pytest.raises(InputError, match="faster than lids move"):
        closures(Recording(samples.with_columns(x=pl.when(seen).then(5.0))), definition)


def test_a_steady_eye_on_a_noisy_tracker_is_no_noise():
    steady = noise("gaussian", 60).with_columns(
        pl.col("x", "y") / 20 + 500, pl.col("openness") / 10 + 9
    )
    assert "fixation" in detect_events(Recording(steady))["kind"]
    assert overall_perclos(Recording(steady))["perclos"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_poor_webcam_is_still_analysed(seed):
    made = simulate_gaze(60, Viewer(), TrackerModel(rate_hz=15, noise_deg=2), seed=seed)
    assert (
        "lost"
        not in detect_events(made.recording, "engbert-kliegl").filter(pl.col("duration") > 2)[
            "kind"
        ]
    )


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
@pytest.mark.parametrize("name", ["jspsych_group-d.json", "sub01_antisacadas.csv"])
def test_real_webgazer_data_is_still_analysed(shared_data, name):
    recording = gazelab.read(shared_data / "formats" / "webgazer" / name)
    assert detect_events(recording, "engbert-kliegl")["valid"].mean() > 0.95
