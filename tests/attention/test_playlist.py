from pathlib import Path

import numpy as np
import polars as pl
import pytest

from gazelab.attention.playlist import Playlist, player_clock
from gazelab.wearable import open_footage
from gazelab.wearable.stamped_video import Part


def test_boris_gets_the_time_at_which_the_file_plays_a_frame(shared_cases):
    parts = open_footage(shared_cases / "results" / "boris-video-clock" / "rec").scene.parts
    playlist = Playlist.of({"player_clock": player_clock(parts)})
    bout = pl.DataFrame({"onset": [parts[0].times[120]], "offset": [parts[0].span[1]]})
    assert playlist.played(bout).row(0) == pytest.approx((4, 6), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_every_frame_goes_to_its_place_in_the_player_and_back(seed):
    random, parts = np.random.default_rng(seed), []
    for start in (0, 100):
        steps = 1 / 29.5 + (random.random(600) < 0.02) * random.uniform(0.03, 2, 600)
        parts.append(Part(Path(), np.arange(600) / 30, start + np.cumsum(steps) - steps[0]))
    playlist = Playlist.of({"scene": ["a.mp4"], "player_clock": player_clock(parts)})
    times = np.concatenate([part.times for part in parts])
    bouts = pl.DataFrame({"onset": times, "offset": times + 0.02, "media": "a.mp4"})
    played = playlist.played(bouts)
    assert played["onset"].to_numpy() == pytest.approx(np.arange(1200) / 30, abs=0.02)
    back = playlist.recorded(played)
    for edge in ("onset", "offset"):
        assert back[edge].to_numpy() == pytest.approx(bouts[edge].to_numpy(), abs=0.005)
