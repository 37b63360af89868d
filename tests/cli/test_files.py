import json


def test_info_prints_json_alone(cli, shared_data):
    done = cli("info", shared_data / "formats/eyelink/eyelink_data_example.edf", "--json")
    facts = json.loads(done.stdout)
    assert (facts["format"], facts["n_samples"], facts["rate_hz"]) == ("eyelink_edf", 10294, 1000)
    assert facts["vendor_events"] == {"blink": 3, "fixation": 76, "saccade": 76}


def test_reading_options_reach_the_converted_file(cli, tmp_path):
    (table := tmp_path / "p01.txt").write_text("T;a, across;b\n0;1;2\n1;3;4\n")
    options = ["--columns", "time=T,x=a, across", "--columns", "y=b", "--screen", "800x600"]
    refused = cli("convert", table, "-o", tmp_path / "p01.gaze", *options)
    assert refused.returncode == 1
    assert "--time-unit" in refused.stderr
    assert "Traceback" not in refused.stderr
    options += ["--time-unit", "ms", "--screen-cm", "40x30", "--distance-cm", "60"]
    assert cli("convert", table, "-o", tmp_path / "set", "--bids", *options).stderr == ""
    assert (tmp_path / "set/sub-p01/beh/sub-p01_task-gaze_recording-eye1_physio.tsv.gz").is_file()
    shown = cli("info", tmp_path / "set").stdout
    assert "rate_hz           1000.0" in shown
    assert "width_px 800, height_px 600, width_cm 40.0, height_cm 30.0, distance_cm 60.0" in shown


def test_convert_does_not_overwrite_its_input(cli, tmp_path):
    (table := tmp_path / "a.csv").write_text("time,x,y\n0,1,2\n")
    assert cli("convert", table, "-o", table).returncode == 1
    assert table.read_text() == "time,x,y\n0,1,2\n"
