"""The whole chain from EOG to PERCLOS: on the driving recording, and on simulated hours.

python -m benchmarks.fatigue.eog_model
"""

import numpy as np
import polars as pl

import gazelab
from benchmarks.printing import print_row
from gazelab.fatigue.eog import Alignment, Movements, align, eog_features
from gazelab.fatigue.model import FatigueModel
from gazelab.fatigue.model.evaluation import evaluate
from gazelab.formats.biosignals import read_eog
from gazelab.simulate.drowsy import Amplifier, Sleeper, drowsy_session
from tests.fatigue import eog_data as data

SEEDS = range(100, 116)  # No setting was chosen on these.
_HEADINGS = ["r", "MSE", "mean MSE", "linear r", "linear MSE"]


def show(name, result):
    means = [result.means[key] for key in ("r", "mse", "baseline_mse", "linear_r", "linear_mse")]
    print_row(name, ["-" if value is None else f"{value:.2g}" for value in means])


def driving():
    found = Movements.of(read_eog(data.DRIVING, "veog_uV", rate_hz=100))
    lids = gazelab.read(data.DRIVING, columns={"openness": "eye_aspect_ratio"}, rate_hz=100)
    time = lids.samples["time"]
    marks = pl.DataFrame(data.driving()[1], ["onset", "offset"], orient="row")
    gaze = np.where(data.inside(marks, time), np.nan, 0)
    marked = gazelab.Recording(pl.DataFrame({"time": time, "x": gaze, "y": gaze}))
    print(f"The file has one clock. By blinks alone: {align(found, lids).text}")
    print_row("Driving, the paper's protocol", _HEADINGS)
    for name, eyes, definition in (
        ("blinks marked on video", marked, "tracker"),
        ("eye aspect ratio, mean square", lids, "mean-square"),
        ("eye aspect ratio, P80", lids, "p80"),
    ):
        result = evaluate(eog_features(found, eyes, definition=definition, alignment=Alignment()))
        show(name, result)
        print("    r by segment:", result.scores["r"].round(2).to_list())


def simulated():
    tables, errors = {}, []
    for seed in SEEDS:
        session = drowsy_session(seed=seed)
        found = Movements.of(session.eog)
        clocks, ends = align(found, session.tracker, "blinks"), session.eog.span
        truth = Alignment(session.offset_s, session.drift)
        errors.append(np.abs(clocks.tracker_time(ends) - truth.tracker_time(ends)).max())
        tables[str(seed)] = eog_features(found, session.tracker, alignment=clocks, person=str(seed))
    print(f"Simulated clocks, aligned by blinks: at worst {1000 * max(errors):.0f} ms off")
    print_row(f"Simulated, {len(SEEDS)} hours", _HEADINGS)
    for protocol in ("paper", "folds", "people"):
        show(protocol, evaluate(tables, protocol))

    # A person and an amplifier outside every range that the training sessions were drawn from
    person = Sleeper(blinks_per_min=30, closing_s=0.14, reopening_s=0.3, saccades_per_min=20)
    amplifier = Amplifier(333.3, blink_uv=500, uv_per_degree=20, noise_uv=14, mains_uv=60)
    session = drowsy_session(3600, person, amplifier, seed=99)
    model = FatigueModel.fit(tables)
    new = model.predict(eog_features(session.eog, session.tracker)).drop_nulls()
    truth = new["smoothed"].to_numpy()
    errors = (
        np.mean((truth - guess) ** 2)
        for guess in (new["prediction"].to_numpy(), model.training["mean"])
    )
    r = np.corrcoef(truth, new["prediction"])[0, 1]
    print_row("outside the training ranges", [f"{value:.2g}" for value in (r, *errors)])


if __name__ == "__main__":
    driving()
    simulated()
