"""PERCLOS and the pupil's visibility on real recordings, and time and memory on long ones.

python -m benchmarks.fatigue.perclos
"""

import time
import tracemalloc

import numpy as np
import polars as pl

import gazelab
from gazelab.fatigue.agreement import agreement
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.eyes import read_eyes
from gazelab.fatigue.perclos import closures, overall_perclos, perclos
from gazelab.fatigue.windows import Windows
from gazelab.simulate.sitting import lid_openness
from tests.wearable.eye_pictures import CLOSED_SHARES, DATA, EYES, video_labels


def videos():
    for name, share in CLOSED_SHARES.items():
        recording, labels = read_eyes(EYES / "videos" / f"{name}.avi"), video_labels(name)
        visible = recording.samples["visible"]
        invented, found = (visible.filter(labels == label) for label in ("hidden", "visible"))
        print(
            f"{name}: PERCLOS {overall_perclos(recording)['perclos']:.3f} (labels {share:.3f}); "
            f"a pupil in {invented.sum()} of {len(invented)} closed frames, "
            f"none in {(~found).sum()} of {len(found)} open ones"
        )


def trackers():
    smi = gazelab.read(DATA / "formats" / "smi" / "etg_begaze_raw_trial1.csv")
    print(f"SMI glasses: PERCLOS {overall_perclos(smi)['perclos']:.4f} (rows counted: 0.1661)")
    tables = []
    for path in sorted((EYES / "openness").glob("*.tsv.gz")):
        both = [eye_closure(gazelab.read(path), name) for name in ("p80", "tracker")]
        p80, lost = (overall_perclos(closure)["perclos"] for closure in both)
        print(f"{path.name}: P80 {p80:.3f}, the paper's formula {lost:.3f}")
        tables.append(agreement(*both, Windows(10, 10), offset_s=0).table)
    r = pl.concat(tables).select(pl.corr("first", "second")).item()
    print(f"The two over all {sum(map(len, tables))} separate windows of 10 s: r = {r:.3f}")


def aspect_ratio():
    folder = DATA / "eog" / "driving"
    columns = {"openness": "eye_aspect_ratio"}
    found = closures(gazelab.read(folder / "signals_100hz.csv.gz", columns=columns, rate_hz=100))
    marks = pl.read_csv(folder / "blinks.csv").select("onset_s", "duration_s").rows()
    hit = sum(((found["onset"] < at + long) & (found["offset"] > at)).any() for at, long in marks)
    print(f"Eye aspect ratio: {len(found)} closures; {hit} of {len(marks)} marked blinks hold one")


def long_recordings():
    for hours in (1, 10):
        times = np.arange(hours * 3600 * 250) / 250
        lids = lid_openness(times, 0.5, np.random.default_rng(0))
        samples = pl.DataFrame({"time": times, "openness": lids}).with_columns(x=None, y=None)
        tracemalloc.start()
        start = time.process_time()
        perclos(gazelab.Recording(samples))
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{hours} h at 250 Hz, simulated: {seconds:.2f} CPU s, {peak / 1e6:.0f} MB of arrays")


if __name__ == "__main__":
    videos()
    trackers()
    aspect_ratio()
    long_recordings()
