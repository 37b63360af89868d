import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazelab
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.media import Video
from gazelab.wearable import open_footage, write_footage
from gazelab.wearable.stamped_video import position_at
from tests.wearable.headset import numbered_video, table


def gaze_table(path, times):
    """x tells the sample's own stamp."""
    times = np.asarray(times, float)
    table(times, np.column_stack([10 + times % 100 * 10, np.full(len(times), 20)])).write_csv(path)
    return path


def pupil_export(folder, stamps, count=20):
    numbered_video(folder / "world.mp4", count)
    np.save(folder / "world_timestamps.npy", stamps)
    time = np.arange(500.5, 501.9, 0.01)
    columns = {"gaze_timestamp": time, "norm_pos_x": (time - 500) / 4, "norm_pos_y": 0.75}
    pl.DataFrame({**columns, "confidence": 1.0}).write_csv(folder / "gaze_positions.csv")
    return folder


@pytest.fixture
def video(tmp_path):
    return numbered_video(tmp_path / "walk.mp4", 20)


def test_a_table_counts_from_the_first_frame_and_finds_the_video_of_its_name(video):
    footage = open_footage(gaze_table(video.with_suffix(".csv"), np.arange(0.5, 2, 0.02)))
    assert footage.size == (64, 36)
    assert footage.scale_assumed
    assert footage.gaze_at([0.2, 1.0])[:, 0] == pytest.approx([np.nan, 20], nan_ok=True)
    assert [frame.time for frame in footage.scene] == list(footage.scene.times)
    assert list(footage.scene.times) == [frame.time for frame in Video(video)]


def test_gaze_that_outlasts_the_video_is_cut(video, tmp_path):
    with pytest.warns(GazelabWarning, match="1.00 s of gaze without video"):
        footage = open_footage(gaze_table(tmp_path / "g.csv", np.arange(150) / 50), video)
    assert footage.recording.samples["time"].max() == pytest.approx(1.98)


def test_gaze_on_another_clock_needs_the_videos_start(video, tmp_path):
    gaze = gaze_table(tmp_path / "g.csv", 700.3 + np.arange(80) / 50)
    with pytest.raises(InputError, match=r"never meet.*`scene_start`"):
        open_footage(gaze, video)
    footage = open_footage(gaze, video, scene_start=700, fov_deg=32)
    assert footage.gaze_at(1.0)[0, 0] == pytest.approx(20)
    assert footage.px_per_degree == 2


@pytest.mark.filterwarnings("ignore:.*clock starts again")
def test_gaze_stamps_that_jump_back_are_refused(video, tmp_path):
    gaze = gaze_table(tmp_path / "g.csv", np.tile(np.arange(60) / 50, 2))
    with pytest.raises(InputError, match=r"jump back from 1\.18 to 0"):
        open_footage(gaze, video)


def test_gaze_of_a_larger_frame_is_refused_or_scaled(video, tmp_path):
    table(np.arange(50) / 50, np.full((50, 2), [960.0, 270.0])).write_csv(tmp_path / "g.csv")
    with pytest.raises(InputError, match="outside the video's 64 x 36"):
        open_footage(tmp_path / "g.csv", video)
    footage = open_footage(tmp_path / "g.csv", video, screen_px=(1920, 1080))
    assert footage.gaze_at(0.5)[0] == pytest.approx([32, 9])


def test_the_devices_stamps_outrank_the_containers(tmp_path):
    stamps = 500 + np.arange(20) / 10 + (np.arange(20) >= 10) * 0.04
    footage = open_footage(pupil_export(tmp_path, stamps))
    frame = list(footage.scene)[12]
    assert (frame.time, frame.image.mean()) == (pytest.approx(1.24), pytest.approx(96, abs=3))
    assert footage.gaze_at(frame.time)[0] == pytest.approx([1.24 / 4 * 64, 9], abs=0.1)


@pytest.mark.parametrize("stray", [0.0, 9000.0, np.nan])
def test_a_stray_video_stamp_is_put_in_its_place(tmp_path, stray):
    stamps = 500 + np.arange(20) / 10
    stamps[7] = stray
    with pytest.warns(GazelabWarning, match="out of order, the first at frame 7"):
        footage = open_footage(pupil_export(tmp_path, stamps))
    assert footage.scene.times == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (500 + np.arange(20) / 10 - (np.arange(20) >= 12), r"jump back by 0\.900 s at frame 12"),
        (500 + np.arange(60) / 10, "20 frames, and world_timestamps.npy has 60 stamps"),
    ],
)
def test_stamps_that_do_not_fit_the_video_are_refused(tmp_path, stamps, message):
    with pytest.raises(InputError, match=message):
        open_footage(pupil_export(tmp_path, stamps))


def test_pupil_core_without_its_video_stamps_is_refused(tmp_path):
    (pupil_export(tmp_path, [0]) / "world_timestamps.npy").unlink()
    with pytest.raises(InputError, match="without its stamps"):
        open_footage(tmp_path)


def neon(folder, scene_starts, gaze_start=0.0):
    """Parts of a second each, and gaze whose x is ten times the second."""
    origin = 1_728_546_108_163_313_161
    for number, start in enumerate(scene_starts, 1):
        name = folder / f"Neon Scene Camera v1 ps{number}"
        numbered_video(f"{name}.mp4", 10, first=round(start * 10))
        (origin + round(start * 1e9) + np.arange(10) * 10**8).tofile(f"{name}.time")
    seconds = gaze_start + np.arange(300) / 100
    (origin + (seconds * 1e9).round().astype(np.int64)).tofile(folder / "gaze ps1.time")
    np.column_stack([10 * seconds, seconds]).astype("<f4").tofile(folder / "gaze ps1.raw")
    return folder


def test_parts_are_matched_by_their_stamps_and_not_their_numbers(tmp_path):
    with pytest.warns(GazelabWarning, match="0.00 to 1.00 s, 2.00 to 3.00 s"):
        footage = open_footage(neon(tmp_path, [2.0, 0.0]))
    frames = list(footage.scene)
    assert [frame.index for frame in frames] == list(range(20))
    assert [frame.image.mean() / 80 for frame in frames] == pytest.approx(
        footage.scene.times, abs=0.05
    )
    assert footage.gaze_at([0.5, 1.5, 2.5])[:, 0] == pytest.approx(
        [5, np.nan, 25], abs=0.1, nan_ok=True
    )
    write_footage(footage, tmp_path / "out" / "gaze.csv")
    again = open_footage(tmp_path / "out" / "gaze.csv")
    assert again.scene.times == pytest.approx(footage.scene.times, abs=1e-9)
    assert again.recording.samples.equals(footage.recording.samples)


@pytest.mark.parametrize(
    ("starts", "gaze_start", "message"),
    [([0.0, 0.5], 0, "not parts of one recording"), ([0.0], 18, "never meet")],
)
def test_parts_that_do_not_line_up_are_refused(tmp_path, starts, gaze_start, message):
    with pytest.raises(InputError, match=message):
        open_footage(neon(tmp_path, starts, gaze_start))


def test_pupil_cloud_names_its_video_after_the_section(tmp_path):
    numbered_video(tmp_path / "1a2b3c4d_0.0-2.0.mp4", 20)
    stamps = 1_700_000_000_000_000_001 + np.arange(20) * 10**8
    pl.DataFrame({"section id": "s", "timestamp [ns]": stamps}).write_csv(
        tmp_path / "world_timestamps.csv"
    )
    gaze = {"timestamp [ns]": stamps[5:], "gaze x [px]": np.arange(5.0, 20), "gaze y [px]": 9.0}
    pl.DataFrame(gaze).write_csv(tmp_path / "gaze.csv")
    assert open_footage(tmp_path).gaze_at(1.2)[0, 0] == 12


def test_glasses_2_say_when_their_video_starts(tmp_path):
    numbered_video(tmp_path / "fullstream.mp4", 20)
    lines = ['{"ts":5400000,"s":0,"vts":400000}']
    lines += [
        f'{{"ts":{5_500_000 + n * 20_000},"s":0,"gidx":{n},"gp":[{n / 64},0.5]}}' for n in range(60)
    ]
    (tmp_path / "livedata.json").write_text("\n".join(lines))
    assert open_footage(tmp_path).gaze_at(1.0)[0] == pytest.approx([25, 18], abs=0.6)


def test_dogsview_counts_frames_from_the_bottom_left(tmp_path):
    numbered_video(tmp_path / "world video.mp4", 20)
    rows = ["world_index;norm_pos_x;norm_pos_y", "0;0,25;0,75", "0;0,5;0,75", "1;;", "3;0,5;0,25"]
    (tmp_path / "gaze_positions.csv").write_text("\n".join(rows) + "\n")
    (tmp_path / "auto_annotation.csv").write_text(
        "attentive session start frame,attentive session end frame,dog behavior,human action\n"
        "2,19,staring,point to\n"
    )
    recording = open_footage(tmp_path).recording
    assert recording.samples["time"].to_list() == pytest.approx([0, 0.05, 0.1, 0.3])
    assert recording.samples.select("x", "y").rows() == [(16, 9), (32, 9), (None, None), (32, 27)]
    assert recording.trials.select("onset", "offset").row(0) == pytest.approx((0.2, 2.0))
    assert recording.trials.select("behaviour", "action").row(0) == ("staring", "point to")
    (tmp_path / "world video.mp4").unlink()
    with pytest.raises(InputError, match="`rate_hz`"):
        gazelab.read(tmp_path)
    (tmp_path / "gaze_positions.csv").write_text("\n".join([*rows, "2;0,5;0,5"]) + "\n")
    with pytest.raises(InputError, match="line 6: world_index goes back from 3 to 2"):
        gazelab.read(tmp_path, rate_hz=10)


@given(st.lists(st.floats(0, 9.9), max_size=8), st.floats(0.06, 1))
def test_a_position_is_the_median_within_reach(times, reach):
    stamps, points = np.arange(100) / 10, np.random.default_rng(0).random((100, 2))
    found = position_at(table(stamps, points), times, reach)
    for time, position in zip(times, found, strict=True):
        near = (stamps >= time - reach) & (stamps <= time + reach)
        assert position == pytest.approx(np.median(points[near], axis=0))


@pytest.mark.slow
def test_real_pupil_core_frames_have_the_gaze_that_pupil_player_gives_them(shared_data):
    folder = shared_data / "wearable" / "pupil_core"
    footage, exported = open_footage(folder), pl.read_csv(folder / "exports/000/gaze_positions.csv")
    by_frame = exported.filter(pl.col("confidence") > 0.6)[:, :5].group_by("world_index").median()
    ours = footage.gaze_at(footage.scene.times[by_frame["world_index"]])
    assert np.nanmedian(np.abs(ours[:, 0] - by_frame["norm_pos_x"].to_numpy() * 1280)) < 0.5
    assert np.nanmedian(np.abs(ours[:, 1] - (1 - by_frame["norm_pos_y"].to_numpy()) * 720)) < 0.5


@pytest.mark.slow
def test_real_neon_keeps_the_part_that_has_a_scene(shared_data):
    with pytest.warns(GazelabWarning, match="gaze without video"):
        footage = open_footage(shared_data / "wearable" / "neon")
    assert (footage.size, footage.scene.count) == ((1600, 1200), 144)
    assert footage.recording.samples["time"][-1] == pytest.approx(4.78, abs=0.01)
    assert footage.recording.samples["time"][0] == pytest.approx(1.06, abs=0.005)


@pytest.mark.slow
def test_real_glasses_3_as_the_card_stores_them(shared_data, tmp_path):
    gaze = next((shared_data / "wearable" / "tobii_g3").glob("bdd04afa*.tsv"))
    shutil.copy(gaze, tmp_path / "gazedata")
    shutil.copy(gaze.with_suffix(".mp4"), tmp_path / "scenevideo.mp4")
    with pytest.warns(GazelabWarning, match=r"1\.18 s of gaze without video"):
        footage = open_footage(tmp_path)
    assert footage.px_per_degree == pytest.approx(16.5, abs=0.1)
