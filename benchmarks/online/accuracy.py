"""Mean error per frame in Chromium, beside the Python tracker and WebGazer on the same frames.

python -m benchmarks.online.accuracy [ipad] [postures] [gazelab] [WebGazer]

Both get the stills as a camera's video, through WebGazer's interface, with no smoothing and without
the screen's size in cm. A frame with no answer counts as the screen's centre. The splits are those
of benchmarks.camera. "As stills" is `tracker.process` with no camera, as Python is scored.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

from benchmarks.camera import accuracy as python_accuracy
from benchmarks.camera import postures as python_postures
from benchmarks.online.pages import PAGES, chromium, hosted, window_of
from benchmarks.printing import print_row
from gazelab.core.errors import GazelabWarning
from tests.camera.recordings import IPAD, POSTURES, ipad, postures
from tests.capture.online.static_host import calibrate_on, stills, track_in

SCRIPT = Path(__file__).with_name("stills.js").read_text()


def as_video(page, screen, lessons, tests):
    if not page.evaluate("'participant' in window"):
        page.add_script_tag(content=f"{{{SCRIPT}}}")
    shown = [[still for each in part for still in stills(each)] for part in (lessons, tests)]
    page.evaluate("stills => participant.calibrate(stills)", shown[0])
    return np.array(page.evaluate("stills => participant.track(stills)", shown[1]), dtype=float)


def as_stills(page, screen, lessons, tests):
    calibrate_on(page, lessons, screen)
    return np.vstack([track_in(page, each).select("x", "y").to_numpy() for each in tests])


def score(browser, address, way, screen, splits):
    """The mean error in cm, and the share of frames with no answer."""
    page = browser.new_page(viewport=window_of(screen))
    page.goto(address)
    scores = []
    for lessons, tests in splits:
        points = way(page, screen, lessons, tests)
        truth = np.vstack([each.targets.select("x", "y").to_numpy() for each in tests])
        misses = screen.px_to_cm(np.where(np.isnan(points), screen.centre_px, points) - truth)
        scores.append((np.hypot(*misses.T).mean(), np.isnan(points).mean()))
    page.close()
    return np.mean(scores, axis=0)


def python_scores(data):
    if data == "ipad":
        errors = python_accuracy.score(IPAD, *ipad(13))[0]
        return [
            (errors["error_cm"].fill_null(errors["centre_cm"]).mean(), errors["centre_cm"].mean())
        ]
    return [
        np.mean([python_postures.score(screen, postures(name), {n}) for n in (1, 2, 3, 4)], 0)[::2]
        for name, screen in POSTURES.items()
    ]


def first_four(sittings):
    return [([sittings[n]], sittings[:n] + sittings[n + 1 :]) for n in range(4)]


def chosen(names):
    return [name for name in names if name.split()[0] in sys.argv] or list(names)


def main():
    warnings.simplefilter("ignore", GazelabWarning)
    sets = {
        "ipad": {"13 dots": (IPAD, [ipad(13)])},
        "postures": {name: (s, first_four(postures(name))) for name, s in POSTURES.items()},
    }
    ways = {name: (page, as_video) for name, page in PAGES.items()}
    ways["gazelab as stills"] = "blank.html", as_stills
    with hosted() as (_, address), chromium() as browser:
        for data in chosen(sets):
            print_row(f"{data}, cm", [*sets[data], "mean"])
            for name in chosen(ways):
                page, way = ways[name]
                scores = [
                    score(browser, address + page, way, *each) for each in sets[data].values()
                ]
                for title, row in zip((name, "  no answer"), np.transpose(scores), strict=True):
                    print_row(title, [*row, row.mean()])
            titles = "Python tracker", "the screen's centre"
            for title, row in zip(titles, np.transpose(python_scores(data)), strict=True):
                print_row(title, [*row, row.mean()])


if __name__ == "__main__":
    main()
