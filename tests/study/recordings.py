"""A simulated study as an EyeLink would write it: 500 Hz, a trial every 5 s, two conditions."""

from pathlib import Path

import numpy as np
import polars as pl

from gazelab.simulate.gaze_signal import Viewer, simulate_gaze

SCREEN_PX, PX_PER_DEGREE, TRIAL_MS = (1920, 1080), 40, 5000
SETTINGS = f"px_per_degree = {PX_PER_DEGREE}\n"
_HEADER = f"""** CONVERTED FROM simulated.edf
** DATE: Mon Jan  5 10:00:00 2026
** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED
** VERSION: EYELINK II 1
**

MSG\t999000 DISPLAY_COORDS 0 0 {SCREEN_PX[0] - 1} {SCREEN_PX[1] - 1}
MSG\t999001 RECCFG CR 500 2 1 L
MSG\t999001 GAZE_COORDS 0.00 0.00 {SCREEN_PX[0] - 1}.00 {SCREEN_PX[1] - 1}.00
START\t1000000 \tLEFT\tSAMPLES\tEVENTS
PUPIL\tAREA
EVENTS\tGAZE\tLEFT\tRATE\t 500.00\tTRACKING\tCR\tFILTER\t2
SAMPLES\tGAZE\tLEFT\tRATE\t 500.00\tTRACKING\tCR\tFILTER\t2
"""


def write_recording(path, seconds, seed, *, fixation_ms=260, lost_share=0.0):
    """Odd trials are "easy" and even ones "hard". The first `lost_share` of the time is lost."""
    gaze = simulate_gaze(seconds, Viewer(fixation_ms=fixation_ms), seed=seed).recording.samples
    stamp = 1_000_000 + 2 * pl.int_range(pl.len())
    seen = pl.col("x").is_not_null() & (pl.col("time") >= lost_share * seconds)
    pupil = 900 + np.random.default_rng(seed).normal(0, 2, len(gaze)).round()
    x, y = (
        pl.col(axis) * PX_PER_DEGREE + side / 2 for axis, side in zip("xy", SCREEN_PX, strict=True)
    )
    line = pl.format("{}\t  {}\t  {}\t {}\t...", stamp, x.round(1), y.round(1), pl.Series(pupil))
    lost = pl.format("{}\t   .\t   .\t    0.0\t...", stamp)
    lines = gaze.select(pl.when(seen).then(line).otherwise(lost)).to_series().to_list()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w") as file:
        file.write(_HEADER)
        for trial, first in enumerate(range(0, len(lines), TRIAL_MS // 2), 1):
            own = lines[first : first + TRIAL_MS // 2]
            start, end = own[0].split()[0], own[-1].split()[0]
            file.write(f"MSG\t{start} TRIALID {trial}\n" + "\n".join(own) + "\n")
            file.write(f"MSG\t{end} !V TRIAL_VAR condition {'easy' if trial % 2 else 'hard'}\n")
            file.write(f"MSG\t{end} !V TRIAL_VAR picture scene{(trial - 1) // 2 % 3}.png\n")
            file.write(f"MSG\t{end} TRIAL_RESULT 0\n")
        file.write(f"END\t{end} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00\n")


def write_study(folder, count, seconds=600):
    """Recordings that are there already are kept."""
    for number in range(1, count + 1):
        if not (path := folder / f"p{number:03}.asc").exists():
            write_recording(path, seconds, number)
    (folder / "study.toml").write_text(SETTINGS)
    return folder


CORNERS = {"apple": (480, 270), "beaker": (1440, 270), "beetle": (480, 810), "drum": (1440, 810)}
LISTENING_MS, FIXATION_MS = 2000, 200


def write_listening_study(folder, people=6, trials=8, *, certainty=1.0, onsets=(0.4, 0.6)):
    """People hear a picture's name. Returns `participant, trial, condition, word_onset` and, for
    each fixation, its `onset` in the trial and the `role` that it is on.

    Gaze goes to the target 200 ms after the word starts. In "cohort" trials it first goes to the
    competitor for 400 ms, and the pupil widens by 10% from 400 ms on. Below a `certainty` of 1,
    some fixations go anywhere.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rows, looks = [], []
    for number in range(1, people + 1):
        random, who, text = np.random.default_rng(number), f"p{number:02}", _HEADER
        for trial in range(1, trials + 1):
            target, competitor, *others = random.permutation([*CORNERS])
            row = {"participant": who, "trial": trial, "word_onset": random.choice(onsets)}
            row["condition"] = "cohort" if trial % 2 else "unrelated"
            rows.append(row | {"target": target, "competitor": competitor})
            start = 1_000_000 + (trial - 1) * LISTENING_MS
            text += f"MSG\t{start} TRIALID {trial}\n"
            for onset, name, lines in _listening(random, rows[-1], start, certainty):
                role = "other" if name in others else "target" if name == target else "competitor"
                looks.append(row | {"onset": onset, "role": role})
                text += lines
            text += f"MSG\t{start + LISTENING_MS - 1} load {'high' if trial % 2 else 'low'}\n"
            text += f"MSG\t{start + LISTENING_MS} TRIAL_RESULT 0\n"
        end = f"END\t{start + LISTENING_MS} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00\n"
        (folder / f"{who}.asc").write_text(text + end)
    pl.DataFrame(rows).write_csv(folder / "trials.csv")
    boxes = (f"{n},{x - 300},{y - 200},{x + 300},{y + 200}\n" for n, (x, y) in CORNERS.items())
    (folder / "aois.csv").write_text("name,left,top,right,bottom\n" + "".join(boxes))
    return pl.DataFrame(looks)


def _listening(random, trial, start, certainty):
    word, is_cohort = round(1000 * trial["word_onset"]), trial["condition"] == "cohort"
    size, gain = random.uniform(800, 1200), 0.1 * is_cohort + random.normal(0, 0.01)
    for onset in range(0, LISTENING_MS, FIXATION_MS):
        name = trial["competitor" if is_cohort and onset < word + 600 else "target"]
        if onset < word + 200 or random.random() > certainty:
            name = random.choice([*CORNERS])
        x, y = CORNERS[name] + random.uniform(-120, 120, 2)
        ms = np.arange(onset, onset + FIXATION_MS, 2)
        pupil = size * (1 + gain * np.clip((ms - word - 400) / 200, 0, 1))
        noisy = np.c_[start + ms, random.normal((x, y), 0.5, (len(ms), 2)), pupil]
        lines = f"MSG\t{start + word} word\n" * (onset <= word < onset + FIXATION_MS)
        lines += "".join("{:.0f}\t{:.1f}\t{:.1f}\t{:.1f}\t...\n".format(*row) for row in noisy)
        lines += f"EFIX L {start + ms[0]}\t{start + ms[-1]}\t{FIXATION_MS}\t{x:.1f}\t{y:.1f}\t900\n"
        yield onset / 1000, name, lines
