import gzip
import json

import numpy as np
import polars as pl
import pytest

from gazelab import GazelabError, Screen


def pro_lab(count=60):
    """A 600 Hz export with whole milliseconds, on a screen of 0.275 mm a pixel."""
    step = np.arange(count)
    x, y = 100 + 10 * step, 900 - 5 * step
    return pl.DataFrame(
        {
            "Recording timestamp [ms]": np.round(step / 0.6).astype(int) + 50,
            "Eyetracker timestamp [\u03bcs]": np.round(step / 0.0006).astype(int) + 10**9,
            "Sensor": "Eye Tracker",
            "Recording name": "Rec 1",
            "Recording date": "31.01.2024",
            "Recording resolution width [px]": 1920,
            "Recording resolution height [px]": 1080,
            "Gaze point X [DACS px]": x,
            "Gaze point Y [DACS px]": y,
            "Gaze point X [DACS mm]": (x * 0.275).round(2),
            "Gaze point Y [DACS mm]": (y * 0.275).round(2),
            "Eye position left Z [DACS mm]": 640.5,
            "Pupil diameter left [mm]": 3.125,
            "Validity left": ["Invalid"] + ["Valid"] * (count - 1),
            "Presented Stimulus name": np.where(step < 30, "cat", "dog"),
            "Eye movement type": np.where(step // 20 == 1, "Saccade", "Fixation"),
            "Eye movement type index": step // 40 + 1,
            "Fixation point X [DACS px]": 7,
            "Fixation point Y [DACS px]": 8,
        }
    )


def exported(*tables):
    return pl.concat(tables, how="diagonal").write_csv(separator="\t", decimal_comma=True)


def test_pro_lab(read_text):
    event = pl.DataFrame(
        {"Recording timestamp [ms]": [60], "Event": "KeyboardEvent", "Event value": "space"}
    )
    recording = read_text(exported(pro_lab(), event))
    assert recording.metadata["format"] == "tobii_pro_lab"
    assert np.diff(recording.samples["time"]) == pytest.approx(1 / 600, abs=2e-6)
    assert recording.samples.select("x", "left_pupil").rows()[:2] == [(100, None), (110, 3.125)]
    assert recording.screen == Screen(1920, 1080, 52.8, 29.7, 64.0)
    assert recording.vendor_events.select("kind", "x", "start_x").rows() == [
        ("fixation", 7, None),
        ("saccade", None, 300),
        ("fixation", 7, None),
    ]
    assert recording.messages.row(0) == (pytest.approx(0.01, abs=1e-3), "KeyboardEvent space")
    assert recording.trials["stimulus"].to_list() == ["cat", "dog"]


def test_pro_lab_workbook_is_the_same_as_its_text(read, read_text, tmp_path, assert_same):
    pro_lab().write_excel(tmp_path / "export.xlsx")
    assert_same(read(tmp_path / "export.xlsx"), read_text(exported(pro_lab())))


def test_rows_of_other_sensors_are_no_samples(read_text):
    turn = pl.DataFrame({"Recording timestamp [ms]": [55], "Sensor": "Gyroscope"})
    recording = read_text(exported(pro_lab(), turn))
    assert (len(recording.samples), recording.metadata["head_mounted"]) == (60, True)


def test_fixation_points_without_gaze_points(read_text, notes):
    recording = read_text(exported(pro_lab().select(pl.exclude("^Gaze point.*$"))))
    assert recording.vendor_events["x"].to_list() == [7, None, 7]
    assert recording.samples["x"].count() == 0
    assert "no gaze points" in notes(recording)


def test_several_recordings_need_a_choice(read_text):
    text = exported(pro_lab(), pro_lab(30).with_columns(pl.lit("Rec 2").alias("Recording name")))
    with pytest.raises(GazelabError, match=r"Rec 1, Rec 2\. Name one with `select"):
        read_text(text)
    assert len(read_text(text, select="Rec 2").samples) == 30


def test_lid_opening_outlasts_gaze(shared_data, read):
    recording = read(shared_data / "eyes/openness/P1_slow_blinks.tsv.gz")
    row = recording.samples.filter(left_openness=6.181, right_openness=5.23).to_dicts()[0]
    assert (row["right_x"], row["left_pupil"], row["left_x"]) == (None, 2.443, pytest.approx(27.26))
    assert (recording.unit, recording.rate_hz) == ("cm", pytest.approx(120, abs=0.1))


def test_studio_3(read_text):
    recording = read_text(
        "RecordingResolution\tRecordingTimestamp\tStudioEvent\tFixationIndex\tGazeEventType\t"
        "GazePointLeftX (ADCSpx)\tGazePointLeftY (ADCSpx)\tPupilLeft\tValidityLeft\n"
        "1280 x 1024\t0\tImageStart\t\t\t\t\t\t\n"
        "1280 x 1024\t8\t\t1\tFixation\t10\t20\t3,5\t0\n"
        "1280 x 1024\t16\t\t1\tFixation\t12\t20\t3,5\t0\n"
        "1280 x 1024\t24\t\t\tUnclassified\t0\t0\t-1\t4\n"
    )
    assert (recording.metadata["format"], recording.screen) == ("tobii_studio", Screen(1280, 1024))
    assert recording.samples.select("x", "pupil").rows() == [(10, 3.5), (12, 3.5), (None, None)]
    assert recording.vendor_events.select("onset", "offset", "x").rows() == [(0, 0.016, 11)]
    assert recording.messages.rows() == [(-0.008, "ImageStart")]


def test_old_studio_fixations(shared_data, read):
    recording = read(shared_data / "formats/tobii/studio_P62-Fixation-Data.tsv")
    assert recording.vendor_events.select("onset", "offset", "x", "y").row(1) == (
        0.549,
        1.099,
        616,
        453,
    )
    assert recording.screen == Screen(1280, 1024)


def test_glasses_2(shared_data, read):
    first = read(shared_data / "formats/tobii/glasses2").samples.row(0, named=True)
    assert (first["x"], first["y"]) == pytest.approx((0.4404 * 1920, 0.4077 * 1080))
    assert (first["left_pupil"], first["right_pupil"]) == (3.43, 3.52)


def test_glasses_3_keep_the_videos_clock_and_their_events(shared_data, tmp_path, read):
    real = shared_data / "wearable/tobii_g3/33d63c40-27fb-4cbe-b181-7b64dfc824fe.tsv"
    event = {"type": "event", "timestamp": 1.5, "data": {"tag": "cue", "object": None}}
    (tmp_path / "gazedata.gz").write_bytes(gzip.compress(real.read_bytes()))
    (tmp_path / "eventdata.gz").write_bytes(gzip.compress(json.dumps(event).encode()))
    recording = read(tmp_path)
    assert recording.samples.row(0)[:3] == pytest.approx((0.003646, 956.929, 704.053), abs=1e-3)
    assert recording.messages.rows() == [(1.5, "cue")]
    # The maker gives 95 degrees across 1920 pixels, and the lens spreads the centre least.
    assert 14 < recording.px_per_degree[0] < 21


@pytest.mark.parametrize("clock", ["Recording", "Computer", "Eyetracker"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_microseconds_on_any_clock(clock, encoding, read_text):
    table = pro_lab().drop("Recording timestamp [ms]")
    table = table.rename({table.columns[0]: f"{clock} timestamp [\u00b5s]"})
    recording = read_text(exported(table).encode(encoding))
    assert recording.metadata["format"] == "tobii_pro_lab"
    assert recording.rate_hz == pytest.approx(600, rel=1e-4)


def test_a_participant_is_selected_whatever_the_recordings_are_called(read_text):
    first, second = (
        pro_lab(count).with_columns(pl.lit(name).alias("Participant name"))
        for count, name in ((60, "P1"), (40, "P10"))
    )
    renamed = second.with_columns(pl.lit("Rec 10").alias("Recording name"))
    for text in (exported(first, second), exported(first, renamed)):
        assert [len(read_text(text, select=name).samples) for name in ("P1", "P10")] == [60, 40]
    assert len(read_text(text, select="Rec 1").samples) == 60


@pytest.mark.parametrize("step", [0.004, 4, 4000])
def test_studios_names_over_another_unit_of_time_and_space(step, read_text):
    rows = "".join(f"{index * step},0.25,0.75\n" for index in range(50))
    recording = read_text("TimeStamp,GazePointXLeft,GazePointYLeft\n" + rows)
    assert (recording.rate_hz, recording.unit) == (pytest.approx(250), "fraction")


def test_the_filtered_pupil_serves_if_it_is_the_only_one(read_text):
    table = pro_lab().rename({"Pupil diameter left [mm]": "Pupil diameter filtered [mm]"})
    assert read_text(exported(table)).samples["pupil"][1] == 3.125


def test_a_row_for_each_fixation_keeps_its_stated_duration(read_text):
    recording = read_text(
        "RecordingTimestamp,FixationIndex,GazeEventType,GazeEventDuration,"
        "FixationPointX (MCSpx),FixationPointY (MCSpx)\n"
        "0,1,Fixation,250,5,6\n300,2,Fixation,100,7,8\n"
    )
    assert recording.vendor_events["onset", "offset", "x"].rows() == [(0, 0.25, 5), (0.3, 0.4, 7)]
