import base64
import json
import zlib

import numpy as np
import polars as pl
import pytest

from gazelab import Recording, Screen
from gazelab.events.measures.trials import find_trials
from gazelab.report.sections.traces import zoomable_traces


def unpack(packed):
    """What traces.js does."""
    small, large = (zlib.decompress(base64.b64decode(packed[key])) for key in ("small", "large"))
    changes = np.frombuffer(small, np.int8).astype(np.int64)
    codes = 256 ** np.arange(8) @ np.frombuffer(large, np.uint8).reshape(8, -1)
    changes[changes == -128] = np.where(codes % 2, -(codes + 1) // 2, codes // 2)
    levels = np.cumsum(changes + packed["usual"])
    return np.where(levels == -(2**30), np.nan, packed["base"] + levels * packed["step"])


@pytest.fixture(scope="module")
def noise():
    """The hardest signal to compress, with one loss, one spike and one pause."""
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 100_000)).round(1)
    x[500:700], x[50_001] = np.nan, 5000
    time = np.r_[0:60_000, 90_000:130_000] / 1000
    said = pl.DataFrame(
        {"time": time, "text": [f"frame {n}" if n else "start" for n in range(len(time))]}
    )
    return Recording(
        pl.DataFrame({"time": time, "x": x, "y": y}), screen=Screen(1920, 1080), messages=said
    )


def test_within_the_budget_every_sample_comes_back(noise):
    data = zoomable_traces(noise, {}, find_trials(noise)).data
    assert np.allclose(unpack(data["time"]), noise.samples["time"], rtol=0, atol=1e-9)
    assert np.allclose(
        unpack(data["channels"][0]["values"]), noise.samples["x"].to_numpy(), equal_nan=True
    )
    assert unpack(data["breaks"]).tolist() == [60_000]


def test_over_the_budget_spikes_losses_pauses_and_rare_messages_stay(noise):
    traces = zoomable_traces(noise, {}, find_trials(noise), budget_bytes=30_000)
    assert len(json.dumps(traces.data)) < 32_000
    assert "highest and lowest" in traces.caption
    time, x = unpack(traces.data["time"]), unpack(traces.data["channels"][0]["values"])
    assert (np.nanmax(x), time[np.nanargmax(x)]) == pytest.approx((5000, 50), abs=0.1)
    assert np.isnan(x[np.searchsorted(time, 0.6)])
    (pause,) = unpack(traces.data["breaks"]).astype(int)
    assert time[pause] - time[pause - 1] > 29
    assert traces.data["messages"]["texts"] == ["start"]
