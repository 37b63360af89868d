"""The tables of programs that labs record with, against the values they were made of."""

import gzip
import math
import re

import h5py
import numpy as np
import polars as pl
import pytest

from gazelab import GazelabError, Screen
from gazelab.formats import summarise
from gazelab.formats.source import SeveralRecordings

FULL_HD = (1920, 1080)
LEFT, UP = -math.degrees(math.atan(0.183 / 0.98)), -math.degrees(math.atan(0.095 / 0.98))
# Format, samples, lost samples, rate, trials, and about where the first sample lies.
CASES = {
    "pygaze-tobii/a.tsv": ("pygaze_tobii", 480, 18, 120, 1, (500, 300)),
    "pygaze-bunched-stamps/a.tsv": ("pygaze_tobii", 480, 18, 120, 0, (500, 300)),
    "pygaze-eyetribe/a.tsv": ("pygaze_eyetribe", 120, 0, 60, 1, (500, 300)),
    "iohub/a.hdf5": ("iohub", 500, 25, 500, 0, (-200, -100)),
    "eprime/a.gazedata": ("eprime", 240, 0, 60, 2, (0.26, 0.28)),
    "tobii-sdk/a.csv": ("tobii_sdk", 120, 0, 60, 0, (0.26, 0.28)),
    "gorilla/a.csv": ("gorilla", 30, 0, 30, 1, (500, 300)),
    "imotions/a.txt": ("imotions", 90, 0, 30, 1, (500, 295)),
    "vive/a.csv": ("vive", 240, 0, 120, 0, (LEFT, UP)),
    "varjo/a.csv": ("varjo", 200, 10, 100, 0, (LEFT, UP)),
    # The camera faces the person, so its left is their right.
    "openface/a.csv": ("openface", 30, 0, 30, 0, (-LEFT, UP)),
    "smi-slow-while-lost/a.txt": ("smi_samples", 900, 180, 120, 3, (500, 300)),
    "loss-codes/code.csv": ("table", 1200, 46, 120, 0, (960, 540)),
    "validity-codes/zero_good.csv": ("table", 1200, 46, 120, 0, (960, 540)),
    "validity-codes/minus_one_bad.csv": ("table", 1200, 46, 120, 0, (960, 540)),
}


@pytest.fixture(scope="module")
def files(shared_cases):
    return shared_cases / "files"


@pytest.mark.parametrize("name", CASES)
def test_each_programs_table(name, files, read):
    format_name, count, lost, rate, trials, first = CASES[name]
    recording = read(files / name)
    facts = summarise(recording)
    found = [facts[key] for key in ("format", "n_samples", "n_lost", "n_trials")]
    assert found == [format_name, count, lost, trials]
    assert recording.rate_hz == pytest.approx(rate, rel=0.02)
    assert recording.samples["x", "y"].row(0) == pytest.approx(first, rel=0.04)


@pytest.mark.parametrize("name", [name for name in CASES if name[-3:] in ("tsv", "ata", "txt")])
def test_the_same_in_utf_16_and_gzipped(name, files, read, read_text, assert_same):
    content = (files / name).read_text().replace("\n", "\r\n").encode("utf-16")
    assert_same(read_text(gzip.compress(content, 1)), read(files / name))


def test_pygazes_screen_pupil_and_trial(files, read, read_text):
    recording = read(files / "pygaze-tobii/a.tsv")
    assert recording.screen == Screen(*FULL_HD, 53, 30)
    assert recording.samples["pupil"].drop_nulls().unique().to_list() == [3.2]
    assert recording.trials["onset", "offset"].row(0) == pytest.approx((0.1105, 2.5302))
    report = "pygaze calibration report start\ndistance between participant and display: 61.5 cm\n"
    text = (files / "pygaze-tobii/a.tsv").read_text()
    text = text.replace("110.5\tstart_trial\n", f"{report}110.5\tstart_trial\n111\tvar cue left\n")
    logged = read_text(text)
    assert (logged.screen.distance_cm, logged.trials["cue"][0]) == (61.5, "left")
    assert logged.samples.equals(recording.samples)


def test_pygazes_older_log_starts_its_clock_with_each_recording(read_text):
    header = "TimeStamp\tGazePointXLeft\tGazePointYLeft\tValidityLeft\tGazePointX\tEvent\n"
    rows = "".join(
        f"{step * 8}\t-1\t-1\t4\t-1\t\n" if step == 5 else f"{step * 8}\t{500 + step}\t9\t0\t.3\t\n"
        for step in range(50)
    )
    recording = read_text(header + rows + "16\t\t\t\t\tone\n" + header + rows + "8\t\t\t\t\ttwo\n")
    assert recording.messages.rows() == [(0.016, "one"), (1.4, "two")]
    assert (recording.samples["x"][0], recording.samples["x"].null_count()) == (500, 2)


def test_the_eyetribes_state_says_when_it_tracks(files, read_text):
    lines = (files / "pygaze-eyetribe/a.tsv").read_text().split("\n")
    lines[20:23] = [line.replace("\t7\t", "\t8\t") for line in lines[20:23]]
    recording = read_text("\n".join(lines))
    assert (recording.samples["x"].null_count(), recording.screen) == (3, Screen(*FULL_HD, 53, 30))
    assert recording.messages["text"].to_list() == ["start_trial 0", "stop_trial"]


def test_iohub_with_a_screen_counts_from_its_top_left(files, read):
    recording = read(files / "iohub/a.hdf5", screen_px=FULL_HD)
    assert recording.samples["x", "y"].row(0) == pytest.approx((760.7, 442.7), abs=0.1)
    assert (recording.unit, recording.eyes) == ("px", ["right"])
    assert recording.messages.rows() == [(0, "trial start")]


def iohub(path, scale=1.0, sessions=(1,)):
    """Both eyes at 100 Hz about (200, 100); status 20 loses the left, and 22 both."""
    names = [f"{eye}_{name}" for eye in ("left", "right") for name in ("gaze_x", "gaze_y")]
    rows = np.zeros(
        100 * len(sessions),
        [("session_id", "u1"), ("time", "f8"), ("status", "u1"), *((name, "f4") for name in names)],
    )
    rows["session_id"], rows["time"] = np.repeat(sessions, 100), np.arange(len(rows)) / 100
    for name in names:
        middle = 200 if name.endswith("x") else 100
        rows[name] = np.random.default_rng(0).normal(middle, 2, len(rows)) * scale
    rows["status"][10:15], rows["status"][20:23] = 20, 22
    fields = ("session_id", "time", "eye", "duration", "average_gaze_x", "average_gaze_y")
    ends = np.array([(1, 0.5, 21, 0.25, 200 * scale, 100 * scale)], [(f, "f8") for f in fields])
    with h5py.File(path, "w") as file:
        file["data_collection/events/eyetracker/BinocularEyeSampleEvent"] = rows
        file["data_collection/events/eyetracker/FixationEndEvent"] = ends
    return path


def test_iohubs_two_eyes_events_units_and_sessions(tmp_path, read):
    path = iohub(tmp_path / "a.hdf5", 1 / 1080)
    with pytest.raises(GazelabError, match="Give `unit"):
        read(path)
    recording = read(path, unit="height", screen_px=FULL_HD)
    assert recording.samples["x", "left_x", "right_x"].null_count().row(0) == (3, 8, 3)
    fixation = recording.vendor_events["onset", "offset", "x", "y"].row(0)
    assert fixation == pytest.approx((0.25, 0.5, 1160, 440))
    with pytest.raises(SeveralRecordings):
        read(iohub(path, sessions=(1, 2)))
    assert len(read(path, select="2").samples) == 100


def test_another_hdf5_file_is_named_as_such(tmp_path, read):
    h5py.File(tmp_path / "a.h5", "w").close()
    with pytest.raises(GazelabError, match="no eye samples of PsychoPy's ioHub"):
        read(tmp_path / "a.h5")


def test_eprime_3_with_the_c_librarys_nan(read_text):
    eye = "GazePointPositionDisplayXLeftEye\tGazePointPositionDisplayYLeftEye"
    text = f"RTTime\tRTTimeMicro\t{eye}\tGazePointValidityLeftEye\tRunningSample\n"
    text += "1\t1000\t500\t300\t1\t1\n2\t2667\t-1.#IND0\t-1.#IND0\t0\t1\n4\t4333\t501\t302\t1\t2\n"
    recording = read_text(text)
    assert recording.samples["time", "x"].rows() == [(0, 500), (0.001667, None), (0.003333, 501)]
    assert recording.trials["trial"].to_list() == ["1", "2"]


def test_the_sdks_points_in_one_cell_or_two(read_text):
    point = "left_gaze_point_on_display_area"
    one = f'system_time_stamp,{point}\n0,"(0.25, 0.5)"\n8333,"(nan, nan)"\n16667,[0.75 1e-1]\n'
    two = f"system_time_stamp,{point}_x,{point}_y\n0,0.25,0.5\n8333,,\n16667,0.75,0.1\n"
    for text in (one, two):
        recording = read_text(text)
        assert recording.samples["x", "y"].rows() == [(0.25, 0.5), (None, None), (0.75, 0.1)]
        assert recording.unit == "fraction"


def test_data_viewers_fixations_without_a_trial_column(files, read):
    recording = read(files / "data-viewer-fixations/a.xls")
    trials, events = recording.trials, recording.vendor_events
    assert trials.drop("trial", "onset", "offset", "stimulus").to_dicts() == [
        {"condition": "c", "target": target} for target in ("cup", "hat", "pen")
    ]
    starts = events["onset"].to_numpy().reshape(3, 4) - trials["onset"].to_numpy()[:, None]
    assert starts == pytest.approx(np.tile([0.004, 0.304, 0.604, 0.904], (3, 1)))
    assert (events["offset"] - events["onset"]).to_list() == pytest.approx([0.26] * 12)


def test_overlapping_fixations_of_unknown_owners_are_refused(read_text):
    rows = "".join(f"{start},{start + 250},5,6\n" * 2 for start in range(0, 3000, 300))
    with pytest.raises(GazelabError, match="overlap in time"):
        read_text("start_ms,end_ms,x,y\n" + rows)


def test_gorillas_zones_turn_over_with_its_gaze(files, read):
    path = files / "gorilla/a.csv"
    recording = read(path)
    assert recording.screen == Screen(*FULL_HD)
    assert recording.interest_areas.row(1) == ("1", "TL", "TL", "rectangle", [100, 400], [80, 380])
    named = read(path, columns={"time": "time_elapsed", "x": "x_pred", "y": "y_pred"})
    assert named.samples["y"].equals(recording.samples["y"])


def test_imotions_other_stamps_and_later_versions(files, read, read_text):
    head, rows = (files / "imotions/a.txt").read_text().split("FrameNo\n")
    cells = [row.split("\t") for row in rows.splitlines()]
    dated = ["\t".join([*row[:3], f"20260105_1000{int(row[3]):05}", *row[4:]]) for row in cells]
    recording = read_text(head + "FrameNo\n" + "\n".join(dated) + "\n")
    assert recording.samples["time"].equals(read(files / "imotions/a.txt").samples["time"])
    later = read_text(
        "#INFO\n#DATA\nRow,Timestamp,EventSource,SlideEvent,EventSource,ET_GazeLeftx,ET_GazeLefty\n"
        "1,0,1,StartMedia,,,\n2,4.5,,,1,500,300\n3,6,,,,,\n4,12.5,,,1,-1,-1\n5,20.5,,,1,502,300\n"
    )
    assert later.samples["time", "x"].rows() == [(0, 500), (0.008, None), (0.016, 502)]
    assert later.messages.rows() == [(-0.0045, "StartMedia")]


def test_a_headsets_columns_may_be_named_too(files, read):
    path = files / "varjo/a.csv"
    expected = read(path).samples["x"]
    named = {"x": "gaze_forward_x", "y": "gaze_forward_y", "valid": "status"}
    assert read(path, columns={"valid": "status"}).samples["x"].equals(expected)
    assert read(path, columns=named).samples["x"].equals(expected)
    assert read(files / "vive/a.csv").metadata["head_mounted"]


def test_a_surface_has_one_recording_for_each_id(files, read):
    path = files / "cloud-surface-gaze"
    with pytest.raises(SeveralRecordings) as several:
        read(path)
    assert several.value.names == ["rec-0", "rec-1"]
    recording = read(path, select="rec-1")
    assert (len(recording.samples), recording.duration_s) == (200, pytest.approx(0.995))
    assert (recording.unit, recording.metadata.get("head_mounted")) == ("fraction", None)


def test_fixations_on_a_surface(files, read):
    recording = read(files / "neon-surface-fixations/fixations_on_surface_Surface 1.csv")
    events = recording.vendor_events["onset", "x", "y"]
    assert (len(events), events.row(0), events.row(5)) == (6, (0, 0.2, 0.6), (2, 0.7, 0.35))
    assert recording.unit == "fraction"


@pytest.mark.parametrize("unit", ["px", "norm", "height"])
def test_psychopys_units(unit, files, read):
    path = files / "psychopy-origin" / {"px": "gaze.csv"}.get(unit, f"{unit}.csv")
    recording = read(path, unit=unit, origin="centre", screen_px=FULL_HD)
    assert recording.samples["x", "y"].row(0) == pytest.approx((1417.8, 274.2), abs=0.1)


def test_pro_lab_says_where_its_media_lay(files, read):
    trials = read(files / "tobii-media-position/p.tsv").trials
    place = trials.select(pl.col("^stimulus_.*$").cast(pl.Float64)).row(0)
    assert place == (240, 0, 1440, 1080)


def test_studios_no_media_is_no_trial(read_text):
    text = "RecordingTimestamp\tMediaName\tGazePointX (ADCSpx)\tGazePointY (ADCSpx)\n"
    text += "0\tNo media\t5\t6\n8\ta.png\t5\t7\n16\tNo Media\t5\t8\n"
    assert read_text(text).trials["trial"].to_list() == ["a.png"]


@pytest.mark.parametrize("spaces", [" ", "    "])
@pytest.mark.parametrize(
    "name",
    [
        "cases/files/smi-slow-while-lost/a.txt",
        "data/formats/smi/smi_data_example_recording1_Samples.txt",
        "data/formats/smi/etg_begaze36_events.txt",
        "data/formats/smi/SMI_Sample_67_Events.txt",
    ],
)
def test_smi_with_spaces_for_tabs(name, spaces, shared_cases, read_text, assert_same):
    text = "".join((shared_cases.parent / name).read_text("latin-1").splitlines(True)[:1500])
    assert_same(read_text(text.replace("\t", spaces)), read_text(text))


def test_pupils_relay_is_head_mounted(files, read):
    recording = read(files / "xdf-pupil-relay/p.xdf")
    assert (recording.metadata["head_mounted"], recording.metadata["pupil_unit"]) == (True, "mm")
    assert recording.samples["x"].null_count() == 40
    assert recording.samples["pupil"].mean() == pytest.approx(3.55)


def test_neon_without_its_layout_files(files, read):
    recording = read(files / "neon-no-dtype")
    fixation = recording.vendor_events.filter(kind="fixation").row(0, named=True)
    inside = recording.samples.filter(
        pl.col("time").is_between(fixation["onset"], fixation["offset"])
    )
    assert (fixation["x"], fixation["y"]) == pytest.approx(inside["x", "y"].mean().row(0), abs=3)


def test_bids_onsets_that_count_rows(files, read):
    assert read(files / "bids-onset-na").messages.rows() == [(0.006, "Ready")]


def test_select_is_obeyed_or_refused(files, read):
    assert len(read(files / "eprime/a.gazedata", select="1").samples) == 240
    for name in ("eprime/a.gazedata", "vive/a.csv", "opensesame-asc/a.asc"):
        with pytest.raises(GazelabError, match="not called 'p7'"):
            read(files / name, select="p7")
    with pytest.raises(GazelabError, match="Leave out `origin"):
        read(files / "opensesame-asc/a.asc", origin="centre")


def test_data_viewers_sample_report_of_one_eye(read_text):
    names = "TRIAL_INDEX TIMESTAMP AVERAGE_GAZE_X AVERAGE_GAZE_Y LEFT_GAZE_X LEFT_GAZE_Y"
    names += " LEFT_IN_BLINK RIGHT_GAZE_X RIGHT_GAZE_Y RIGHT_IN_BLINK"
    rows = [f"1 {time} . . . . . 50{time} 300 {int(time == 1)}" for time in range(3)]
    recording = read_text("\n".join([names, *rows, ""]).replace(" ", "\t").encode("utf-16"))
    assert recording.samples["x", "state"].rows() == [
        (500, "open"),
        (None, "closed"),
        (502, "open"),
    ]
    assert recording.eyes == ["right"]


def test_a_clock_that_a_spreadsheet_rounded_gives_way(files, read_text):
    text = re.sub(r"(?m),17676\d+,", ",1.7676E+12,", (files / "gorilla/a.csv").read_text())
    assert read_text(text).rate_hz == pytest.approx(30)


def test_a_word_for_lost_gaze_is_no_message(read_text):
    text = "TimeStamp,GazePointXLeft,GazePointYLeft\n0,5,6\n8,None,None\n9,cue,\n16,7,6\n"
    recording = read_text(text)
    assert recording.samples["x"].to_list() == [5, None, 7]
    assert recording.messages["text"].to_list() == ["cue"]


def test_studios_grade_1_is_tracked(read_text):
    rows = "".join(f"{8 * row}\t{500 + row}\t9\t{int(row == 3)}\n" for row in range(30))
    names = "RecordingTimestamp\tGazePointLeftX (ADCSpx)\tGazePointLeftY (ADCSpx)\tValidityLeft\n"
    assert read_text(names + rows).samples["x"].null_count() == 0
