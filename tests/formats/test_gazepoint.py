from polars.testing import assert_frame_equal


def test_fixations_from_samples_are_those_of_the_vendors_list(shared_data, read):
    gaze, listed = (
        read(shared_data / f"formats/gazepoint/User 1_{name}.csv")
        for name in ("all_gaze", "fixations")
    )
    assert_frame_equal(gaze.vendor_events.filter(kind="fixation"), listed.vendor_events)
    assert gaze.samples.select("x", "left_pupil").row(1) == (0.54025, 3.85627)
    assert (gaze.unit, gaze.metadata["clock"]["date"]) == ("fraction", "2022/09/19 13:34:49.156")


def test_the_clock_starts_again_with_each_item_of_media(read_text):
    rows = [
        f"{name},{step / 4},0.5,0.5,1,{name * (step > 0)}\n" for name in "ab" for step in range(3)
    ]
    recording = read_text("MEDIA_NAME,TIME,BPOGX,BPOGY,BPOGV,USER\n" + "".join(rows))
    assert recording.trials.rows() == [("a", 0, 0.75, "a"), ("b", 1.5, 2.25, "b")]
    assert recording.messages.rows() == [(0.25, "a"), (1.75, "b")]
