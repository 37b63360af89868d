from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.report.neural_section import neural_section
from gazelab.report.page import write_page
from gazelab.saliency import ViewedStimulus, load_firing_rates
from gazelab.saliency.neural import align_spikes
from tests.saliency.spikes import wrong_bins

LOOK = pl.DataFrame({"x": [1.0], "y": [1.0], "onset": [0.1]})


def film(name="film.mp4"):
    frames = np.zeros((10, 40, 60, 3), np.uint8)
    return ViewedStimulus.of(frames, LOOK, name=name, frame_times=np.arange(10) / 10)


@pytest.fixture
def load(tmp_path):
    def load(spikes, fields, stimuli=None):
        (tmp_path / "s.csv").write_text(spikes)
        (tmp_path / "f.csv").write_text(fields)
        return load_firing_rates(stimuli or [film()], tmp_path / "s.csv", tmp_path / "f.csv")

    return load


def test_alignment_equals_the_authors_own(shared_data):
    wrong, bins, spikes = wrong_bins(shared_data / "saliency" / "spikes")
    assert wrong == 0
    assert bins > 600_000
    assert spikes > 10_000


@given(st.lists(st.integers(0, 3000)), st.integers(0, 3000), st.integers(1, 20))
def test_no_spike_is_lost_or_counted_twice(spikes_ms, event_ms, bin_ms):
    counts = align_spikes(
        np.array(spikes_ms) / 1000, [event_ms / 1000], before_ms=3100, after_ms=3100, bin_ms=bin_ms
    )
    bins = np.floor((np.array(spikes_ms) - event_ms) / bin_ms + 0.5).astype(int)
    assert np.array_equal(counts[0], np.bincount(bins + counts.size // 2, minlength=counts.size))


def test_rates_are_shifted_back_averaged_over_trials_and_scaled_by_neuron(load):
    spikes = "unit,trial,time_s\na,1,0.05\na,1,0.3\na,1,0.35\na,3,1.05\nb,1,0.15\n"
    fields = "trial,x,y\n1,10,10\n2,10,10\n3,50,30\n"
    rates = load(spikes, fields)
    here, there = (site for site in rates.sites if site.unit == "a")
    # Trial 2 had no spike, and halves the rate.
    assert here.rate_hz == pytest.approx([0, 0, 10, 0, 0, 0, 0, 0, 0, 0])
    assert there.rate_hz[9] == pytest.approx(10)
    assert rates.table().group_by("unit").agg(pl.max("saliency"))["saliency"].to_list() == [1, 1]


def test_onsets_cut_trials_from_one_clock(load):
    rates = load("time_s\n5.25\n20.25\n20.27\n90\n", "onset,x,y\n5,1,1\n20,1,1\n")
    (site,) = rates.sites
    assert site.rate_hz[:3] == pytest.approx([0, 15, 0])


def test_trials_on_one_clock_need_their_onsets(load):
    spikes = "trial,time_s\n1,0.25\n2,10.25\n3,20.25\n"
    with pytest.raises(InputError, match="onset"):
        load(spikes, "x,y\n1,1\n")
    (site,) = load(spikes, "trial,onset,x,y\n1,0,1,1\n2,10,1,1\n3,20,1,1\n").sites
    assert site.rate_hz[1] == pytest.approx(10)


def test_trials_numbered_within_each_stimulus(load):
    spikes = "stimulus,trial,time_s\none,1,0.15\ntwo,1,0.55\ntwo,2,0.55\n"
    one, two = load(spikes, "x,y\n5,5\n", [film("one.mp4"), film("two.mp4")]).sites
    assert (one.stimulus, len(one.trains), one.rate_hz.argmax()) == ("one.mp4", 1, 0)
    assert (two.stimulus, len(two.trains), two.rate_hz.argmax()) == ("two.mp4", 2, 4)


def test_what_is_left_out_is_named(load):
    spikes = "unit,time_s\na,0.2\nb,0.2\nc,0.2\n"
    with pytest.warns(GazelabWarning):
        outside, absent = load(spikes, "unit,x,y\nA,1,1\nb,99,1\n").notes
    assert "b at 99, 1 is outside film.mp4" in outside
    assert absent.endswith("b, c.")
    with pytest.raises(InputError, match=r"No spike falls.*'other' is not among"):
        load(spikes, "stimulus,x,y\nother,1,1\n")
    with pytest.raises(InputError, match=r"any of one\.mp4, two\.mp4"):
        load(spikes, "x,y\n1,1\n", [film("one.mp4"), film("two.mp4")])


def test_the_page_keeps_a_units_name_as_text(load, tmp_path):
    section = neural_section(load("unit,time_s\n<b>$x,0.2\n", "x,y\n1,1\n"))
    write_page(page := tmp_path / "p.html", "Spikes", [section])
    assert "Unit &lt;b&gt;$x, with its field at 1, 1 px" in page.read_text()


@pytest.mark.parametrize(("first_of_b", "spikes"), [(1, 10), (11, 1)])
def test_neurons_recorded_in_turn_are_not_silent_in_each_others_trials(load, first_of_b, spikes):
    trials = [("a", n) for n in range(1, 11)] + [("b", first_of_b + n) for n in range(5)]
    rows = "".join(f"{u},{n},{0.15 + i / 10:.2f}\n" for u, n in trials for i in range(spikes))
    with pytest.warns(GazelabWarning, match="not recorded"):
        a, b = load("unit,trial,time_s\n" + rows, "unit,x,y\na,1,1\nb,9,9\n").sites
    assert (len(a.trains), len(b.trains)) == (10, 5)
    assert [a.rate_hz[0], b.rate_hz[0]] == pytest.approx([10, 10])


def test_nwb_counts_from_the_stimulus_and_only_while_a_unit_was_held(tmp_path):
    import pynwb

    session = pynwb.NWBFile("films", "1", datetime(2024, 1, 1, tzinfo=UTC))
    session.add_trial_column("stim_on_time", "when the film began")
    for start, shown in ((0.0, 0.5), (5.0, np.nan), (10.0, 10.5)):
        session.add_trial(start_time=start, stop_time=start + 2, stim_on_time=shown)
    session.add_unit(spike_times=[0.65, 10.65], obs_intervals=[[0.0, 20.0]])
    session.add_unit(spike_times=[0.65], obs_intervals=[[0.0, 4.0]])
    with pynwb.NWBHDF5IO(tmp_path / "s.nwb", "w") as file:
        file.write(session)
    rates = load_firing_rates([film()], tmp_path / "s.nwb", pl.DataFrame({"x": 1, "y": 1}))
    assert [len(site.trains) for site in rates.sites] == [2, 1]
    assert [site.rate_hz[0] for site in rates.sites] == pytest.approx([10, 10])
