import shutil

import polars as pl

from gazelab.study import run_study


def test_noise_and_loss_are_excluded_with_their_reasons(shared_cases, tmp_path):
    data = shutil.copytree(shared_cases / "files/loss-codes/data", tmp_path / "data")
    data.chmod(0o700)
    shutil.copy(shared_cases / "results/noise-perclos/gaze_noise.csv", data / "p05.csv")
    run_study(data, tmp_path / "out", jobs=1)
    reasons = pl.read_csv(tmp_path / "out/recordings.csv")["exclusion"].fill_null("").to_list()
    assert [reason[:17] for reason in reasons] == [
        *("", ""),
        *("the share of lost",) * 2,
        "its gaze is noise",
    ]
