"""Which line each fixation of a page was on: the likeliest reading, found by beam search.

Two things are weighed. Readers move in known ways: along a line, by a return sweep to the next,
sometimes back. And the tracker's vertical error, a Gaussian process, changes smoothly over the page
and over time. `x` is in widths of the text from where lines start, and `y` in line spacings.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
import scipy

from gazelab.core.arrays import Booleans, Floats, Integers

STRAY = -1
MOVES = ("stay", "next", "previous", "jump", "stray")
WEIGHTS_FILE = "line_moves.json"

_BEAM, _HOPELESS, _CLOSE_CALL = 40, 25, 2.5
_BLOCK, _MEMORY = 400, 200
_CELLS, _WIDEST_STRIDE = 8, 0.14
# Chosen on the odd-numbered readers of Carr et al. (2022); see training/lines.
_HEIGHT_WEIGHT, _STRAY_SD, _MOST_SURPRISE = 0.7, 0.8, 4
_NEW_GROUND, _REACHED_THE_END, _MID_SWEEP = 0.4, 2, 1.5


@dataclass(frozen=True, eq=False)
class Page:
    """The fixations in the order of time, and each line's `start`, `end` and `height`."""

    x: Floats
    y: Floats
    duration: Floats
    start: Floats
    end: Floats
    height: Floats

    @cached_property
    def stride(self) -> float:
        """How much more of a line a forward saccade spans than in the wide texts of training."""
        onward = np.diff(self.x)
        return max(1.0, float(np.median(np.r_[onward[onward > 0], 0])) / _WIDEST_STRIDE)


class Reader(NamedTuple):
    """Where the reader is, in each of several possible readings.

    `line` and `x` are those of the last fixation that was no stray, and `reach` is how far along
    that line gaze has come. `front` is the furthest line so far, and `front_x` where it was left.
    """

    line: Integers
    x: Floats
    reach: Floats
    front: Integers
    front_x: Floats
    strayed: Booleans

    @classmethod
    def at_start(cls) -> Self:
        first, start = np.zeros(1, int), np.zeros(1)
        return cls(first, start, start, first, start, np.zeros(1, bool))

    def after(self, x: float, choice: Integers) -> "Reader":
        stray = choice == STRAY
        line = np.where(stray, self.line, choice)
        front = np.maximum(self.front, line)
        before = np.where(
            line == self.line, self.reach, np.where(line == self.front, self.front_x, x)
        )
        return Reader(
            line,
            np.where(stray, self.x, x),
            np.where(stray, self.reach, np.maximum(before, x)),
            front,
            np.where(~stray & (line == front), x, self.front_x),
            stray,
        )


class Choices(NamedTuple):
    """What speaks for each choice of a line, or last of a stray, in a conditional logit model.

    `saccade` (readings x features) is weighed by the choice's `move` (readings x choices), and
    `target` (readings x choices x features) describes the line that it leads to.
    """

    saccade: Floats
    move: Integers
    target: Floats

    def log_probabilities(self, weights: Floats) -> Floats:
        count = self.target.shape[-1]
        by_move = self.saccade @ weights[count:].reshape(-1, len(MOVES))
        odds = np.take_along_axis(by_move, self.move, 1) + self.target @ weights[:count]
        return np.asarray(odds - np.log(np.exp(odds).sum(1, keepdims=True)))


def choices(page: Page, fixation: int, reader: Reader) -> Choices:
    x, ones = page.x[fixation], np.ones(len(reader.line))
    back, ahead = (reader.x - x).clip(0, 1), ((x - reader.x) / page.stride).clip(0, 1)
    onward = page.x[min(fixation + 1, len(page.x) - 1)] - x
    then_back, then_ahead = max(-onward, 0), max(onward / page.stride, 0)
    unread = ((page.end[reader.line] - reader.reach) / page.stride).clip(0, 1)
    at_front = reader.line == reader.front
    saccade = [
        ((np.minimum(back, then_back) - 0.12) / 0.08).clip(0, 1),  # A stop in mid-sweep.
        ((np.minimum(ahead, then_back) - 0.15) / 0.15).clip(0, 1),  # A glance ahead.
        *((np.array([back, ahead]) - 0.3) / 0.3).clip(0, 1),
        *np.sqrt([back, ahead, then_back * ones]),
        *np.sqrt([np.minimum(back, then_back), np.minimum(ahead, then_back)]),
        np.sqrt(np.minimum(back, then_ahead)),
        np.sqrt(back) * np.exp(-unread / 0.15),
        *(ones, back, unread, reader.strayed, ~at_front),
        *(page.duration[fixation] * ones, min(max(x, 0), 1) * ones),
    ]
    lines = np.arange(len(page.height))
    step, past_front = lines - reader.line[:, None], lines - reader.front[:, None]
    move = np.full((len(ones), len(lines) + 1), MOVES.index("stray"))
    move[:, :-1] = np.where(abs(step) > 1, MOVES.index("jump"), step % 3)
    returns = (past_front == 0) & (step != 0)
    left_unread = page.end[reader.front] - np.where(at_front, reader.reach, reader.front_x)
    target = np.zeros((*move.shape, 6))
    for number, feature in enumerate(
        (
            np.log(np.maximum(abs(step), 1)),
            returns,
            returns * np.sqrt(abs(x - reader.front_x))[:, None],
            past_front > 1,
            (past_front == 1) * np.sqrt((left_unread / page.stride).clip(0, 1))[:, None],
            (np.maximum(x - page.end, page.start - x) / 0.1).clip(0, 3),
        )
    ):
        target[:, :-1, number] = feature
    return Choices(np.array(saccade).T, move, target)


@cache
def fitted_weights() -> Floats:
    return np.array(json.loads(files(__package__).joinpath(WEIGHTS_FILE).read_bytes())["weights"])


class _Step(NamedTuple):
    """Candidates, best first. Each continues a `parent`, and lost to or is a `survivor`."""

    parent: Integers
    choice: Integers
    survivor: Integers
    behind: Floats
    kept: Integers


def likeliest_lines(page: Page, weights: Floats | None = None) -> tuple[Integers, Booleans]:
    """Each fixation's line from 0, or `STRAY`; and whether another line was nearly as likely."""
    weights = fitted_weights() if weights is None else weights
    count = len(page.height)
    reader, score, recent = Reader.at_start(), np.zeros(1), np.zeros(1, int)
    seen = np.zeros((1, count, _CELLS), bool)
    cells = (page.x * _CELLS).astype(int).clip(0, _CELLS - 1)
    surprise, strays, factor = np.zeros((1, 0)), np.zeros((1, 0), bool), np.zeros((0, 0))
    steps = []
    for block, next_factor in _blocks(page):
        # The drift that each reading implies is carried into the block's own whitening.
        known = len(next_factor) - len(block)
        drift = (surprise @ factor.T)[:, len(factor) - known :]
        factor, room = next_factor, ((0, 0), (0, len(block)))
        whitened = (
            scipy.linalg.solve_triangular(factor[:known, :known], drift.T, lower=True).T
            if known
            else drift
        )
        surprise = np.pad(whitened, room)
        strays = np.pad(strays[:, strays.shape[1] - known :], room)
        for row, fixation in enumerate(block, known):
            past, sd = factor[row, :row], factor[row, row]
            error = page.y[fixation] - (surprise[:, :row] @ past)[:, None] - page.height
            spread = np.sqrt(sd**2 + strays[:, :row] @ past**2)
            options = choices(page, fixation, reader)
            gain = options.log_probabilities(weights)
            gain[:, :-1] += _HEIGHT_WEIGHT * _log_density(error, spread[:, None])
            gain[:, :-1] += _NEW_GROUND * ~seen[:, :, cells[fixation]]
            off_line = error[np.arange(len(error)), reader.line]
            gain[:, -1] += _HEIGHT_WEIGHT * _log_density(off_line, np.array(_STRAY_SD))
            # Kept by mistake, a stop in mid-sweep makes every word before it a skipped one.
            gain[:, -1] += _MID_SWEEP * options.saccade[:, 0]
            step, score, recent = _best(score[:, None] + gain, recent, reader)
            steps.append(step)
            parent, choice = step.parent[step.kept], step.choice[step.kept]
            surprise, strays, seen = surprise[parent], strays[parent], seen[parent]
            on_line = choice != STRAY
            strays[:, row] = ~on_line
            news = (error[parent, choice] / sd).clip(-_MOST_SURPRISE, _MOST_SURPRISE)
            surprise[:, row] = on_line * news
            seen[np.arange(len(parent)), choice, cells[fixation]] |= on_line
            reader = Reader._make(part[parent] for part in reader).after(page.x[fixation], choice)
    return _trace_back(steps, score + _REACHED_THE_END * (reader.front == count - 1))


def _blocks(page: Page) -> Iterator[tuple[range, Floats]]:
    """Runs of fixations, with the Cholesky factor of the drift over them and some before."""
    rises = abs(np.diff(page.y))[abs(np.diff(page.x)) < 0.15 * page.stride]
    noise = max(float(np.quantile(np.r_[rises, 0.1, 0.1], 0.6)), 0.04)
    for first in range(0, len(page.x), _BLOCK):
        block = range(first, min(first + _BLOCK, len(page.x)))
        time = np.arange(max(first - _MEMORY, 0), block.stop)
        dx, dy, dt = (abs(v[:, None] - v) for v in (page.x[time], page.y[time], time))
        progress = time / len(page.x)
        covariance = (
            0.2**2  # An offset of the whole page,
            + 0.5**2 * np.outer(progress, progress)  # a steady slide,
            + 0.13**2 * np.exp(-dx / 1.7 - dy / 24)  # a warp of the calibration,
            + 0.12**2 * np.exp(-dt / 26)  # slow movements of the head,
            + 0.12**2 * np.exp(-dt / 30 - (dx / 0.6) ** 2)  # a bend of the current line,
            + (1.15 * noise) ** 2 * np.exp(-dt / 3.25 - dx / 0.66)  # and the eye's own scatter.
            + (0.1 * noise) ** 2 * (dt == 0)
        )
        yield block, scipy.linalg.cholesky(covariance, lower=True)


def _log_density(error: Floats, scale: Floats) -> Floats:
    """Student's t with 4 degrees of freedom."""
    return np.asarray(np.log(3 / 8 / scale) - 2.5 * np.log1p((error / scale) ** 2 / 4))


def _best(scores: Floats, recent: Integers, reader: Reader) -> tuple[_Step, Floats, Integers]:
    """Of readings that agree on the last three fixations, only the best goes on."""
    width, flat = scores.shape[1], scores.ravel()
    ranked = np.argsort(-flat, kind="stable")[: 4 * _BEAM]
    ranked = ranked[flat[ranked] > flat[ranked[0]] - _HOPELESS]
    parent, choice = np.divmod(ranked, width)
    recent = (recent[parent] * width + choice) % width**3
    state = (recent * width + reader.line[parent]) * width + reader.front[parent]
    _, firsts, group = np.unique(state, return_index=True, return_inverse=True)
    kept, survivor = np.sort(firsts)[:_BEAM], firsts[group]
    behind = flat[ranked[survivor]] - flat[ranked]
    choice[choice == width - 1] = STRAY
    return _Step(parent, choice, survivor, behind, kept), flat[ranked[kept]], recent[kept]


def _trace_back(steps: list[_Step], scores: Floats) -> tuple[Integers, Booleans]:
    """Follow the best reading backwards, and with it those that lost to it narrowly."""
    lines, close = np.zeros(len(steps), int), np.zeros(len(steps), bool)
    best, rivals = int(scores.argmax()), np.flatnonzero(scores > scores.max() - _CLOSE_CALL)
    for fixation, step in reversed(list(enumerate(steps))):
        own = step.kept[best]
        beaten = np.flatnonzero((step.survivor == own) & (step.behind < _CLOSE_CALL))
        others = np.r_[step.kept[rivals], beaten]
        lines[fixation] = step.choice[own]
        close[fixation] = len({*step.choice[others].tolist()} - {STRAY}) > 1
        best, rivals = step.parent[own], np.unique(step.parent[others])
    return lines, close
