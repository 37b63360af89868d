import sys
from pathlib import Path

import eyelinkio
import pytest
from polars.testing import assert_frame_equal

from gazelab import GazelabError


def test_edf_agrees_with_its_twin_from_the_vendors_converter(shared_data, read):
    edf, asc = (
        read(shared_data / f"formats/eyelink/eyelink_data_example.{end}") for end in ("edf", "asc")
    )
    assert_frame_equal(edf.samples, asc.samples, abs_tol=0.06)
    order = ["onset", "eye", "kind"]
    first, second = (recording.vendor_events.sort(order) for recording in (edf, asc))
    columns = [*order, "offset", "x", "y"]
    assert_frame_equal(first[columns], second[columns], abs_tol=0.06)
    assert edf.messages.equals(asc.messages)
    assert edf.screen == asc.screen
    assert edf.px_per_degree == pytest.approx(asc.px_per_degree, abs=0.1)


def test_the_gap_between_blocks_stays(read):
    recording = read(Path(eyelinkio.__file__).parent / "tests/data/test_raw.edf")
    assert (len(recording.samples), len(recording.validations)) == (66827, 1)
    assert recording.samples["time"].diff().max() > 48


def test_a_damaged_file_is_named(read_text):
    with pytest.raises(GazelabError, match="library cannot read"):
        read_text(b"SR_RESEARCH_1000FILE\nDATE: \n")


def test_the_missing_library_is_named_with_its_install_command(read_text, monkeypatch):
    monkeypatch.setitem(sys.modules, "eyelinkio", None)
    with pytest.raises(GazelabError, match=r"pip install \"eyelinkio>="):
        read_text(b"SR_RESEARCH_1000FILE\n")


def test_a_cut_file_gives_its_whole_samples(shared_data, read, read_text, notes):
    path = shared_data / "formats/eyelink/eyelink_data_example.edf"
    cut = read_text(path.read_bytes()[:120_000])
    assert cut.samples.equals(read(path).samples.head(5294))
    assert "cut short in the record after time stamp 1840302" in notes(cut)
