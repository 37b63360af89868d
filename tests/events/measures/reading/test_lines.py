import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import (
    analyse,
    assign_lines,
    merge_short_fixations,
    snap_to_lines,
    word_boxes,
)
from gazelab.events.measures.reading.text import text_lines

SENTENCE = "Nobody at the harbour could remember a winter as long as this one had been"
LAYOUT = {"text_at": (100, 100), "line_px": 50, "character_px": 12}
WORDS = word_boxes("\n".join([SENTENCE] * 8), **LAYOUT)


def reading(lines, seed=0, drift=0.0, words=WORDS):
    """Fixations along each of `lines` in turn, which slide down by `drift` lines."""
    random = np.random.default_rng(seed)
    text = text_lines(words)
    places = [
        (x, line)
        for line in lines
        for x in text.left[0] + np.cumsum(random.uniform(25, 140, 40))
        if x < text.right[line - 1]
    ]
    x, line = np.array(places).T
    y = 50 + 50 * line + np.linspace(0, 50 * drift, len(x)) + random.normal(0, 4, len(x))
    onset = np.arange(len(x)) * 0.25
    times = {"onset": onset, "offset": onset + 0.22}
    return pl.DataFrame({"kind": "fixation", **times, "x": x, "y": y, "truth": line.astype(int)})


def analysed(events, words=WORDS, **options):
    samples = pl.DataFrame(schema=dict.fromkeys(("time", "x", "y"), pl.Float64))
    return analyse(Recording(samples, vendor_events=events.drop("truth")), aois=words, **options)


@pytest.mark.parametrize(
    "lines",
    [
        [1, 2, 3, 4, 5, 6, 7, 8],
        [1, 2, 3, 4, 2, 3, 5, 6, 7, 8],
        [1, 2, 3, 3, 4, 5, 6, 7, 8],
        [1, 2, 4, 5, 7, 8],
        [1, 2, 3, 4],
        [1, 2, 3, 4, 5, 6, 7, 8] * 6,
    ],
    ids=["once", "lines reread", "line repeated", "lines skipped", "unfinished", "six times"],
)
@pytest.mark.parametrize("drift", [-0.8, 0.8])
def test_lines_are_found_however_the_page_was_read(lines, drift):
    events = assign_lines(reading(lines, drift=drift), WORDS)
    assert ((events["y"] - 75) // 50 + 1 == events["truth"]).mean() < 0.8
    assert (events["line"] == events["truth"]).mean() > 0.98


def test_a_script_that_runs_to_the_left_is_read_alike():
    events = reading(range(1, 9), drift=1)
    mirrored = WORDS.with_columns(x=pl.col("x").list.eval(1100 - pl.element()))
    found = assign_lines(events.with_columns(x=1100 - pl.col("x")), mirrored)
    assert found["line"].to_list() == events["truth"].to_list()


def test_stray_fixations_are_set_aside_and_leave_the_measures_alone():
    events = reading(range(1, 9))
    strays = events[[0, 30, 50]].with_columns(
        onset=pl.col("offset"),
        offset=pl.col("offset") + 0.03,
        x=pl.Series([600.0, 1900, 500]),
        y=pl.Series([400.0, 250, 1000]),
        truth=pl.lit(0, pl.Int64),
    )
    both = pl.concat([events, strays]).sort("onset")
    result = analysed(both)
    assert result.events["line"].to_list() == both["truth"].to_list()
    assert result.events["y"].to_list() == both["y"].to_list()
    assert result.tables["reading"].equals(analysed(events).tables["reading"])


def test_a_look_at_a_picture_beside_the_text_still_counts_for_it():
    events = reading(range(1, 9))
    events[40, "x"] = 1500.0
    picture = {"name": "map", "shape": "rectangle", "x": [[1400.0, 1600]], "y": [[0.0, 600]]}
    result = analysed(events, pl.concat([WORDS, pl.DataFrame(picture)], how="diagonal"))
    assert result.events["line"][40] == 0
    assert result.tables["aoi_measures"].filter(aoi="map")["fixations", "is_word"].row(0) == (
        1,
        False,
    )


def test_a_single_sentence_keeps_the_fixations_that_drifted_off_it():
    words = word_boxes(SENTENCE, **LAYOUT)
    events = reading([1], drift=0.9, words=words)
    events[len(events) - 1, "y"] = 230.0
    assert assign_lines(events, words)["line"].to_list() == [1] * (len(events) - 1) + [0]


def test_gaze_that_is_no_reading_is_listed_as_doubtful():
    events, random = reading(range(1, 9)), np.random.default_rng(0)
    assert analysed(events).lines.trials["line_doubt"].item() is None
    scattered = events.with_columns(
        x=random.uniform(100, 1000, len(events)), y=random.uniform(80, 470, len(events))
    )
    assert "fixations" in analysed(scattered).lines.trials["line_doubt"].item()


def test_a_correction_replaces_the_line_and_a_wrong_one_is_refused():
    events = reading(range(1, 9))

    def corrected(onset, line):
        return analysed(events, line_corrections=pl.DataFrame({"onset": onset, "line": line}))

    assert corrected([0.2504, 0.5], [0, 3]).events["line"][:4].to_list() == [1, 0, 3, 1]
    with pytest.raises(InputError, match=r"No fixation begins at 0\.1 s"):
        corrected([0.1], [1])
    with pytest.raises(InputError, match="Give 1 to 8"):
        corrected([0.5], [9])


def test_short_fixations_join_only_a_close_neighbour_on_their_line():
    onset, ms = np.arange(6.0), np.array([200, 50, 60, 200, 40, 200])
    events = pl.DataFrame(
        {"kind": "fixation", "onset": onset, "offset": onset + ms / 1000, "y": 0.0}
    ).with_columns(x=pl.Series([0, 8, 100, 200, 204, 212]), line=pl.Series([1, 1, 1, 1, 2, 2]))
    merged = merge_short_fixations(events, within=12).filter(kind="fixation")
    assert merged["x"].to_list() == [0, 100, 200, 212]
    assert (merged["offset"] - merged["onset"]).round(3).to_list() == [0.25, 0.06, 0.2, 0.24]


def test_merging_changes_the_measures_and_no_row_of_the_events():
    events = reading(range(1, 9))
    events[1, "x"], events[1, "offset"] = events["x"][0] + 3, 0.3
    merged, plain = analysed(events, merge_ms=80), analysed(events)
    assert merged.events.equals(plain.events)
    firsts = [one.tables["reading"]["first_fixation"].drop_nulls()[0] for one in (plain, merged)]
    assert firsts == pytest.approx([0.22, 0.27])


@pytest.mark.parametrize("widths", [[200] * 4, [100, 260, 140, 300]], ids=["grid", "ragged"])
def test_pictures_in_rows_are_no_text(widths):
    edges = np.r_[0, np.cumsum(widths)].tolist()
    names = ["apple", "cat", "umbrella", "pen", "kite", "elephant", "bus", "table"]
    areas = pl.DataFrame(
        {"name": name, "shape": "rectangle", "order": n}
        | {"x": edges[n % 4 : n % 4 + 2], "y": [n // 4 * 200, n // 4 * 200 + 200]}
        for n, name in enumerate(names)
    )
    assert "line" not in analysed(reading([1, 2]), areas).events.columns


def test_lines_can_be_switched_off_or_asked_for():
    events, unnamed = reading(range(1, 9)), WORDS.with_columns(name=pl.lit("word"))
    assert "line" not in analysed(events, lines=False).events.columns
    assert "line" not in analysed(events, unnamed).events.columns
    assert analysed(events, unnamed, lines=True).events["line"].equals(events["truth"])
    with pytest.raises(InputError, match="not made while a text was shown"):
        analysed(events, unnamed, line_corrections=pl.DataFrame({"onset": 0.0, "line": 1}))


def test_word_boxes_follow_a_proportional_font_and_wrap():
    layout = {"text_at": (0, 0), "line_px": 40, "font": "DejaVu Sans", "font_px": 20}
    words = word_boxes("iii mmm iii", **layout, wrap_px=90)
    # In DejaVu Sans, i, m and the space are 569, 1995 and 651 of 2048 units wide.
    widths = [right - left for left, right in words["x"]]
    assert widths[:2] == pytest.approx([(3 * n + 651) / 102.4 for n in (569, 1995)], abs=0.1)
    assert words["y"].to_list() == [[-20, 20], [-20, 20], [20, 60]]
    with pytest.raises(InputError, match="'No Such Face' is not installed"):
        word_boxes("a", **layout | {"font": "No Such Face"})


@pytest.mark.parametrize("seed", range(5))
def test_fixations_that_slid_by_more_than_a_line_return_to_it(seed):
    random = np.random.default_rng(seed)
    line, place = np.divmod(np.arange(60), 12)
    words = pl.DataFrame(
        {
            "x": np.c_[80 * place, 80 * place + 80].tolist(),
            "y": np.c_[50 * line, 50 * line + 50].tolist(),
        }
    )
    read = np.repeat(np.arange(60), random.choice([0, 1, 1, 1, 2], 60))
    x = 80 * place[read] + random.uniform(10, 70, len(read))
    y = 50 * line[read] + 25 + np.linspace(0, 70, len(read)) + random.normal(0, 5, len(read))
    snapped = snap_to_lines(pl.DataFrame({"kind": "fixation", "x": x, "y": y}), words)
    assert (y // 50 == line[read]).mean() < 0.5
    assert snapped["line"].to_list() == (line[read] + 1).tolist()
    assert snapped["y"].to_list() == (50 * line[read] + 25).tolist()
