import polars as pl
import pytest

from gazelab import detect_events
from gazelab.cli import main
from gazelab.events import IVT
from gazelab.simulate.gaze_signal import simulate_gaze


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command line in this process. It gives what was printed, or else the error."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["gazelab", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


@pytest.fixture
def recording():
    return simulate_gaze(5, seed=1).recording


@pytest.fixture
def table(recording, tmp_path):
    """At 40 pixels a degree."""
    recording.samples.with_columns(pl.col("x", "y") * 40 + 900).write_csv(tmp_path / "gaze.csv")
    return tmp_path / "gaze.csv"


def test_a_plain_table_gives_the_librarys_events(cli, recording, table, tmp_path):
    said = cli("events", table, "--px-per-degree", 40, "-o", tmp_path / "events.csv")
    written, expected = pl.read_csv(tmp_path / "events.csv"), detect_events(recording)
    assert written["kind"].equals(expected["kind"])
    assert written["onset"].to_list() == pytest.approx(expected["onset"].to_list())
    assert f"{len(expected.filter(kind='saccade'))} saccade" in said


def test_a_classic_method_takes_its_parameters(cli, recording, table, tmp_path):
    options = "--px-per-degree", 40, "--method", "IVT", "--threshold-deg-s", 150
    cli("events", table, *options, "-o", tmp_path / "events.parquet")
    expected = detect_events(recording, IVT(threshold_deg_s=150))
    assert pl.read_parquet(tmp_path / "events.parquet")["kind"].equals(expected["kind"])


def test_without_geometry_it_says_so(cli, table, tmp_path):
    assert "unit-free" in cli("events", table, "-o", tmp_path / "events.csv")


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        (["--threshold-sd", 5], "events.csv", "has no --threshold-sd"),
        (["--method", "idt"], "events.csv", "--px-per-degree"),
        ([], "events.txt", ".csv or .parquet"),
        ([], "gaze.csv", "already used"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, table, tmp_path, options, output, message):
    before = table.read_bytes()
    said = cli("events", table, *options, "-o", tmp_path / output)
    assert said.startswith("Error: ")
    assert message in said
    assert list(tmp_path.iterdir()) == [table]
    assert table.read_bytes() == before
