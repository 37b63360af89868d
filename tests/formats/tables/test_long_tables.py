"""A long table is parsed in pieces, as numbers. It must read as a short one does."""

import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gazelab
from gazelab.core.errors import InputError
from gazelab.formats.tables import source
from gazelab.formats.tables.source import TableSource

ROWS = 12_000


@pytest.fixture(scope="module")
def lines():
    random = np.random.default_rng(0)
    x, y = (500 + random.normal(0, 1, (2, ROWS)).cumsum(axis=1)).round(2)
    x[700:720] = x[11_000:11_050] = np.nan
    table = {
        "time_ms": 10**12 + 2 * np.arange(ROWS),
        "x": pl.Series(x, nan_to_null=True),
        "y": y,
        "pupil": random.integers(900, 950, ROWS).astype(float),
        "trial": ["7"] * (ROWS - 500) + ["007"] * 500,
        "frame": np.arange(ROWS, dtype=float),
        "word": "Käse",
    }
    return pl.DataFrame(table).write_csv().splitlines()


def late(lines, line):
    return [*lines[:-40], line, *lines[-40:]]


SAME = {
    "plain": "\n".join,
    "Windows": lambda lines: "\ufeffA title\r\n\r\n" + "\r\n".join([*lines, ""]),
    "decimal commas": lambda lines: "\n".join(lines).replace(",", ";").replace(".", ","),
    "NA": lambda lines: "\n".join(lines).replace(",,", ",NA,"),
    "padded": lambda lines: "\n".join(lines).replace(",", ", "),
    "empty rows": lambda lines: "\n".join(late(lines, "\n,,,,,,")),
}
ODD = {
    "a header again": lambda lines: "\n".join(late(lines, lines[0])),
    "quotes": lambda lines: "\n".join(lines).replace(",007,", ',"0,7",'),
    "another mark of loss": lambda lines: "\n".join(late(lines, "1000000023919,.,.,.,007,1.0,a")),
    "cut short": lambda lines: "\n".join(lines)[:-24],
    "a total": lambda lines: "\n".join([*lines, "Total,1,2,3,4,5,6"]),
    "a word": lambda lines: "\n".join(late(lines, "1000000023919,5.5x,1,1,007,1.0,a")),
    "infinity": lambda lines: "\n".join(late(lines, "1000000023919,inf,1,1,007,1.0,a")),
    "a long row": lambda lines: "\n".join(late(lines, "1000000023919,5,5,1,1,007,1.0,a")),
}


def outcome(path):
    try:
        with warnings.catch_warnings(action="ignore"):
            return gazelab.read(path)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("name", [*SAME, *ODD])
def test_a_long_table_reads_as_a_short_one(name, lines, tmp_path, monkeypatch):
    (path := tmp_path / "gaze.csv").write_bytes((SAME | ODD)[name](lines).encode())
    as_text = outcome(path)
    monkeypatch.setattr(source, "_LONG_BYTES", 0)
    monkeypatch.setattr(source, "_PIECE_BYTES", 2**16)
    as_numbers = outcome(path)
    if isinstance(as_text, str):
        assert as_numbers == as_text
        assert f"line {ROWS - 38}" in as_text
        return
    assert_frame_equal(as_numbers.samples, as_text.samples, check_exact=True)
    assert_frame_equal(as_numbers.trials, as_text.trials)
    assert as_numbers.metadata == as_text.metadata
    table = TableSource(path).table("x")
    assert set(table.parsed) == ({"time_ms", "x", "y", "pupil", "frame"} if name in SAME else set())
