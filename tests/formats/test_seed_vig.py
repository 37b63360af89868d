"""On made-up files in the data set's layout, since it may not be redistributed."""

import numpy as np
import pytest
from scipy.io import savemat

from gazelab import GazelabError
from gazelab.fatigue.model.evaluation import evaluate
from gazelab.fatigue.model.sessions import read_sessions
from gazelab.formats.seed_vig import SEPARATIONS, read_seed_vig

NAMES = ("1_20151124_noon_2", "4_20151105_noon", "4_20151107_noon")


@pytest.fixture
def folder(tmp_path):
    for part in ("EOG_Feature", "perclos_labels"):
        (tmp_path / part).mkdir()
    for seed, name in enumerate(NAMES):
        features = np.random.default_rng(seed).random((120, 36))
        tables = {f"features_table_{way}": features + k for k, way in enumerate(SEPARATIONS)}
        savemat(tmp_path / "EOG_Feature" / f"{name}.mat", tables)
        savemat(tmp_path / "perclos_labels" / f"{name}.mat", {"perclos": features[:, :1]})
    return tmp_path


def test_rows_labels_and_people(folder):
    table = read_seed_vig(folder / "EOG_Feature" / f"{NAMES[1]}.mat", "minus")
    assert table.select("onset", "offset", "person").row(1) == (8, 16, "4")
    assert table["eog_1"].to_numpy() == pytest.approx(table["perclos"].to_numpy() + 1)
    sessions = read_sessions([folder])
    assert [(s.person, len(s.features)) for s in sessions] == [("1", 36), ("4", 36), ("4", 36)]
    assert evaluate(sessions, "people").means["r"] > 0.9


def test_missing_or_foreign_files_are_named(folder):
    features, labels = (
        folder / part / f"{NAMES[0]}.mat" for part in ("EOG_Feature", "perclos_labels")
    )
    with pytest.raises(GazelabError, match="has no 'features_table"):
        read_seed_vig(labels)
    savemat(labels, {"perclos": np.zeros(5)})
    with pytest.raises(GazelabError, match="has 5 labels"):
        read_seed_vig(features)
    labels.write_bytes(labels.read_bytes()[:150])
    with pytest.raises(GazelabError, match=r"perclos_labels.*damaged"):
        read_seed_vig(features)
