import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import GazelabError
from gazelab.formats.loss import stuck

LOSS = np.isin(np.arange(600), np.r_[100:130, 400:412])


def gaze(seed=0, noise=2.0):
    """Six fixations at 100 Hz."""
    rng = np.random.default_rng(seed)
    return np.repeat(rng.uniform(200, 900, (2, 6)), 100, axis=1) + rng.normal(0, noise, (2, 600))


def table(x, y, **columns):
    return pl.DataFrame({"time_ms": np.arange(len(x)) * 10, "x": x, "y": y, **columns}).write_csv()


def lost(recording):
    return recording.samples["x"].is_null().to_numpy()


@given(st.integers(0, 99), st.floats(-5000, 100), st.floats(-5000, 5000), st.integers(0, 4))
def test_any_held_value_is_a_loss(seed, across, down, decimals):
    x, y = gaze(seed).round(decimals)
    x[LOSS], y[LOSS] = across, down
    x[250], y[250] = across, down  # Once it is known, one sample of it is enough.
    assert np.flatnonzero(stuck(x, y) != LOSS).tolist() == [250]


@given(st.integers(0, 99), st.floats(0.2, 30), st.integers(0, 2), st.integers(1, 8))
def test_rounded_or_repeated_gaze_is_no_loss(seed, noise, decimals, repeats):
    assert not stuck(*gaze(seed, noise).round(decimals).repeat(repeats, axis=1)).any()


def test_gaze_without_noise_may_rest():
    x, y = gaze(noise=0)
    ramps = [np.interp(np.arange(0, 600, 0.1), np.arange(600), axis) for axis in (x, y)]
    assert not stuck(x, y).any()
    assert not stuck(*ramps).any()


def test_the_last_true_sample_of_held_gaze_is_kept():
    x, y = gaze()
    x[150:180], y[150:180] = x[149], y[149]
    assert np.flatnonzero(stuck(x, y)).tolist() == list(range(150, 180))


def test_a_code_that_comes_only_for_single_samples():
    x, y = gaze()
    x[20::50], y[20::50] = 0, 1080
    assert np.flatnonzero(stuck(x, y)).tolist() == list(range(20, 600, 50))


def test_real_gaze_is_never_stuck(shared_data, read):
    for name in ("eyelink/mono2000.asc.gz", "eyelink/monoRemote500.asc.gz", "pupil_invisible"):
        x, y = read(shared_data / "formats" / name).samples["x", "y"].to_numpy().T
        assert not stuck(x, y).any()
        assert stuck(x.round(), y.round()).mean() < 0.001


def test_recordings_that_never_move_or_mostly_rest(shared_cases, read):
    folder = shared_cases / "files/loss-codes/data"
    shares = [lost(read(folder / f"p0{number}.csv")).mean() for number in (1, 2, 3, 4)]
    assert shares == pytest.approx([0, 0, 1, 0.82], abs=0.01)


@pytest.mark.parametrize(
    ("good", "bad"), [(1, 0), (0, 1), (1, -1), (0, -1), (0, 4), (2, 0), (7, 8), ("OK", "Lost")]
)
@pytest.mark.parametrize("mostly_lost", [False, True])
def test_the_samples_show_which_code_is_good(good, bad, mostly_lost, read_text):
    x, y = gaze()
    loss = ~LOSS if mostly_lost else LOSS
    x[loss], y[loss] = np.random.default_rng(1).uniform(0, 1000, (2, loss.sum()))
    assert (lost(read_text(table(x, y, valid=np.where(loss, bad, good)))) == loss).all()


def test_codes_that_the_samples_do_not_explain_are_refused_until_named(read_text):
    text = table(*gaze(), validity=LOSS.astype(int))
    with pytest.raises(GazelabError, match=r"'validity' \(0, 1\).*'valid': 'validity:1'"):
        read_text(text)
    assert (lost(read_text(text, columns={"valid": "validity:0"})) == LOSS).all()


def test_words_that_the_samples_contradict_are_refused(read_text):
    x, y = gaze()
    x[LOSS] = np.nan
    with pytest.raises(GazelabError, match="which codes"):
        read_text(table(x, y, valid=LOSS))


@pytest.mark.parametrize("name", ["blink", "is_blink", "RIGHT_IN_BLINK"])
def test_a_blink_column_closes_the_eyes(name, read_text):
    recording = read_text(table(*gaze(), **{name: LOSS.astype(int)}))
    assert (lost(recording) == LOSS).all()
    assert ((recording.samples["state"] == "closed").to_numpy() == LOSS).all()


def test_a_pupil_of_zero_loses_gaze_unless_none_was_measured(read_text):
    assert (lost(read_text(table(*gaze(), pupil=np.where(LOSS, 0, 3.1)))) == LOSS).all()
    assert not lost(read_text(table(*gaze(), pupil=np.zeros(600), confidence=np.zeros(600)))).any()


def test_centred_positions_are_refused_until_the_origin_is_given(read_text):
    x, y = gaze() - 550
    with pytest.raises(GazelabError, match="give `origin='centre'`"):
        read_text(table(x, y))

    def first(**options):
        recording = read_text(table(x, y), **options)
        return recording.unit, *recording.samples["x", "y"].row(0)

    screen = {"screen_px": (1920, 1080)}
    assert first(origin="top-left") == ("px", x[0], y[0])
    assert first(origin="Center", **screen) == ("px", x[0] + 960, 540 - y[0])
    assert first(origin="bottom-left", **screen) == ("px", x[0], 1080 - y[0])
    assert first(origin="centre") == ("centred_px", x[0], -y[0])
    assert first(unit="deg") == ("deg", x[0], y[0])
    with pytest.raises(GazelabError, match=r"`screen_px=.1920, 1080.`"):
        first(origin="bottom-left")


def test_gaze_columns_that_cannot_be_used_are_refused(read_text):
    lids = "time,openness,gaze_yaw\n0,0.9,1\n0.01,0.8,2\n"
    with pytest.raises(GazelabError, match="gaze_yaw seem to hold gaze"):
        read_text(lids)
    assert read_text(lids, columns={"openness": "openness"}).samples["openness"][1] == 0.8
    with pytest.raises(GazelabError, match="hold a direction"):
        read_text("time,gaze_x,gaze_y,gaze_z\n0,0.1,0.2,0.97\n0.01,0.2,0.1,0.97\n")


def test_columns_without_a_role_may_share_a_name(read_text):
    samples = read_text("time,x,y,x_0,X_0\n0,1,2,3,4\n").samples
    assert samples.row(0) == (0, 1, 2, 3, 4)
