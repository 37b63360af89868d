"""Events and PERCLOS count the same blinks."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import gazelab
from gazelab import Recording, detect_events
from gazelab.core.errors import InputError
from gazelab.core.intervals import within
from gazelab.events.measures import data_quality
from gazelab.fatigue import closures, overall_perclos
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel


def blinks(recording, method="learned"):
    """The middles of the blinks, once it is checked that both ways find them."""
    found = (detect_events(recording, method), closures(recording))
    events, lids = (
        table.filter(kind="blink").select((pl.col("onset") + pl.col("offset")) / 2).to_series()
        for table in found
    )
    assert events.to_list() == pytest.approx(lids.to_list(), abs=0.06)
    return lids.to_list()


def with_spells(spells, rate, marked_by):
    time = np.arange(30 * rate) / rate
    x, y = np.random.default_rng(0).normal(500, 0.5, (2, len(time)))
    shut = pl.Series(np.any([(time >= at) & (time < at + s) for at, s in spells], axis=0))
    samples = pl.DataFrame({"time": time, "x": x + 200 * (time // 1.3 % 2), "y": y})
    if marked_by == "flag":
        return Recording(samples.with_columns(blink=shut))
    if marked_by == "state":
        samples = samples.with_columns(state=shut.replace_strict({True: "closed", False: "open"}))
    return Recording(samples.with_columns(pl.when(~shut).then(pl.col("x", "y")).name.keep()))


@pytest.mark.parametrize("marked_by", ["loss", "state", "flag"])
def test_only_a_spell_of_a_blinks_length_is_one(marked_by):
    spells = [(3, 0.02), (6, 0.1), (9, 0.4), (12, 0.6), (15, 4)]
    assert blinks(with_spells(spells, 250, marked_by)) == pytest.approx([6.05, 9.2], abs=0.01)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("marked_by", ["loss", "state"])
def test_any_spells_count_alike(marked_by, seed):
    random = np.random.default_rng(seed)
    spells = zip(random.uniform(0, 30, 25), random.lognormal(-2.3, 1, 25), strict=True)
    assert blinks(with_spells(list(spells), (30, 120, 500)[seed % 3], marked_by), "engbert-kliegl")


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
def test_a_tracker_that_slows_while_lost_is_counted_by_time(shared_cases):
    recording = gazelab.read(shared_cases / "files" / "smi-slow-while-lost" / "a.txt")
    quality = data_quality(recording).row(0, named=True)
    assert (quality["rate_hz"], quality["loss"]) == pytest.approx((120, 0.6), rel=0.01)
    assert overall_perclos(recording)["perclos"] == pytest.approx(0.6, abs=0.01)
    lost = detect_events(recording).filter(kind="lost")["duration"]
    assert lost.to_list() == pytest.approx([9], abs=0.1)


def test_where_tracking_flickers_the_lid_tells_blinks_in_both():
    made = simulate_gaze(60, Viewer(), TrackerModel(rate_hz=300, loss_share=0.1, loss_ms=30))
    true = made.events.filter(kind="blink")
    found = closures(made.recording).filter(kind="blink")
    middles = ((found["onset"] + found["offset"]) / 2).to_numpy()
    assert within(middles, detect_events(made.recording).filter(kind="blink")).all()
    assert within(middles, true).sum() > 0.7 * len(true) > 3


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
@pytest.mark.parametrize(("name", "count"), [("held", 2), ("in_blink", 2), ("dropouts", 0)])
def test_a_blink_column_counts_in_both(shared_cases, name, count):
    recording = gazelab.read(shared_cases / "files" / "blink-column" / f"{name}.csv")
    assert len(blinks(recording)) == count
    assert overall_perclos(recording)["perclos"] == pytest.approx(0.019 * count, abs=0.002)


@pytest.mark.parametrize(
    "source", ["jspsych", "gorilla", "openface", "pupil_cloud", "pupil_native", "pupil_surface"]
)
def test_a_loss_is_no_closure_where_gaze_goes_on_with_the_eyes_shut(source):
    spells, metadata = [(6, 0.1), (9, 0.3), (15, 4)], {"format": source}
    lost = replace(with_spells(spells, 60, "loss"), metadata=metadata)
    for method in ("learned", "engbert-kliegl"):
        events = detect_events(lost, method)
        assert "blink" not in events["kind"]
        assert within([6.05, 9.15, 17], events.filter(kind="lost")).all()
    with pytest.raises(InputError, match="cannot show closure"):
        overall_perclos(lost)

    # With states, they alone count, whatever events the file has.
    told = with_spells(spells[:1], 60, "state").samples
    told = told.with_columns(lost.samples["x"], lost.samples["y"])
    fixation = pl.DataFrame({"kind": ["fixation"], "onset": [1.0], "offset": [1.2]})
    both = Recording(told, metadata=metadata, vendor_events=fixation)
    assert blinks(both) == pytest.approx([6.05], abs=0.02)
    assert overall_perclos(both)["perclos"] == pytest.approx(0.1 / 30, abs=1e-3)
