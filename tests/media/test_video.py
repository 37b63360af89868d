from fractions import Fraction

import av
import numpy as np
import pytest

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.media import Video, open_frames, read_ahead, write_video


def marked(seed=0):
    """Noise, with a white top left corner."""
    image = np.random.default_rng(seed).integers(0, 100, (48, 64, 3), dtype=np.uint8)
    image[:12, :12] = 255
    return image


def encode(path, milliseconds, rotation=0, options=None, flip=False):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48)
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation or flip:
            stream.set_display_rotation(rotation, hflip=flip)
        for stamp in milliseconds:
            frame = av.VideoFrame.from_ndarray(marked(stamp), format="rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_times_are_the_containers_and_its_origin_is_kept(tmp_path):
    video = Video(encode(tmp_path / "a.mkv", [5000, 5033, 5100, 5117, 5900]))
    assert [frame.time for frame in read_ahead(video)] == [0, 0.033, 0.1, 0.117, 0.9]
    assert Fraction(video.metadata["clock_origin_s"]) == 5


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_rotation_and_flip_are_applied(tmp_path, turns, flip):
    (frame,) = Video(encode(tmp_path / "a.mp4", [0], rotation=90 * turns, flip=flip))
    shown = np.rot90(marked(), turns)[:, :: -1 if flip else 1]
    assert np.array_equal(frame.image[..., 1] > 200, shown[..., 1] > 200)


def test_reordered_frames_in_an_avi_keep_their_pace(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48)
        for _ in range(12):  # A still scene is mostly B-frames.
            container.mux(stream.encode(av.VideoFrame.from_ndarray(marked(), format="rgb24")))
        container.mux(stream.encode())
    assert [frame.time for frame in Video(tmp_path / "a.avi")] == pytest.approx(np.arange(12) / 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cut_video_gives_its_whole_frames_and_says_where_it_ends(tmp_path, name):
    path = encode(tmp_path / name, range(0, 8000, 40), options={"movflags": "faststart"})
    assert len(list(Video(path))) == 200
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(GazelabWarning, match=r"cut short: \d+ frames could be read, up to [34]\."):
        assert 70 < len(list(Video(path))) < 110


def test_a_video_without_its_index_is_refused(tmp_path):
    path = encode(tmp_path / "a.mp4", range(0, 800, 40))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="cut short"):
        Video(path)


def test_a_rate_is_needed_without_stamps_and_refused_with_them(tmp_path):
    bare = encode(tmp_path / "a.h264", [0, 40, 80])
    with pytest.raises(InputError, match="`fps`"):
        open_frames(bare)
    assert [frame.time for frame in open_frames(bare, fps=10)] == [0, 0.1, 0.2]
    with pytest.raises(InputError, match="its own time stamps"):
        open_frames(encode(tmp_path / "a.mp4", [0]), fps=10)


def test_written_videos_keep_uneven_times_and_take_odd_sizes(tmp_path):
    times = [0, 0.05, 0.06, 0.5]
    with write_video(tmp_path / "a.mp4") as add:
        for time in times:
            add(marked()[:47, :63], time)
    assert [frame.time for frame in Video(tmp_path / "a.mp4")] == pytest.approx(times)


def test_a_tag_in_another_encoding_does_no_harm(tmp_path):
    with av.open(path := tmp_path / "a.avi", "w") as container:
        container.metadata["title"] = "M??ller"
        stream = container.add_stream("mpeg4", rate=25, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame(64, 48, "yuv420p")) + stream.encode())
    assert b"M??ller" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"M??ller", b"M\xfc\xfcller"))
    assert len(list(Video(path))) == 1


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", "keyint=12"),
        ("a.mkv", "keyint=12:open-gop=1:bframes=3:b-adapt=0"),
        ("a.mp4", "keyint=12:intra-refresh=1"),
        ("a.ts", "keyint=1000"),
        ("a.avi", "keyint=12"),
    ],
)
def test_frames_picked_out_are_those_of_a_whole_pass(tmp_path, name, settings):
    scene = np.random.default_rng(0).integers(0, 255, (48, 200, 3), dtype=np.uint8)
    with av.open(tmp_path / name, "w") as container:
        options = {"x264-params": f"{settings}:scenecut=0"}
        stream = container.add_stream("libx264", 25, options, width=128, height=48)
        for left in range(70):
            frame = av.VideoFrame.from_ndarray(scene[:, left : left + 128].copy(), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    video = Video(tmp_path / name)
    whole = list(video)
    for wanted in ([0], [69], [11, 12, 13], [23, 36, 47, 50], [3, 58, 99], []):
        picked = list(video.frames_at(wanted))
        assert [frame.index for frame in picked] == [index for index in wanted if index < 70]
        for frame in picked:
            assert frame.time == whole[frame.index].time
            assert np.array_equal(frame.image, whole[frame.index].image)
