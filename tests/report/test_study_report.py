"""A study's page for Student's sleep data, with R's t.test as the reference."""

import polars as pl
import pytest
from matplotlib.figure import Figure

from gazelab.events import measures
from gazelab.report.page import Headlines, Table
from gazelab.report.sections.comparisons import plot_levels
from gazelab.report.study_report import StudyResults, study_sections
from tests.events.measures.test_statistics import FIRST, SECOND, trials_of

TRIALS = trials_of([*range(10)] * 2, ["a"] * 10 + ["b"] * 10, blink_rate=FIRST + SECOND)
MEANS = measures.condition_means(TRIALS, [], ["condition"])
PEOPLE = pl.DataFrame(
    {"participant": ["ann", "ben"], "excluded": [False, True], "exclusion": [None, "asleep"]}
    | {"trials": [4, 6], "trials_used": [3, 0], "recorded": [100.0, 140.0]}
).with_columns(loss=None)


@pytest.fixture(scope="module")
def sections():
    results = StudyResults(
        failed={"p3.asc": "It is empty."},
        passed_over={},
        participants=PEOPLE,
        recordings=PEOPLE.with_columns(recording=pl.format("{}.asc", "participant")),
        means=MEANS,
        intervals=measures.condition_intervals(MEANS),
        comparisons=measures.compare_conditions(MEANS),
        factors=["condition"],
        pages={"ben.asc": "recordings/ben.asc.html"},
    )
    return {section.title: section for section in study_sections(results)}


def test_the_overview_counts_what_was_used_and_what_was_not(sections, blocks):
    (headlines,) = blocks([sections["Overview"]], Headlines)
    assert [(one.value, one.label, one.note) for one in headlines.items] == [
        ("2", "participants", "1 excluded"),
        ("2", "recordings", "1 excluded"),
        ("10", "trials", "7 excluded"),
        ("4.00\u00a0min", "recorded", ""),
        ("1", "files failed", ""),
    ]
    assert blocks([sections["Overview"]], Table)[0].table.rows() == [("p3.asc", "It is empty.")]
    excluded = blocks([sections["Quality by participant"]], Table)[-1].table
    assert excluded.rows() == [("ben.asc", "asleep")]
    assert blocks([sections["Each recording"]], Table)[0].links == [None, "recordings/ben.asc.html"]


def test_a_comparison_is_worded_with_its_sign_interval_and_p(sections, blocks):
    (tests,) = blocks([sections["Comparisons by condition"]], Table)
    assert tests.table.rows() == [
        (
            *("Blink rate (1/min)", "b \u2212 a", "10 paired"),
            *("1.58", "0.700 to 2.46", "1.28", "0.003", "0.003"),
        )
    ]


def test_the_figure_has_each_persons_mean_and_each_levels_interval():
    axes = Figure().subplots()
    plot_levels(axes, MEANS, measures.condition_intervals(MEANS), ["b", "a"])
    dots = [line.get_ydata().tolist() for line in axes.lines if line.get_marker() == "."]
    assert dots == [SECOND, FIRST]
    bars = {
        round(x): (low, high) for c in axes.collections for (x, low), (_, high) in c.get_segments()
    }
    assert bars[0] == pytest.approx((0.8977, 3.7623), abs=1e-4)
    assert bars[1] == pytest.approx((-0.5298, 2.0298), abs=1e-4)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["b", "a"]
