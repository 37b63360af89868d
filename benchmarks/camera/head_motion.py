"""Simulated: the error after a still-head calibration when the head then moves.

python -m benchmarks.camera.head_motion
"""

from dataclasses import replace

import numpy as np

from gazelab import Screen
from gazelab.camera import Tracker, calibrate, calibration_dots, errors_against, recentre, track
from gazelab.simulate import Participant, Sitting, dots

SCREEN = Screen(1920, 1080, 34.4, 19.4)
SEEDS = range(100, 106)
MOVES = {
    "none": {},
    "turned 15 degrees": {"yaw": 15},
    "lowered 10 degrees": {"pitch": -10},
    "tilted 15 degrees": {"roll": 15},
    "15 cm further away": {"distance": 15},
}


def errors(seed):
    """For each move: the centre's error, the calibration's, and that after re-centring."""
    person = Participant.random(seed)
    lesson = Sitting(person, SCREEN, dots(calibration_dots(SCREEN)), fps=10, seed=seed)
    calibration = calibrate(lesson, lesson.targets, SCREEN)
    places = np.random.default_rng(seed).uniform(0.1, 0.9, (12, 2)) * SCREEN.size_px
    for move in MOVES.values():
        moved = replace(person, **{key: getattr(person, key) + by for key, by in move.items()})
        task = Sitting(moved, SCREEN, dots(places, dwell=0.8), fps=5, seed=seed + 1)
        dot = Sitting(moved, SCREEN, dots([SCREEN.centre_px]), fps=10, seed=seed + 2)
        tables = [
            errors_against(track(task, Tracker(each)), task.truth.samples)
            for each in (calibration, recentre(calibration, dot, dot.targets))
        ]
        scores = [table["error_cm"].fill_null(table["centre_cm"]).mean() for table in tables]
        yield tables[0]["centre_cm"].mean(), *scores


def main():
    means = np.mean([list(errors(seed)) for seed in SEEDS], axis=0)
    print("move (simulated) | centre | calibrated | re-centred")
    for move, row in zip(MOVES, means, strict=True):
        print(move, *(f"{value:.1f} cm" for value in row), sep=" | ")


if __name__ == "__main__":
    main()
