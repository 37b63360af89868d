"""What the error would be had the fit's constants been chosen without the person who is scored.

python -m benchmarks.camera.settings

Each constant is drawn from 0.4 to 2.3 times its value. For each of the six people, the draw that
serves the other five best is scored. Faces are tracked once, and only the fit is repeated.
"""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

import numpy as np

from gazelab.camera import Tracker, calibrate, track
from gazelab.camera.calibration import gaze_map
from gazelab.camera.encoders import DEFAULT_ENCODERS, LandmarkEncoder, PatchEncoder, features_of
from gazelab.camera.sightline import Sightlines
from gazelab.core.errors import GazelabWarning
from tests.camera import recordings as data

DRAWS = 100
CONSTANTS = [
    *((gaze_map, name) for name in ("_DOT_NOISE", "_FRAME_NOISE", "_GEOMETRIC_SPREAD")),
    *((gaze_map, name) for name in ("_CAUTIOUS_LANDMARKS", "_CAUTIOUS_NOISE", "_UNFAMILIAR")),
    *((PatchEncoder, name) for name in ("spread", "cautious_spread")),
    (LandmarkEncoder, "spread"),
]


def cases():
    """The person, the figure that the case is part of, the screen, and the frames of both uses."""
    for name, screen in data.POSTURES.items():
        sittings = dict(enumerate(data.postures(name), 1))
        for chosen in ([1], [2], [3], [4], [1, 3, 5]):
            others = [each for number, each in sittings.items() if number not in chosen]
            figure = f"postures, {len(chosen)} calibrated"
            yield name[0], figure, screen, [sittings[n] for n in chosen if n in sittings], others
    for n_dots in (5, 9, 13):
        yield "iPad", f"iPad, {n_dots} dots", data.IPAD, *data.ipad(n_dots)
    for first, last in ((131, 400), (441, 990)):
        parts = [data.laptop(first, first + 29)], [data.laptop(first + 100, last)]
        yield "laptop", f"laptop, from row {first}", data.LAPTOP, *parts
    runs = [data.pursuit(f"A {run}") for run in ("horizontal", "vertical", "both")]
    yield "desktop", "desktop", data.DESKTOP, runs[:2], runs[2:]


class Case:
    def __init__(self, screen, calibrating, tested):
        fitter = gaze_map.GazeFitter
        with mock.patch.object(fitter, "fit", autospec=True, side_effect=fitter.fit) as fit:
            frames, targets = zip(*((e.frames, e.targets) for e in calibrating), strict=True)
            self.calibration = calibrate(frames, targets, screen)
        self.jitter, self.rows = fit.call_args.args[0]._jitter, fit.call_args.args[1:]
        self.tracker, self.faces, self.unanswered = Tracker(self.calibration), [], []
        for each in tested:
            self._track(each)

    def _track(self, labelled):
        tracker, faces = self.tracker, []

        def keep(*_):
            seen = tracker.seen
            features = seen and features_of(seen, DEFAULT_ENCODERS)
            faces.append(
                seen and (replace(seen, image=None), features, tracker._follower.identity.doubt)
            )

        x = track(labelled.frames, tracker, progress=keep).samples["x"]
        for frame, *target in labelled.targets.select("frame", "x", "y").rows():
            if frame < len(x) and x[frame] is not None:
                self.faces.append((*faces[frame], target))
            else:
                self.unanswered.append(target)

    def error(self):
        own, fitter = self.calibration, gaze_map.GazeFitter(DEFAULT_ENCODERS, np.zeros((0, 1)))
        fitter._jitter = self.jitter
        seen, features, doubts, targets = zip(*self.faces, strict=True)
        angles, familiarity = fitter.fit(*self.rows)(np.array(features))
        lines = Sightlines([each.head for each in seen], own.camera, own.frame_size)
        points = own.plane.camera_cm_to_px(lines.points(angles))
        frames = zip(points, seen, lines.distance_cm, familiarity, doubts, strict=True)
        points = [self.tracker._weighed(*frame)[0] for frame in frames]
        points += [own.screen.centre_px] * len(self.unanswered)
        misses = np.subtract(points, [*targets, *self.unanswered])
        return np.hypot(*(own.screen.px_to_cm(misses) if own.screen.width_cm else misses).T).mean()


def errors_with(factors, prepared):
    with ExitStack() as stack:
        for (owner, name), factor in zip(CONSTANTS, factors, strict=True):
            value = np.multiply(getattr(owner, name), factor)
            stack.enter_context(mock.patch.object(owner, name, value))
        return [case.error() for case in prepared]


def main():
    warnings.simplefilter("ignore", GazelabWarning)
    listed = list(cases())
    people, figures = np.array([case[:2] for case in listed]).T
    prepared = [Case(*case[2:]) for case in listed]
    draws = 2 ** np.random.default_rng(0).uniform(-1.2, 1.2, (DRAWS, len(CONSTANTS)))
    errors = np.array([errors_with(factors, prepared) for factors in draws])
    relative = errors / np.median(errors, axis=0)
    by_person = {name: relative[:, people == name].mean(axis=1) for name in set(people)}
    best = {name: np.argmin(sum(by_person.values()) - own) for name, own in by_person.items()}
    left_out = np.array([errors[best[name], case] for case, name in enumerate(people)])
    shipped = np.array([case.error() for case in prepared])
    print("figure | as shipped | chosen without the person")
    for figure in dict.fromkeys(figures):
        means = (f"{each[figures == figure].mean():.2f}" for each in (shipped, left_out))
        print(figure, *means, sep=" | ")


if __name__ == "__main__":
    main()
