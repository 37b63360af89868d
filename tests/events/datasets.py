"""The labelled recordings in ../shared/data/events, as gazelab recordings."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.io import loadmat

from gazelab import Recording, Screen
from gazelab.events.kinds import Label

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data" / "events"
FOLDS = 5

_LUND_SCREEN = Screen(1024, 768, 38.0, 30.0, 67.0)
_LUND_CODES = np.array(
    [Label.NONE, Label.FIXATION, Label.SACCADE, Label.PSO, Label.PURSUIT, Label.BLINK, Label.NONE],
    dtype=np.int8,
)
_LETTERS = {"F": Label.FIXATION, "S": Label.SACCADE, "P": Label.PURSUIT, "B": Label.BLINK}


@dataclass(frozen=True)
class Trial:
    name: str
    stimulus: str
    recording: Recording
    labels: dict[str, np.ndarray]
    """A `Label` for each sample, by coder."""

    @property
    def participant(self):
        return self.name.split("_")[0]

    @property
    def time(self):
        return self.recording.samples["time"].to_numpy()

    @property
    def degrees(self):
        return self.recording.to_degrees(self.recording.samples.select("x", "y").to_numpy()).T

    def thinned(self, rate_hz):
        """Every nth sample, for the n that comes nearest the rate."""
        every = round(self.recording.rate_hz / rate_hz)
        recording = replace(self.recording, samples=self.recording.samples.gather_every(every))
        labels = {coder: codes[::every] for coder, codes in self.labels.items()}
        return replace(self, recording=recording, labels=labels)

    def without_geometry(self):
        return replace(self, recording=replace(self.recording, screen=None))


def lund():
    """All 62 recordings. The 34 that both experts coded have labels under MN as well as RA."""
    folder = DATA / "lund2013"
    fixed = folder / "fix_by_Zemblys2018" / "UH29_img_Europe_labelled_FIX_MN.mat"
    trials = []
    for path in sorted(folder.glob("*/*/*_RA.mat")):
        name = path.name.removesuffix("_labelled_RA.mat")
        rows = {"RA": _lund_rows(path)}
        if (other := path.with_name(f"{name}_labelled_MN.mat")).exists():
            rows["MN"] = _lund_rows(fixed if name == "UH29_img_Europe" else other)
        count = min(map(len, rows.values()))
        gaze = rows["RA"][:count, 3:5].copy()
        gaze[(gaze == 0).all(axis=1)] = np.nan
        # Some stamps are NaN or drop to zero, so the rate is taken from those that are sound.
        step = np.median(np.diff(rows["RA"][:, 0])) / 1e6
        if np.isnan(step):
            step = 0.005 if name[:4] in ("UH47", "UL47", "TL48") else 0.002
        time = np.arange(count) * round(step, 3)
        labels = {coder: _LUND_CODES[table[:count, 5].astype(int)] for coder, table in rows.items()}
        stimulus = {"i": "image", "v": "video", "d": "dots"}[path.parent.name[0]]
        trials.append(Trial(name, stimulus, _recording(time, *gaze.T, _LUND_SCREEN), labels))
    return trials


def lund_folds(trials):
    """Each participant's fold: dealt in name order, those of the two-coder set first."""
    scored = {trial.participant for trial in trials if "MN" in trial.labels}
    others = {trial.participant for trial in trials} - scored
    return {name: index % FOLDS for index, name in enumerate(sorted(scored) + sorted(others))}


def fold_model_path(fold):
    return ROOT / "build" / "event-folds" / f"without-fold-{fold}.zip"


def gazecom():
    screen = Screen(1280, 720, 40.0, 22.5, 45.0)
    paths = sorted((DATA / "gazecom").glob("*/*.csv"))
    return [_lettered(path, 250, (1280, 720), screen) for path in paths]


def hooge(group):
    """The trials of the "infant" or the "adult" group. Only fixations are labelled."""
    folder = DATA / "hooge2018"
    marks = {
        path.stem: pl.read_csv(path, separator="\t")
        for path in sorted((folder / "coderSettings").glob("*.txt"))
    }
    trials = []
    for path in sorted((folder / "ETdata").glob(f"{group}_*.txt")):
        ms, x, y = np.loadtxt(path, skiprows=1, usecols=(0, 1, 2)).T
        labels = {}
        for coder, table in marks.items():
            labels[coder] = np.full(len(ms), Label.NONE, dtype=np.int8)
            for start, end in table.filter(Trial=path.stem).select("FixStart", "FixEnd").rows():
                labels[coder][(ms >= start) & (ms <= end)] = Label.FIXATION
        recording = _recording(ms / 1000, x, y, Screen(1920, 1080, 50.9, 28.6, 65.0))
        trials.append(Trial(path.stem, "image", recording, labels))
    return trials


def _lund_rows(path):
    return loadmat(path, squeeze_me=True, struct_as_record=False)["ETdata"].pos


def _lettered(path, rate_hz, size, screen):
    table = pl.read_csv(path, separator="\t", infer_schema_length=None)
    gaze = table.select("X_coord", "Y_coord").to_numpy() * size
    gaze[table["Confidence"].to_numpy() == 0] = np.nan
    labels = np.array([_LETTERS[letter] for letter in table["Pattern"]], dtype=np.int8)
    recording = _recording(np.arange(len(table)) / rate_hz, *gaze.T, screen)
    return Trial(path.stem, "video", recording, {"final": labels})


def _recording(time, x, y, screen):
    return Recording(pl.DataFrame({"time": time, "x": x, "y": y}), screen=screen)
