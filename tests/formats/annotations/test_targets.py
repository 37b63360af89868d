import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.formats.annotations.targets import read_targets
from gazelab.formats.tables.output import write_table

CLEAN = "time,x,y\n0.5,192.5,108\n1.25,1728,972\n"


@pytest.fixture
def targets(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "targets.csv"
        path.write_bytes(text.encode(encoding))
        return read_targets(path)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("Zoë's dots\n\n Y , Time,X,\n972,1.25,1728,\n,,,\n108,0.5,192.5,\n\n", "cp1252"),
        ('time,x,y\n0.5,192.5,108\n1.25,"1,728",972\n', "utf-8"),
    ],
)
def test_however_it_was_saved_it_reads_the_same(targets, text, encoding):
    assert targets(text, encoding).rows.rows() == [(0.5, 192.5, 108), (1.25, 1728, 972)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,x,y\n0,1,2\n1,left,2\n", "line 3: 'left'"),
        ("frame;x;y\n0;1.728;2\n1;192;2\n", "thousands"),
        ("frame,x,y\n0,1,5,2,5\n", "semicolons"),
        ("frame,x,y\n0,1,2\n0,3,4\n", "two positions"),
        ("frame,x,y\n0.5,1,2\n", "whole number"),
        ("frame,x,y\n0,1,2\n,3,4\n", "no frame"),
        ("dot,x,y\n0,1,2\n", "file, frame or time"),
        ("frame,x,y\n", "no rows"),
        ("", "header"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(targets, text, cause):
    with pytest.raises(InputError, match=cause):
        targets(text)


def test_a_file_name_is_no_formula_in_a_spreadsheet_and_still_reads_back(tmp_path):
    names = ["'=a.png", "-1.png", "=cmd.png", "@a.png"]
    path = tmp_path / "t.csv"
    write_table(pl.DataFrame({"file": names, "x": -1.0, "y": 2.0}), path)
    assert all(line.startswith("'") for line in path.read_text().splitlines()[1:])
    assert read_targets(path).rows.rows() == [(name, -1, 2) for name in names]
