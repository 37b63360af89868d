import gzip
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazelab
from gazelab import GazelabError, Screen
from gazelab.core.errors import GazelabWarning
from gazelab.formats.eyelink import asc as eyelink_asc

HEAD = "** CONVERTED FROM a.edf\n** DATE: Mon Jan  1 10:00:00 2024\n"
HEAD += "MSG\t900 GAZE_COORDS 0.00 0.00 1919.00 1079.00\n"


def sample(time, *values, flags="..."):
    cells = ["   ." if value is None else f"{value:7.1f}" for value in values or (100, 200, 900)]
    return "\t".join([str(time), *cells, *([flags] if flags else [])]) + "\n"


def block(*lines, start=1000, eyes="LEFT", rate=500, fields="", end=True):
    header = f"GAZE\t{eyes}\tRATE\t{rate:7.2f}\tTRACKING\tCR\tFILTER\t2{fields}\n"
    closing = f"END\t{start + 99} \tSAMPLES\tEVENTS\tRES\t  35.10\t  36.20\n" * end
    opening = (
        f"START\t{start} \t{eyes}\tSAMPLES\tEVENTS\nPUPIL\tAREA\nEVENTS\t{header}SAMPLES\t{header}"
    )
    return opening + "".join(lines) + closing


FIXATION = "EFIX L   1000\t1004\t6\t  100.5\t  200.5\t    900\n"
SACCADE = "ESACC L  1006\t1008\t4\t  100.0\t  200.0\t  300.0\t  210.0\t   5.70\t    310\n"
SAMPLES = [sample(time) for time in range(1000, 1010, 2)]
PLAIN = HEAD + block(*SAMPLES[:3], FIXATION, "MSG\t1005 größer\n", *SAMPLES[3:], SACCADE)


def test_samples_events_and_geometry(read_text):
    recording = read_text(PLAIN)
    assert recording.samples.select("time", "x", "y", "pupil", "left_x").row(1) == (
        0.002,
        100,
        200,
        900,
        100,
    )
    fixation, saccade = recording.vendor_events.to_dicts()
    assert [fixation[name] for name in ("eye", "onset", "offset", "x")] == ["left", 0, 0.006, 100.5]
    assert [saccade[name] for name in ("end_x", "amplitude", "peak_velocity")] == [300, 5.7, 310]
    assert recording.messages.row(-1)[:2] == (0.005, "größer")
    assert (recording.screen, recording.px_per_degree) == (Screen(1920, 1080), (35.1, 36.2))
    assert recording.metadata["clock"]["origin"] == 1000
    assert recording.metadata["notes"] == []


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\t", "  "),
        PLAIN.replace("\t...", ""),
        PLAIN.replace("Mon Jan  1 10:00:00 2024", ""),
        PLAIN.replace("\t6\t", "\t140664473911630\t"),
        HEAD + re.sub(r"(\d)\.(\d)", r"\1,\2", PLAIN.removeprefix(HEAD)),
        PLAIN.rstrip(),
    ],
    ids=[
        "byte-order-mark",
        "utf-16",
        "cp1252",
        "crlf",
        "cr",
        "spaces",
        "no-status-column",
        "empty-date",
        "junk-duration",
        "decimal-commas",
        "no-last-line-end",
    ],
)
def test_another_spelling_gives_the_same_recording(content, read_text, assert_same):
    assert_same(read_text(content), read_text(PLAIN))


def test_an_event_end_with_no_start(read_text, notes):
    recording = read_text(
        HEAD + block(*SAMPLES, FIXATION, "SSACC L  1006\n", "EBLINK L .\t1008\t2\n")
    )
    assert recording.vendor_events["kind"].to_list() == ["fixation"]
    assert "1 events lack a start" in notes(recording)


def test_blocks_with_no_end(read_text, notes):
    recording = read_text(
        HEAD + block(*SAMPLES, end=False) + block(sample(5000), start=5000, end=False)
    )
    assert recording.samples.select("time", "block").rows()[-2:] == [(0.008, 0), (4.0, 1)]
    assert "block before line 13 has no END" in notes(recording)
    assert "ends after line 17" in notes(recording)


def test_the_tracked_eye_changes(read_text):
    right = block(sample(2000, 1, 2, 3), start=2000, eyes="RIGHT")
    both = block(
        sample(3000, 10, 20, 30, 14, 24, 34, flags="....."), start=3000, eyes="LEFT\tRIGHT"
    )
    samples = read_text(HEAD + block(sample(1000)) + right + both).samples
    assert samples.select("x", "left_x", "right_x").rows() == [
        (100, 100, None),
        (1, None, 1),
        (12, 10, 14),
    ]


def test_no_screen_size_is_guessed(read_text):
    assert read_text(block(*SAMPLES)).screen is None


def test_coordinates_from_the_centre_move_to_the_top_left(read_text):
    recording = read_text("MSG\t900 GAZE_COORDS -960 540 960 -540\n" + block(*SAMPLES, FIXATION))
    assert recording.screen == Screen(1920, 1080)
    assert recording.samples.select("x", "y").row(0) == (1060, 340)
    assert recording.vendor_events.select("x", "y").row(0) == (1060.5, 339.5)


def test_a_header_promises_absent_columns(read_text, notes):
    remote = read_text(HEAD + block(*SAMPLES, fields="\tHTARGET\tVEL\tINPUT"))
    assert remote.samples.equals(read_text(PLAIN).samples)
    one_eye = read_text(HEAD + block(*SAMPLES, eyes="LEFT\tRIGHT"))
    assert (one_eye.samples["x"].to_list(), one_eye.eyes) == ([100] * 5, [])
    assert "does not say which" in notes(one_eye)


def test_remote_mode_with_an_input_column(read_text):
    line = sample(1000, 100, 200, 900, 127, flags="... \t 4717.0\t 2908.0\t  611.2 .............")
    samples = read_text(HEAD + block(line, fields="\tHTARGET\tINPUT")).samples
    assert samples.select("x", "y", "pupil", "input").rows() == [(100, 200, 900, 127)]


def test_one_eye_returns_from_a_blink_first(read_text):
    left, right, lost = (100, 200, 900), (120, 200, 1000), (None, None, 0)
    pairs = [left + right, lost + lost, lost + right, left + right]
    lines = [sample(1000 + 2 * index, *pair, flags=".....") for index, pair in enumerate(pairs)]
    blinks = "EBLINK R 1002\t1002\t2\nEBLINK L 1002\t1004\t4\n"
    recording = read_text(HEAD + block(*lines, blinks, eyes="LEFT\tRIGHT"))
    # The eyes are still, so the combined gaze and pupil must not jump.
    assert recording.samples.select("x", "pupil").rows() == [
        (110, 950),
        (None, None),
        (110, 950),
        (110, 950),
    ]
    assert recording.samples["left_x"].to_list() == [100, None, None, 100]
    assert recording.vendor_events.select("eye", "offset").rows() == [
        ("right", 0.004),
        ("left", 0.006),
    ]


def test_stamps_that_repeat_or_run_backwards(read_text, notes):
    times = [1000, 1002, 1002, 1006, 1004, 1008]
    recording = read_text(HEAD + block(*(sample(time, x, 0, 1) for x, time in enumerate(times))))
    assert recording.samples["x"].to_list() == [0, 1, 2, 4, 3, 5]
    assert "1 time stamps run backwards" in notes(recording)


def test_two_recordings_in_one_file_are_not_shuffled_together(read_text):
    with pytest.raises(GazelabError, match="goes back from 1008"):
        read_text(PLAIN + PLAIN)


def test_whole_milliseconds_at_2000_hz_are_told_apart(read_text):
    lines = map(sample, [1000, 1001, 1001, 1002, 1002, 1003])
    assert read_text(block(*lines, rate=2000)).samples["time"].to_list() == [
        step / 2000 for step in range(6)
    ]


def test_stamps_overrule_the_declared_rate(tmp_path):
    (path := tmp_path / "a.asc").write_text(block(*SAMPLES, FIXATION, rate=1000))
    with pytest.warns(GazelabWarning, match="declares 1000 Hz, but its stamps show 500 Hz"):
        recording = gazelab.read(path)
    assert recording.rate_hz == pytest.approx(500)
    assert recording.vendor_events["offset"][0] == 0.006


def test_events_alone_and_samples_alone(read_text):
    events = read_text(HEAD + block(FIXATION, SACCADE))
    assert (len(events.samples), events.duration_s, events.eyes) == (0, 0.01, ["left"])
    assert read_text("".join(SAMPLES)).samples["x"].to_list() == [100] * 5


def test_a_message_of_several_lines_is_no_sample(read_text):
    recording = read_text(
        HEAD + "MSG\t950 !CAL coefficients\n5344.9  187.69 -21.205  0.92\n" + block(*SAMPLES)
    )
    assert len(recording.samples) == 5


def test_trials_variables_and_interest_areas(tmp_path, read):
    (tmp_path / "words.ias").write_text("RECTANGLE\t7\t1\t2\t3\t4\tword\n")
    said = [
        "1000 TRIALID t",
        "1001 -3 !V IMGLOAD CENTER images/my cat.png 960 540",
        "1002 !V IAREA RECTANGLE 1 10 20 30 40 left ear",
        "1002 !V IAREA ELLIPSE 2 0 0 8 6",
        "1002 !V IAREA FREEHAND 3 0,0 10,0 5,8 tail",
        "1050 TRIAL_RESULT 0",
        "1051 !V TRIAL_VAR condition very hard",
        "1051 !V TRIAL_VAR onset 12",
        "1060 TRIALID t",
        "1061 !V IAREA FILE words.ias",
        "1070 done",
    ]
    (path := tmp_path / "a.asc").write_text(block(*SAMPLES, *(f"MSG\t{text}\n" for text in said)))
    recording = read(path)
    assert recording.trials.rows() == [
        ("t", 0, 0.05, "images/my cat.png", "very hard", "12"),
        ("t (2)", 0.06, 0.07, None, None, None),
    ]
    assert recording.trials.columns[-2:] == ["condition", "var_onset"]
    assert recording.interest_areas.rows() == [
        ("t", "1", "left ear", "rectangle", [10, 30], [20, 40]),
        ("t", "2", "2", "ellipse", [0, 8], [0, 6]),
        ("t", "3", "tail", "polygon", [0, 10, 5], [0, 0, 8]),
        ("t (2)", "7", "word", "rectangle", [1, 3], [2, 4]),
    ]
    assert recording.messages.filter(delay_ms=-3)["time"].item() == 0.004


def test_real_validations_and_trial_variables(shared_data, read):
    recording = read(shared_data / "formats/eyelink/mono250.asc.gz")
    (found,) = recording.validations.to_dicts()
    assert [found[name] for name in ("eye", "grade", "mean_error", "max_error")] == [
        "left",
        "good",
        0.38,
        0.69,
    ]
    assert (len(found["errors"]), max(found["errors"]), found["target_y"][1]) == (13, 0.69, 65)
    assert recording.trials.select("trial", "var_trial", "direction").row(0) == ("0", "2", "Left")


def test_head_referenced_gaze_becomes_degrees(shared_data, read):
    recording = read(shared_data / "formats/eyelink/test_eyelink_HREF.asc")
    samples = recording.samples
    assert recording.unit == "deg"
    for saccade in recording.vendor_events.filter(kind="saccade").to_dicts():
        inside = samples.filter(
            samples["time"].is_between(saccade["onset"], saccade["offset"], "left")
        )
        ends = inside.select("x", "y")
        assert math.dist(ends.row(0), ends.row(-1)) == pytest.approx(saccade["amplitude"], rel=0.05)
        assert saccade["start_x"] is None  # The file has it in pixels.


@pytest.mark.parametrize("size", [7, 64, 1000])
def test_the_size_of_the_pieces_changes_nothing(size, read_text, assert_same, monkeypatch):
    text = (PLAIN + block(sample(2000), start=2000, eyes="RIGHT")).replace("\n", "\r\n")
    whole = read_text(text)
    monkeypatch.setattr(eyelink_asc, "_PIECE_BYTES", size)
    assert_same(read_text(text), whole)


def test_an_endless_line_is_refused(read_text):
    with pytest.raises(GazelabError, match="a line of over 1 MB"):
        read_text(gzip.compress(HEAD.encode() + b"1" * 2**23, 1))


@given(st.integers(len(HEAD), len(PLAIN)))
def test_a_cut_at_any_place_invents_nothing(read_text, place):
    whole, cut = read_text(PLAIN), read_text(PLAIN[:place])
    assert (
        cut.samples["time", "x", "y"].rows()
        == whole.samples["time", "x", "y"].rows()[: len(cut.samples)]
    )
    assert set(cut.vendor_events.rows()) <= set(whole.vendor_events.rows())
    assert cut.px_per_degree in (None, whole.px_per_degree)


@pytest.mark.parametrize(
    "line",
    [
        "1003\t  100.0\n",
        "1003\tinf\t1\t1\t...\n",
        "10\u00e903\t1\t1\t1\n",
        "1003999999999\t1\t1\t1\t...\n",
    ],
)
def test_a_damaged_sample_line_is_left_out_and_counted(line, read_text, notes):
    recording = read_text(HEAD + block(*SAMPLES[:2], line, *SAMPLES[2:]))
    assert recording.samples.equals(read_text(PLAIN).samples)
    assert "1 damaged sample lines" in notes(recording)


@pytest.mark.parametrize("mark", ["NaN", "0.0", "-1"])
def test_another_mark_for_lost_gaze(mark, read_text):
    lost = sample(1000, None, None, 0, None, None, 0, flags="C").replace("   .", mark)
    seen = sample(1002, 1, 2, 3, 4, 5, 6, flags="C")
    samples = read_text(block(lost, seen, eyes="LEFT\tRIGHT")).samples
    assert samples["left_x", "right_y"].rows() == [(None, None), (1, 5)]


def test_the_trackers_own_mark_for_lost_gaze(read_text):
    text = "START\t1 \tLEFT\n1\t 5.0\t 6.0\t 9.0\t...\n2\t1e8\t1e8\t 9.0\t...\nEND\t3\n"
    assert read_text(text).samples["x"].to_list() == [5, None]
