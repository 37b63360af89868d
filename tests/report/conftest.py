import html.parser

import numpy as np
import polars as pl
import pytest

from gazelab import Recording, Screen
from gazelab.report.page import Folded

STOPS = [(200, 150), (600, 150), (600, 450), (200, 450)]


@pytest.fixture(scope="session")
def viewing():
    """Two trials of 2 s. In each, gaze rests for half a second on each of four places."""
    time = np.arange(1000) / 250
    moments = np.arange(9)[:, None] / 2 + [0.016, 0.484]
    places = np.repeat((STOPS * 3)[:9], 2, axis=0)
    noise = np.random.default_rng(0).normal(0, 0.5, (3, len(time)))
    x, y = noise[:2] + [np.interp(time, moments.ravel(), axis) for axis in places.T]
    return Recording(
        pl.DataFrame({"time": time, "x": x, "y": y, "pupil": 4 + noise[2] / 100}),
        screen=Screen(800, 600),
        px_per_degree=(40, 40),
        messages=pl.DataFrame({"time": [0.0, 2.0], "text": ["show red.png", "show blue.png"]}),
    )


class Page(html.parser.HTMLParser):
    """A page as a browser divides it: its elements, and the text inside each kind."""

    def __init__(self, path):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip():
            self._texts.append((self.elements[-1][0], data))

    def texts(self, tag):
        return [text for inside, text in self._texts if inside == tag]


@pytest.fixture(scope="session")
def parse():
    return Page


@pytest.fixture(scope="session")
def blocks():
    """The blocks of one kind in some sections, folded ones included."""

    def of(holders, kind):
        inside = [block for holder in holders for block in holder.blocks]
        folded = [block for block in inside if isinstance(block, Folded)]
        return [block for block in inside if isinstance(block, kind)] + (
            of(folded, kind) if folded else []
        )

    return of
