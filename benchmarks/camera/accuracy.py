"""Mean error per frame on real recordings, with default settings and no smoothing.

python -m benchmarks.camera.accuracy

Test dots are never calibration dots. A frame with no answer counts as the screen's centre.
"""

import polars as pl

from gazelab.camera import Tracker, calibrate, errors_against, track
from tests.camera.recordings import DATA, DESKTOP, IPAD, LAPTOP, ipad, laptop, pursuit


def score(screen, lessons, tests, model=None):
    """The errors of the test frames, and the error that the calibration expected."""
    calibration = None
    if lessons:
        frames, targets = zip(*((each.frames, each.targets) for each in lessons), strict=True)
        calibration = calibrate(frames, targets, screen, model=model)
    tracker = Tracker(calibration, screen=screen, model=model)
    errors = pl.concat(errors_against(track(each.frames, tracker), each.targets) for each in tests)
    return errors, calibration and calibration.expected_error


def report(name, errors, expected=None):
    unit = "cm" if "error_cm" in errors else "px"
    error, centre = errors[f"error_{unit}"], errors[f"centre_{unit}"]
    answered = errors.drop_nulls("x").sort("confidence")[f"error_{unit}"]
    quarter = len(answered) // 4
    figures = [
        centre.mean(),
        error.fill_null(centre).mean(),
        expected and getattr(expected, unit),
        answered.head(quarter).mean(),
        answered.tail(quarter).mean(),
    ]
    cells = ["-" if f is None else f"{f:.{2 if unit == 'cm' else 0}f} {unit}" for f in figures]
    print(name, errors.height, error.null_count(), *cells, sep=" | ", flush=True)


def blinks():
    tracker = Tracker(screen=DESKTOP)
    samples = track(DATA / "faces" / "blinking_4.mp4", tracker).samples
    runs = (
        samples.with_columns(run=pl.col("state").rle_id())
        .filter(state="closed")
        .group_by("run", maintain_order=True)
        .agg(first=pl.col("frame").min(), last=pl.col("frame").max())
    )
    print("blinking_4.mp4, found:   ", runs.select("first", "last").rows())
    print("blinking_4.mp4, labelled:", pl.read_csv(DATA / "faces" / "blinking_4_blinks.csv").rows())
    folders = DATA.glob("ipad_dots/*/rgb")
    states = pl.concat(track(folder, tracker).samples["state"] for folder in folders)
    print(f"ipad_dots: {(states == 'closed').sum()} of {len(states)} frames called closed")


def accuracy(model=None):
    print(
        "data | frames | no answer | centre | error | expected | least confident | most confident"
    )
    for n_dots in (0, 4, 5, 9, 13):
        report(f"ipad_dots, {n_dots} dots", *score(IPAD, *ipad(n_dots), model))
    for first, last in ((131, 400), (441, 990)):
        lessons, tests = [laptop(first, first + 29)], [laptop(first + 100, last)]
        report(f"laptop_dots, rows {first}-{last}", *score(LAPTOP, lessons, tests, model))
    lessons, tests = [pursuit("A horizontal"), pursuit("A vertical")], [pursuit("A both")]
    report("pursuit, A", *score(DESKTOP, lessons, tests, model))
    report("pursuit, A, no calibration", *score(DESKTOP, [], tests, model))
    runs = [pursuit("B horizontal"), pursuit("B vertical")]
    report("pursuit, B, no calibration", *score(DESKTOP, [], runs, model))


def main():
    accuracy()
    blinks()


if __name__ == "__main__":
    main()
