import pytest


@pytest.mark.parametrize(
    "text",
    [
        "onset,offset,x,y\n1,1.25,5,6\n1.3,1.5,7,8\n",
        "start,duration,x,y\n1,250,5,6\n1.3,200,7,8\n",
        "fixation_start,fixation_duration,fixation_x,fixation_y\n1000,250,5,6\n1300,200,7,8\n",
    ],
)
def test_a_list_of_fixations(text, read_text):
    events = read_text(text).vendor_events
    assert events["kind", "onset", "offset", "x"].rows() == [
        ("fixation", 1, 1.25, 5),
        ("fixation", 1.3, 1.5, 7),
    ]


def test_eye_and_unit_are_read(read_text):
    recording = read_text("kind,eye,onset,offset,x_deg,y_deg\nfixation,L,0,0.2,-3,4\n")
    assert (recording.eyes, recording.unit) == (["left"], "deg")
    assert recording.vendor_events["x"][0] == -3


@pytest.mark.parametrize(("start", "second"), [(100, 1.4), (5000, 5)])
def test_trials_with_their_own_clocks_keep_their_latencies(start, second, read_text):
    recording = read_text(
        "TRIAL_INDEX,CURRENT_FIX_START,CURRENT_FIX_END,CURRENT_FIX_X,CURRENT_FIX_Y,image\n"
        f"1,100,300,5,6,cat\n2,{start},{start + 200},7,8,dog\n"
    )
    assert recording.vendor_events["onset"].to_list() == [0.1, second]
    assert recording.trials["stimulus"].to_list() == ["cat", "dog"]
    assert recording.trials["onset"][1] == (1.3 if start == 100 else 5)
