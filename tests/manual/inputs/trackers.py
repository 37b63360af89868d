"""Trackers' and amplifiers' files, and tables made from them."""

import functools
import re

import numpy as np
import polars as pl

from gazelab.simulate.drowsy import Amplifier, drowsy_session
from tests.manual.inputs.registry import makes
from tests.manual.pages import FENCE, ROOT
from tests.study.recordings import write_listening_study, write_recording


@makes("p01.asc", "p02.asc")
def eyelink(path):
    """Two trials, each with a picture and a tone."""
    write_recording(path, 10, seed=int(path.stem[1:]))

    def messages(start):
        stamp, trial = int(start[1]), int(start[2])
        picture = f"scene{trial}.png"
        said = {0: f"show {picture}", 1: f"!V TRIAL_VAR picture {picture}"}
        said |= {500: f"tone {('low', 'high')[trial % 2]}", 4500: "blank"}
        return start[0] + "".join(f"MSG\t{stamp + ms} {text}\n" for ms, text in said.items())

    text = re.sub(r".*TRIAL_VAR picture.*\n", "", path.read_text())
    path.write_text(re.sub(r"MSG\t(\d+) TRIALID (\d+)\n", messages, text))


@makes("README.md:p01.asc")
def longer_than_a_perclos_window(path):
    write_recording(path, 61, seed=1)


@makes("data")
def study(path):
    for name in ("p01.asc", "p02.asc"):
        eyelink(path / name)


@makes("gaze.csv")
def plain_table(path):
    from gazelab.simulate.gaze_signal import simulate_gaze

    samples = simulate_gaze(5, seed=1).recording.samples
    samples.select("time", pl.col("x", "y") * 38 + 500).write_csv(path)


@makes("aois.csv")
def areas(path):
    """The table that the manual shows."""
    page = (ROOT / "docs" / "guides" / "measure-areas-and-reading.md").read_text()
    path.write_text(next(code for language, code in FENCE.findall(page) if language == "csv"))


@makes("crosses.csv")
def crosses(path):
    import gazelab

    eyelink(recording := path.with_name("p01.asc"))
    events = gazelab.detect_events(gazelab.read(recording)).filter(kind="fixation")
    events.top_k(2, by="duration").select("onset", "offset", "x", "y").write_csv(path)


@functools.cache
def drive():
    return drowsy_session(1500, amplifier=Amplifier(rate_hz=50), seed=5)


@makes("p01.edf")
def amplifier_file(path):
    import edfio

    eog = drive().eog
    channels = {"VEOU": eog.vertical / 2, "VEOL": -eog.vertical / 2, "HEOG": eog.horizontal}
    signals = [
        edfio.EdfSignal(values.astype(float), 50, label=label, physical_dimension="uV")
        for label, values in channels.items()
    ]
    edfio.Edf(signals).write(path)


@makes("estimate-fatigue-from-eog.md:p01.asc")
def drivers_eyes(path):
    """The gaze of the same drive, under an EyeLink's header."""
    write_recording(path, 1, 0)
    header = path.read_text().partition("MSG\t1000000 TRIALID")[0]
    stamp = 1_000_000 + (1000 * pl.col("time")).round().cast(int)
    x, y = ((40 * pl.col(axis) + 500).round(1) for axis in "xy")
    seen = pl.format("{}\t{}\t{}\t900.0\t...", stamp, x, y)
    line = pl.when(x.is_finite()).then(seen).otherwise(pl.format("{}\t.\t.\t0.0\t...", stamp))
    lines = drive().tracker.samples.select(line).to_series()
    end = f"END\t{lines[-1].split()[0]} \tSAMPLES\tEVENTS\tRES\t40.00\t40.00\n"
    path.write_text(header.replace("500.00", "30.00") + "\n".join(lines) + "\n" + end)


@functools.cache
def drive_features():
    from gazelab.fatigue import Movements, eog_features

    return eog_features(Movements.of(drive().eog), drive().tracker)


@makes("p02.csv", "p03.csv")
def features(path):
    noise = np.random.default_rng(int(path.stem[1:])).uniform(0.9, 1, len(drive_features()))
    drive_features().with_columns(pl.col("perclos", "smoothed") * noise).write_csv(path)


@makes("mine.csv")
def predictions(path):
    drive_features().select("onset", "offset", prediction="smoothed").write_csv(path)


@makes("analyse-a-reading-study.md:reading")
def readers(folder):
    from tests.events.measures.reading.test_lines import WORDS, reading

    folder.mkdir()
    x, y = pl.col("x").list, pl.col("y").list
    edges = {"left": x[0], "top": y[0], "right": x[1], "bottom": y[1]}
    WORDS.select("name", "order", **edges).write_csv(folder / "aois.csv")
    for seed in (1, 2):
        reading(range(1, 9), seed).drop("kind", "truth").write_csv(folder / f"p0{seed}.csv")


@makes("analyse-a-visual-world-study.md:listening")
def listeners(folder):
    write_listening_study(folder, people=1, trials=2)


@makes("analyse-a-pupil-study.md:pupils")
def attended_discs(folder):
    write_listening_study(folder, people=1, trials=2)
    for table in folder.glob("*.csv"):
        table.unlink()
    text = (file := folder / "p01.asc").read_text()
    file.write_text(text.replace(" word", " disc dark", 1).replace(" word", " disc bright"))
