import av
import cv2
import numpy as np
import polars as pl
import pytest

import gazelab
from gazelab.camera.face.bystanders import HeadFinder, with_heads_blurred
from gazelab.core.errors import InputError
from gazelab.events.measures.analysis import analyse
from gazelab.events.measures.stimuli.presentations import Presentation
from gazelab.media import Frame, Video, write_video
from gazelab.media.sound import RATE
from gazelab.report import write_check_video, write_replay
from gazelab.report.replay.playback import frame_onsets
from gazelab.report.sections.scenes import scene_section
from gazelab.simulate.glasses import poster
from gazelab.wearable import map_gaze
from tests.wearable.surfaces.gallery import film, saved

pytestmark = pytest.mark.slow
SCREEN = gazelab.Screen(320, 240)
TIMES = [0, 0.1, 0.25, 0.3, 0.5, 0.6, 0.8, 0.9]


def clip(path, frame_at, times=TIMES, beep_at=0.5):
    """Uneven frames that start late in the file, with a beep `beep_at` seconds after the first."""
    with av.open(str(path), "w") as container:
        video, audio = (
            container.add_stream("libx264", rate=100),
            container.add_stream("pcm_s16le", rate=8000, layout="mono"),
        )
        video.height, video.width = frame_at(0).shape[:2]
        for time in times:
            frame = av.VideoFrame.from_ndarray(frame_at(time), format="rgb24")
            frame.pts = round((time + 0.2) * 100)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        at = np.arange(9600) / 8000 - 0.2
        wave = (20000 * np.sin(2800 * at) * (at >= beep_at)).astype(np.int16)
        for start in range(0, len(wave), 400):
            sound = av.AudioFrame.from_ndarray(wave[None, start : start + 400], "s16", "mono")
            sound.sample_rate, sound.pts = 8000, start
            container.mux(audio.encode(sound))
    return path


def beep_in(path):
    with av.open(str(path)) as container:
        frames = [*container.decode(audio=0)]
    wave = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return frames[0].time + np.argmax(np.abs(wave) > 0.2) / RATE


def red(image):
    """The places of the first person's marks."""
    image = image.astype(int)
    return np.argwhere(image[..., 0] - image[..., 1:].max(axis=2) > 50)[:, ::-1] + 0.5


def gaze(time, x, y, **more):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(time)))
    samples = pl.DataFrame({"time": time, "x": x + noise[0], "y": y + noise[1]})
    return gazelab.Recording(samples, screen=SCREEN, px_per_degree=10, **more)


def test_a_scene_keeps_its_size_timing_and_sound_and_fixations_stay_on_things(tmp_path):
    wall = cv2.cvtColor(poster(1, (400, 240))[..., 1], cv2.COLOR_GRAY2RGB)
    scene = clip(tmp_path / "scene.mov", lambda t: wall[:, round(60 * t) :][:, :320].copy())
    time = np.arange(0, 1, 0.005)
    on_wall = np.interp(time, [0.38, 0.42], [120, 280])
    recording = gaze(time, on_wall - 60 * time, 100.0)
    write_replay(recording, out := tmp_path / "out.mp4", scene=scene, faces=True)
    frames = [*Video(out)]
    assert [frame.time for frame in frames] == pytest.approx(TIMES)
    assert frames[0].image.shape == (240, 320, 3)
    assert beep_in(out) == pytest.approx(0.5, abs=0.02)
    assert red(frames[1].image).mean(axis=0) == pytest.approx([114, 100], abs=1.5)
    assert red(frames[-1].image)[:, 0].min() == pytest.approx(120 - 54 - 2, abs=4)
    content = out.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    write_replay(recording, out, scene=scene, faces=True, start_s=0.3, end_s=0.85, trail_s=0)
    assert Video(out).times() == pytest.approx([0, 0.2, 0.3, 0.5])
    assert beep_in(out) == pytest.approx(0.2, abs=0.02)


@pytest.fixture
def stimuli(tmp_path):
    saved(np.full((240, 320, 3), 20, np.uint8), tmp_path / "stimuli" / "dark.png")
    clip(
        tmp_path / "stimuli" / "film.mov", lambda t: np.full((240, 320, 3), 150 + 100 * t, np.uint8)
    )
    (tmp_path / "stimuli" / "theirs.xvd").write_bytes(b"no video")
    return tmp_path / "stimuli"


def watching(x, *shown):
    time = np.arange(0, 2.5, 0.01)
    rows = [(str(n), onset, onset + 1, name) for n, (name, onset) in enumerate(shown)]
    trials = pl.DataFrame(rows, ["trial", "onset", "offset", "stimulus"], orient="row")
    return gaze(time, np.where((time > 0.5) & (time < 0.8), np.nan, x), 60.0, trials=trials)


def test_one_person_is_replayed_on_their_own_clock(stimuli, tmp_path):
    recording = watching(100.0, ("dark.png", 0.0), ("film.mov", 1.5))
    write_replay(recording, out := tmp_path / "out.mp4", stimuli=stimuli, trail_s=0)
    frames = {round(frame.time, 2): frame.image for frame in Video(out)}
    greys = [frames[time][150, 250, 1] for time in (0.3, 1.2, 1.5, 2.3)]
    assert greys == pytest.approx([20, 128, 150, 230], abs=4)
    assert red(frames[0.3]).mean(axis=0) == pytest.approx([100, 60], abs=1)
    assert not len(red(frames[0.6]))
    assert beep_in(out) == pytest.approx(2.0, abs=0.02)
    with pytest.raises(InputError, match="No trial's stimulus"):
        write_replay(watching(9.0, ("other.png", 0.0)), out, stimuli=stimuli)


def test_people_are_shown_together_whatever_their_order(stimuli, tmp_path):
    people = {
        "a": watching(100.0, ("dark.png", 0.0), ("film.mov", 1.5)),
        "b": watching(250.0, ("film.mov", 0.0), ("dark.png", 1.2)),
    }
    write_replay(people, out := tmp_path / "out.mp4", stimuli=stimuli, heat=True)
    frames = {round(frame.time, 2): frame.image.astype(int) for frame in Video(out)}
    assert max(frames) == pytest.approx(1.97, abs=0.02)
    for x in (100, 250):  # Heat, on the dark picture
        assert frames[0.4][50:70, x - 10 : x + 10, 0].mean() > 70
    assert frames[0.4][60, 175, 0] == pytest.approx(20, abs=4)


def test_the_report_draws_gaze_on_a_videos_frames(stimuli):
    analysis = analyse(watching(100.0, ("film.mov", 1.0)), stimuli=stimuli)
    picture = scene_section([analysis]).blocks[1]
    assert "film.mov: the looks within 0.2 s of each of these frames" in picture.caption


def test_a_mapping_is_checked_by_its_outline_and_replayed_both_ways(tmp_path):
    picture = cv2.cvtColor(poster(1)[..., 1], cv2.COLOR_GRAY2RGB)
    film(tmp_path, lambda _: picture, (600, 450), seconds=0.3, places=[[0.25, 0.6]])
    mapped = map_gaze(tmp_path, reference=saved(picture, tmp_path / "stimuli" / "p.png"))
    write_check_video(mapped, out := tmp_path / "check.mp4", faces=True)
    (image,) = Video(out).images_at([2])
    x, y = mapped.tracks[0].outline(2)[42].astype(int)
    assert image[y, x, 1] - 30 > image[y, x, 0]
    write_replay(mapped.recording, out := tmp_path / "a.mp4", stimuli=tmp_path / "stimuli")
    assert red(Video(out).images_at([2])[0]).mean(axis=0) == pytest.approx([150, 270], abs=2)
    write_replay(mapped.recording, out, scene=tmp_path / "gaze.mp4", faces=True, trail_s=0)
    expected = mapped.footage.gaze_at(2 / 15)[0]
    assert red(Video(out).images_at([2])[0]).mean(axis=0) == pytest.approx(expected, abs=2)


def test_a_head_is_blurred_before_and_after_it_is_found_and_is_followed():
    noise = (
        np.random.default_rng(0).integers(0, 256, (60, 150, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    frames = [Frame(n, n / 10, noise[:, 6 * n :][:, :320].copy()) for n in range(20)]
    searches = iter([[], [[200 - 18, 100, 50]]])
    finder = lambda _: np.reshape(next(searches, []), (-1, 3)).astype(float)  # noqa: E731
    blurred = [*with_heads_blurred(frames, finder)]
    detail = [one.image[85:115, 185 - 6 * n : 215 - 6 * n].std() for n, one in enumerate(blurred)]
    assert max(detail[:13]) < 30 < min(detail[15:])


def test_a_real_bystander_who_is_bent_and_half_hidden_is_found(shared_data, tmp_path):
    (image,) = Video(next((shared_data / "wearable/tobii_g3").glob("33d*.mp4"))).images_at([0])
    face = np.array([810, 670])  # Model-labelled
    heads = HeadFinder()(image)
    assert (np.abs(heads[:, :2] - face).max(axis=1) + 50 < heads[:, 2] / 2).any()
    with write_video(tmp_path / "one.mp4") as add:
        add(image[::2, ::2].copy(), 0)
    (tmp_path / "one.csv").write_text("time,x,y\n0,5,5\n0.01,5,6\n")
    assert write_replay(tmp_path / "one.csv", tmp_path / "out.mp4", trail_s=0)
    before, after = (
        cv2.Laplacian(Video(tmp_path / name).images_at([0])[0][315:355, 385:425], cv2.CV_32F).std()
        for name in ("one.mp4", "out.mp4")
    )
    assert after < before / 4


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({1.3: "!V VFRAME 2 0 0 film.mov", 1.5: "!V VFRAME 4 0 0 film.mov"}, [1.2, 1.3, 1.5]),
        ({1.1: "VIDEO_TIME 0.100", 1.4: "VIDEO_TIME 0.100"}, [1.0, 1.4, 1.6]),
    ],
)
def test_a_video_that_started_late_or_stalled_is_followed(said, expected):
    messages = pl.DataFrame({"time": [*said], "text": [*said.values()]})
    recording = gaze(np.arange(0, 3, 0.1), 1.0, 1.0, messages=messages)
    shown = Presentation("1", "film.mov", 1.0, 2.0, None)
    onsets = frame_onsets(recording, shown, np.array([0, 0.101, 0.2, 0.3]))
    assert onsets[[0, 1, 3]] == pytest.approx(expected, abs=0.01)
