from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.io import savemat

from gazelab.core.errors import InputError
from gazelab.formats.datasets.spikes import read_fields, read_spikes

TRAINS = [np.array([0.012, 0.05, 0.3]), np.array([]), np.array([0.007])]


def trains_of(spikes, unit):
    return [spikes.of(unit, trial).round(6).tolist() for trial in spikes.trials["trial"]]


@pytest.mark.parametrize(
    "text",
    [
        "unit,trial,time\na,1,0.012\na,1,0.05\na,1,0.3\na,2,\na,3,0.007\n",
        "Session 4\n\nNeuron;Trial;Spike time (ms)\na;1;50\na;1;12,0\na;1;300\n\na;2;\na;3,0;7\n",
        "cell\ttrial\tt\na\t1\t12\na\t1\t50\na\t1\t300\na\t2\tNA\na\t3\t7\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (path := tmp_path / "s.csv").write_text(text)
    assert trains_of(read_spikes(path), "a") == [train.tolist() for train in TRAINS]


def raster():
    rows = np.zeros((3, 400), np.uint8)
    for row, train in zip(rows, TRAINS, strict=True):
        row[np.round(train * 1000).astype(int)] = 1
    return rows


@pytest.mark.parametrize(
    "content",
    [
        {"spike_times": np.array(TRAINS, object), "note": "x"},
        {"anything": np.array([1000 * train for train in TRAINS], object)},
        {"data": {"raster": raster(), "rate": 1000}},
        {"spikes": raster().T},
        {"trials": np.array([(t, 1) for t in TRAINS], [("spikes", object), ("ok", object)])},
    ],
)
def test_matlab_layouts(tmp_path, content):
    savemat(path := tmp_path / "n7.mat", content)
    assert trains_of(read_spikes(path), "n7") == [train.tolist() for train in TRAINS]


def test_an_unclear_matlab_file_lists_its_variables(tmp_path):
    savemat(path := tmp_path / "n.mat", {"first": TRAINS[0], "second": TRAINS[2]})
    with pytest.raises(InputError, match="first, second"):
        read_spikes(path)
    assert read_spikes(path, variable="first").of("n").tolist() == TRAINS[0].tolist()


def test_nwb_units_and_trials(tmp_path):
    from pynwb import NWBHDF5IO, NWBFile

    session = NWBFile("test", "id", datetime(2020, 1, 1, tzinfo=UTC))
    session.add_trial_column("stimulus_name", "what was shown")
    session.add_trial(10.0, 12.0, stimulus_name="film.mp4")
    session.add_unit(spike_times=[10.5, 11.0], id=4)
    with NWBHDF5IO(path := tmp_path / "s.nwb", "w") as file:
        file.write(session)
    spikes = read_spikes(path)
    assert spikes.of("4").tolist() == [10.5, 11]
    assert spikes.trials.rows() == [("0", "film.mp4", 10)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n1,2\n", "column 'time'"),
        (b"time\n", "no spike"),
        (b"time\n0.1\nsoon\n", "line 3"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (b"MATLAB 5.0 MAT-file", "damaged"),
        (b"\x89HDF\r\n\x1a\n cut", "damaged"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, cause):
    (path := tmp_path / "s").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_spikes(path)


def test_fields(tmp_path):
    (path := tmp_path / "f.csv").write_text("Neuron;RF x;RF y;Onset (ms)\na;10,5;20;1500\n")
    assert read_fields(path).rows() == [("a", None, None, 10.5, 20, 1.5, None)]
    path.write_text("unit,x,y\na,1,2\nb,,3\n")
    with pytest.raises(InputError, match="line 3"):
        read_fields(path)
