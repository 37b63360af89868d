import re

import pytest

from gazelab import GazelabError, Screen

GLASSES = """## [BeGaze]
## Date:\t
## Sample Rate:\t50
## Calibration Area:\t1280\t960
## Stimulus Dimension [mm]:\t1\t1
Time\tType\tTrial\tL Pupil Diameter [mm]\tB POR X [px]\tB POR Y [px]\tB Event Info\tStimulus
1000000\tSMP\t1\t3.125\t10.00\t20.00\tFixation\ta.avi
1010000\tMSG\t1\t# Message: "go
1020000\tSMP\t1\t3.250\t12.00\t20.00\tFixation\ta.avi
1040000\tSMP\t1\t3.250\t90.00\t20.00\tSaccade\ta.avi
1060000\tSMP\t1\t1.000\t95.00\t80.00\tBlink\ta.avi
1080000\tSMP\t1\t0.000\t0.00\t0.00\t-\ta.avi
"""
EVENTS = """[BeGaze]
Sample Rate:\t120

Table Header for Fixations:
Event Type,Trial,Number,Start,End,Duration,Location X,Location Y

Table Header for Blinks:
Event Type,Trial,Number,Start,End,Duration

Table Header for User Events:
Event Type,Trial,Number,Start,Description

Fixation L,1,1,1000000,1250000,-77,10.50,20.50
UserEvent,1,1,1100000,# Message: one, "two"
Blink R,2,1,1250000,1400000,150000
"""


def test_samples_of_glasses(read_text):
    recording = read_text(GLASSES)
    assert recording.samples["x"].to_list() == [10, 12, 90, None, None]
    assert recording.samples["pupil"].to_list() == [3.125, 3.25, 3.25, None, None]
    assert recording.samples["state"].to_list()[2:] == ["open", "closed", "not_seen"]
    assert recording.vendor_events.select("kind", "onset", "offset", "x").rows() == [
        ("fixation", 0, 0.04, 11),
        ("saccade", 0.04, 0.06, None),
        ("blink", 0.06, 0.08, None),
    ]
    assert recording.messages.rows() == [(0.01, '"go')]
    assert recording.trials.rows() == [("1", 0, 0.1, "a.avi")]
    assert (recording.screen, recording.metadata["head_mounted"]) == (Screen(1280, 960), True)


def test_decimal_commas_and_a_byte_order_mark(read_text, assert_same):
    saved = re.sub(r"(\d)\.(\d)", r"\1,\2", GLASSES).encode("utf-8-sig")
    assert_same(read_text(saved), read_text(GLASSES))


def test_real_geometry_and_trials(shared_data, read):
    recording = read(shared_data / "formats/smi/smi_data_example_recording1_Samples.txt")
    assert recording.screen == Screen(1024, 768, 30, 20, 80)
    assert recording.trials["trial"].to_list() == list("12345")
    assert recording.trials["stimulus"][0].endswith("cups.bmp")
    assert recording.metadata["clock"]["origin"] == 2152092084


def test_events_ignore_junk_durations_and_keep_a_message_whole(read_text):
    recording = read_text(EVENTS)
    assert recording.vendor_events[:, :6].rows() == [
        ("fixation", "left", 0, 0.25, 10.5, 20.5),
        ("blink", "right", 0.25, 0.4, None, None),
    ]
    assert recording.messages.rows() == [(0.1, 'one, "two"')]
    assert recording.trials["trial"].to_list() == ["1", "2"]


def test_a_cut_or_damaged_event_is_placed_by_its_line(read_text, notes):
    cut = read_text(EVENTS[:-12])
    assert (len(cut.vendor_events), "cut short in line 15" in notes(cut)) == (1, True)
    with pytest.raises(GazelabError, match="line 13: 'ten' in column 'location x'"):
        read_text(EVENTS.replace("10.50", "ten"))


def test_begaze_export_of_two_participants(read_text):
    header = "RecordingTime [ms]\tTrial\tParticipant\tCategory Group\tCategory Left\tIndex Left\t"
    header += "Point of Regard Left X [px]\tPoint of Regard Left Y [px]\tContent\n"
    rows = [
        "0.0\tTrial001\tA\tEye\tFixation\t1\t1.0\t1.0\t-",
        "0.0\tTrial001\tB\tInformation\tSeparator\t-\t-\t-\tcat.png",
        "0.0\tTrial001\tB\tEye\tFixation\t1\t5.0\t1.0\t-",
        "4.0\tTrial001\tB\tEye\tFixation\t2\t6.0\t1.0\t-\n",
    ]
    with pytest.raises(GazelabError, match="2 participants: A, B"):
        read_text(header + "\n".join(rows))
    recording = read_text(header + "\n".join(rows), select="B")
    assert recording.vendor_events.select("eye", "x").rows() == [("left", 5), ("left", 6)]
    assert recording.messages["text"].to_list() == ["Separator cat.png"]


def test_a_byte_of_no_known_encoding_costs_no_events(read_text):
    assert len(read_text(EVENTS.encode().replace(b"one", b"\x81ne")).vendor_events) == 2


@pytest.mark.parametrize("rows", ["", "Table SMP\n", "Fixation L,1,1,,,,,\n"])
def test_a_header_with_no_title_and_no_whole_event(rows, read_text, notes):
    header = EVENTS.splitlines()[4]
    assert "no samples and no events" in notes(read_text(f"[BeGaze]\n{header}\n{rows}"))
