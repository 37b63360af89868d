"""Head-mounted calibration on Pupil Core's real marker runs, and on a simulated headset.

python -m benchmarks.attention.pupil_calibration

Every error is on targets that were left out of the fit, beside a quadratic fitted the same way.
"""

import warnings
from pathlib import Path

import numpy as np

from gazelab.formats.pupil_labs.core import read_marker_runs, scene_scale
from gazelab.wearable import fit_calibration
from gazelab.wearable.stamped_video import position_at
from tests.wearable.headset import GRID, SIZE, pupil_of, table

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "wearable"
HEADSETS, PUPIL_NOISE_PX = 20, 0.2


def quadratic(pupils, targets):
    def terms(points):
        u, v = ((points - pupils.mean(axis=0)) / pupils.std(axis=0)).T
        return np.column_stack([u**0, u, v, u * v, u * u, v * v])

    # Five targets leave a quadratic open, so its second-order terms are held back a little.
    rows = terms(pupils)
    stiffness = np.diag([0, 0, 0, 1, 1, 1]) * 1e-3 * len(rows)
    weights = np.linalg.solve(rows.T @ rows + stiffness, rows.T @ targets)
    return lambda points: terms(points) @ weights


def miss(gaze, targets):
    return np.nan_to_num(np.hypot(*(gaze - targets).T), nan=np.inf)


def quadratic_left_out(run, eye):
    targets = run.markers.select("x", "y").to_numpy()
    pupils = position_at(run.pupils[eye], run.markers["time"], 0.02)
    dots = np.cumsum(np.hypot(*np.diff(targets, axis=0, prepend=0).T) > 40)
    seen = np.isfinite(pupils).all(axis=1)
    misses = []
    for dot in np.unique(dots[seen]):
        rest, own = seen & (dots != dot), seen & (dots == dot)
        misses += [*miss(quadratic(pupils[rest], targets[rest])(pupils[own]), targets[own])]
    return np.median(misses)


def real():
    print("Median error in px of 1280 x 720, each target left out")
    for name in ("pupil_calibration", "pupil_core"):
        for number, run in enumerate(read_marker_runs(DATA / name), 1):
            scale = scene_scale(DATA / name, run.scene_size)
            fitted = fit_calibration(run.pupils, run.markers, run.scene_size, scale)
            print(
                f"{name} {number}: {fitted.n_places} targets, combined {fitted.error_px:.1f} "
                f"({fitted.error_deg:.2f} deg), centre {fitted.centre_error_px:.0f}"
            )
            for eye, own in fitted.eyes.items():
                print(
                    f"  {eye}: {own.error_px:.1f} on {own.n_places} targets, weight "
                    f"{own.weight:.2f}, quadratic {quadratic_left_out(run, eye):.1f}"
                )


def simulated():
    print(
        f"\nSIMULATED, {HEADSETS} headsets: median error at new points, px (median, worst headset)"
    )
    for wrong in (0, 1, 3):
        errors = []
        for seed in range(HEADSETS):
            rng = np.random.default_rng(seed)
            looked, fresh = GRID.copy(), rng.uniform(GRID[0], GRID[-1], (200, 2))
            astray = rng.choice(len(GRID), wrong, replace=False)
            away = rng.uniform(100, 350, wrong) * np.exp(2j * np.pi * rng.random(wrong))
            looked[astray] += np.column_stack([away.real, away.imag])
            pupils = rng.normal(pupil_of(looked, seed), PUPIL_NOISE_PX)
            times, unseen = 2.0 * np.arange(len(GRID)), pupil_of(fresh, seed)
            fitted = fit_calibration({"eye": table(times, pupils)}, table(times, GRID), SIZE)
            gazes = fitted.gaze("eye", unseen), quadratic(pupils, GRID)(unseen)
            errors.append([np.median(miss(gaze, fresh)) for gaze in gazes])
        (ours, theirs), worst = np.median(errors, axis=0), np.max(errors, axis=0)
        print(
            f"{wrong} of {len(GRID)} targets not looked at: {ours:.1f}, {worst[0]:.1f}; "
            f"quadratic {theirs:.1f}, {worst[1]:.1f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    real()
    simulated()
