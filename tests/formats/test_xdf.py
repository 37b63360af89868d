"""On files built here by the format's specification."""

import struct

import pytest

from gazelab import GazelabError


def chunk(tag, content):
    return struct.pack("<BIH", 4, len(content) + 2, tag) + content


def stream(number, name, rows, channels=(), kind="Gaze", offset=0.0):
    is_text = isinstance(rows[0][1], str)
    described = "".join(
        "<channel>"
        + "".join(f"<{tag}>{text}</{tag}>" for tag, text in channel.items())
        + "</channel>"
        for channel in channels
    )
    header = (
        f"<info><name>{name}</name><type>{kind}</type>"
        f"<channel_count>{len(rows[0]) - 1}</channel_count>"
        f"<nominal_srate>0</nominal_srate>"
        f"<channel_format>{'string' if is_text else 'float32'}</channel_format>"
        f"<desc><channels>{described}</channels></desc></info>"
    )
    own = struct.pack("<I", number)
    chunks = [chunk(2, own + header.encode())]
    chunks += [chunk(4, own + struct.pack("<dd", time, offset)) for time in (0, 100)]
    for time, *values in rows:
        text = bytes([1, len(values[0])]) + values[0].encode() if is_text else None
        packed = text or struct.pack(f"<{len(values)}f", *values)
        chunks.append(chunk(3, own + struct.pack("<BBBd", 1, 1, 8, time) + packed))
    return b"".join(chunks)


def xdf(*streams):
    return b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + b"".join(streams)


ROWS = [(10.0, 0.5, 0.25), (10.125, float("nan"), float("nan")), (10.5, 0.75, 0.25)]
DESCRIBED = [
    {"label": axis, "eye": "left", "type": f"Screen{axis}", "unit": "normalized"} for axis in "XY"
]


def test_gaze_and_markers_share_a_clock(read_text):
    markers = stream(2, "cues", [(5.25, "go")], kind="Markers", offset=5.0)
    brain = stream(3, "eeg", ROWS, [{"label": "Cz"}, {"label": "Pz"}], kind="EEG")
    recording = read_text(xdf(brain, markers, stream(1, "tracker", ROWS, DESCRIBED)))
    assert recording.samples["time"].to_list() == pytest.approx([0, 0.125, 0.5])
    assert recording.samples["left_x"].to_list() == [0.5, None, 0.75]
    assert recording.messages.rows() == [(pytest.approx(0.25), "go")]
    assert (recording.unit, recording.metadata["format"]) == ("fraction", "xdf")


def test_pupil_captures_relay_is_turned_upright(read_text):
    labels = [
        {"label": f"norm_pos_{axis}", "type": f"Screen{axis}", "eye": "both"} for axis in "xy"
    ]
    assert read_text(xdf(stream(1, "pupil", ROWS, labels))).samples["y"][0] == 0.75


def test_unnamed_channels_need_a_map(read_text):
    content = xdf(stream(1, "tracker", ROWS))
    with pytest.raises(GazelabError, match=r"tracker \(channel_1, channel_2\).*`columns"):
        read_text(content)
    assert read_text(content, columns={"x": "channel_2", "y": "channel_1"}).samples["x"][0] == 0.25


def test_two_trackers_need_a_choice(read_text):
    content = xdf(stream(1, "mother", ROWS, DESCRIBED), stream(2, "child", ROWS[:2], DESCRIBED))
    with pytest.raises(GazelabError, match="mother, child"):
        read_text(content)
    assert len(read_text(content, select="child").samples) == 2


def test_a_cut_file_gives_its_whole_chunks(read_text, notes):
    recording = read_text(xdf(stream(1, "tracker", ROWS, DESCRIBED))[:-3])
    assert (len(recording.samples), "cut short" in notes(recording)) == (2, True)
