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
