import shutil

import msgpack
import numpy as np
import polars as pl
import pytest

from gazelab import Screen


def test_core_counts_from_the_top_and_keeps_doubtful_gaze_aside(shared_data, read):
    recording = read(shared_data / "formats/pupil_core/export")
    samples = recording.samples
    assert samples.select("x", "y").row(0) == (0.501013401785833, 1 - 0.48943624382641693)
    assert (samples["raw_x"].null_count(), recording.unit) == (0, "fraction")
    lengths = recording.vendor_events.group_by("kind").agg(
        (pl.col("offset") - pl.col("onset")).first()
    )
    assert dict(lengths.rows()) == pytest.approx({"fixation": 0.2027645, "blink": 0.375489})


def test_core_recording_agrees_with_its_export(shared_data, read):
    folder = shared_data / "wearable/pupil_core"
    native, export = read(folder), read(folder / "exports/000")
    shift = export.metadata["clock"]["origin"] - native.metadata["clock"]["origin"]
    rows = np.searchsorted(native.samples["time"], export.samples["time"] + shift - 1e-6)
    assert native.samples["y"][rows].to_numpy() == pytest.approx(export.samples["y"].to_numpy())
    assert native.screen == export.screen == Screen(1280, 720)
    assert native.samples["right_pupil"][0] == pytest.approx(2.25487)


def test_core_events_beside_gaze_that_is_cut_short(tmp_path, read, notes):
    def packed(topic, *records):
        return b"".join(msgpack.packb((topic, msgpack.packb(record))) for record in records)

    gaze = [
        {"timestamp": 10 + step / 10, "norm_pos": [0.5, 0.25], "confidence": 1} for step in range(5)
    ]
    grown = [
        {"id": 1, "timestamp": 10.0, "duration": ms, "norm_pos": [0.5, 0.25]} for ms in (50, 125)
    ]
    blink = [{"type": "onset", "timestamp": 10.15}, {"type": "offset", "timestamp": 10.25}]
    (tmp_path / "gaze.pldata").write_bytes(packed("gaze.3d.01.", *gaze)[:-5])
    (tmp_path / "fixations.pldata").write_bytes(packed("fixations", *grown))
    (tmp_path / "blinks.pldata").write_bytes(packed("blinks", *blink))
    (tmp_path / "annotation.pldata").write_bytes(
        packed("annotation", {"timestamp": 10.5, "label": "cue"})
    )
    recording = read(tmp_path)
    assert recording.samples["state"].to_list() == ["open", "open", "closed", "open"]
    assert recording.vendor_events.select("offset", "y").rows() == [(0.125, 0.75), (0.25, None)]
    assert recording.messages.rows() == [(0.5, "cue")]
    assert "cut short in record 5" in notes(recording)


def test_cloud_keeps_every_nanosecond(shared_data, read):
    folder = shared_data / "formats/pupil_invisible"
    recording = read(folder)
    stamps = (recording.samples["time"] * 1e9).round().cast(pl.Int64) + recording.metadata["clock"][
        "origin"
    ]
    assert stamps.to_list() == pl.read_csv(folder / "gaze.csv")["timestamp [ns]"].to_list()


def test_the_scale_from_angles_agrees_with_the_cameras(shared_data, tmp_path, read):
    folder = shared_data / "formats/pupil_invisible"
    alone = read(shutil.copy(folder / "gaze.csv", tmp_path))
    assert alone.px_per_degree == pytest.approx(read(folder).px_per_degree, rel=0.03)


def test_neon_cloud_export(tmp_path, read):
    files = {
        "gaze": "recording id,timestamp [ns],gaze x [px],gaze y [px],worn\n"
        "a,0,1,2,1\na,5000000,3,4,0\n",
        "3d_eye_states": "recording id,timestamp [ns],pupil diameter left [mm],"
        "eyelid aperture left [mm]\n"
        "a,0,3.5,9.5\na,5000000,3.6,0.5\n",
        "saccades": "recording id,saccade id,start timestamp [ns],end timestamp [ns],"
        "amplitude [deg]\n"
        "a,1,0,5000000,2.5\nanother,1,0,1,1\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    recording = read(tmp_path)
    assert recording.samples.select("x", "pupil", "openness").rows() == [
        (1, 3.5, 9.5),
        (None, 3.6, 0.5),
    ]
    assert recording.vendor_events.select("kind", "offset", "amplitude").rows() == [
        ("saccade", 0.005, 2.5)
    ]


def test_neon_fixations_lie_on_its_gaze(shared_data, read):
    recording = read(shared_data / "formats/pupil_neon/demo_recording")
    samples = recording.samples
    for fixation in recording.vendor_events.filter(kind="fixation").to_dicts():
        inside = samples.filter(pl.col("time").is_between(fixation["onset"], fixation["offset"]))
        assert inside["x", "y"].mean().row(0) == pytest.approx(
            (fixation["x"], fixation["y"]), abs=5
        )
    assert "right_x" not in samples  # This file's stream of the right eye is not in pixels.
    lids = dict(samples.group_by("state").agg(pl.col("openness").mean()).rows())
    assert lids["closed"] < lids["open"]
    assert recording.metadata["clock"]["origin"] == 1760676790465965534


def test_neon_parts_without_layout_files(shared_data, read):
    samples = read(shared_data / "wearable/neon").samples
    assert samples["block"].value_counts(sort=True)["count"].to_list() == [847, 639]
    assert samples["left_pupil"].is_between(1, 9).all()
    assert samples["right_pupil"].is_between(1, 9).all()


def test_invisible_arrays_cut_short(tmp_path, read, notes):
    (tmp_path / "gaze ps1.raw").write_bytes(np.arange(6, dtype="<f4").tobytes()[:-2])
    (tmp_path / "gaze ps1.time").write_bytes((np.arange(3, dtype="<i8") * 10**7).tobytes())
    (tmp_path / "info.json").write_text('{"glasses_serial_number": "a"}')
    recording = read(tmp_path)
    assert recording.samples["time", "x", "y"].rows() == [(0, 0, 1), (0.01, 2, 3)]
    assert (recording.screen, "cut short in record 3" in notes(recording)) == (
        Screen(1088, 1080),
        True,
    )


def test_core_gaze_on_a_surface_counts_from_the_top(read_text):
    recording = read_text(
        "world_timestamp,gaze_timestamp,x_norm,y_norm,x_scaled,y_scaled,on_surf,confidence\n"
        "9.0,9.0,0.5,0.75,50,75,True,0.9\n9.0,9.005,0.5,0.75,50,75,True,0.1\n"
    )
    assert recording.samples["y"].to_list() == [0.25, None]
    assert "head_mounted" not in recording.metadata
