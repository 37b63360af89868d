"""Reading and writing video files: upright frames with their own time stamps."""

import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.outputs import Destination, claim, write_result
from gazelab.core.outputs.kinds import VIDEO
from gazelab.media.frames import MAX_FRAME_PIXELS, Frame, FrameSource
from gazelab.media.sound import RATE, Sound, sound_track

_MISSING_END_S = 0.5  # Headers round the duration; a longer shortfall means a cut file.
# Cameras write tags that are not UTF-8. PyAV 19, which needs Python 3.12, has no such argument.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


_Picture = Callable[[], Image]


class _Packet(NamedTuple):
    stamp: int | None
    is_key: bool
    is_shown: bool


class Video(FrameSource):
    """A video file's frames, with the container's time stamps.

    Args:
        path: The file.
        fps: Only for bare streams, such as `.h264`, that carry no stamps.
    """

    def __init__(self, path: str | Path, fps: float | None = None) -> None:
        self.path = Path(path)
        self.name, self.videos = str(path), [self.path]
        self.metadata = {"kind": "video", "name": self.path.name, "fps": fps}
        self._fps = fps
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
                raise InputError(
                    f"{path} has frames over the limit of {MAX_FRAME_PIXELS // 10**6} megapixels. "
                    "Scale it down."
                )
            has_stamps = Flags.no_timestamps not in Flags(container.format.flags)
            if has_stamps and fps is not None:
                raise InputError(f"{path} has its own time stamps. Leave `fps` out.")
            if not has_stamps and fps is None:
                raise InputError(f"{path} has no time stamps. Give its frame rate with `fps`.")
            self.count = stream.frames or None
            self._is_avi, self._tick = (
                container.format.name == "avi",
                stream.time_base or Fraction(0),
            )

    def __iter__(self) -> Generator[Frame]:
        with closing(self._decoded()) as frames:
            for index, (time, picture) in enumerate(frames):
                yield Frame(index, time, picture())

    def frames_at(self, indices: Sequence[int]) -> Generator[Frame]:
        """Frames are numbered as in `times`, and decoded from the key frame before each."""
        packets, wanted = self._read_packets(), deque(indices)
        times = self._times_of(packets)
        borders = (times[1:] + times[:-1]) / 2
        # What a stream calls a key frame may need those before it after all: then all are decoded.
        for needed in (self._needed_for([0, *indices], packets), None) if wanted else ():
            with closing(self._decoded(needed)) as frames:
                for time, picture in frames:
                    index = int(np.searchsorted(borders, time))
                    if needed and wanted[0] < index:
                        break
                    while wanted[0] <= index:
                        if wanted.popleft() == index:
                            yield Frame(index, time, picture())
                        if not wanted:
                            return

    def times(self) -> Floats:
        """The `time` of each frame, from the packets alone: nothing is decoded."""
        return self._times_of(self._read_packets())

    def images_at(self, indices: Sequence[int]) -> list[Image]:
        """The frames of these rising numbers. The nearest stands in for one that is missing."""
        last = len(self.times()) - 1
        some = sorted({0, *(min(index, last) for index in indices)})
        found = {frame.index: np.asarray(frame.image) for frame in self.frames_at(some)}
        return [found[min(found, key=lambda other: abs(other - index))] for index in indices]

    def size(self) -> tuple[int, int]:
        """The width and height of the frames as they come out, upright."""
        with closing(iter(self)) as frames:
            image = next(frames).image
        assert image is not None
        return image.shape[1], image.shape[0]

    def _decoded(self, needed: set[int] | None = None) -> Generator[tuple[float, _Picture]]:
        """Each frame's time, and what gives its picture, which takes a third of the work."""
        count, origin, upright, time = 0, Fraction(0), None, 0.0
        with self._open() as container:
            decoder = _Decoder(container, needed)
            for count, (frame, stamp) in enumerate(decoder, 1):
                if self._fps is not None:
                    stamp = (count - 1) / Fraction(self._fps)
                elif stamp is None:
                    raise InputError(f"{self.path}: a frame has no time stamp. Re-encode it.")
                if upright is None:
                    origin, upright = stamp, Upright(frame, container.streams.video[0])
                    self.metadata["clock_origin_s"] = str(origin)
                time = float(stamp - origin)
                yield time, partial(upright, frame)
            fault = "cut short" if decoder.cut_short() else "damaged" if decoder.damaged else None
        if needed:
            return
        if not count:
            raise InputError(f"{self.path} holds no frame that can be decoded. Copy it again.")
        if fault:
            self.metadata["damaged"] = True
            warnings.warn(
                f"{self.path} is {fault}: {count} frames could be read, up to {time:.2f} s. "
                "Copy it again from its source to get the rest.",
                GazelabWarning,
                stacklevel=3,
            )

    def _times_of(self, packets: list[_Packet]) -> Floats:
        stamps = [packet.stamp for packet in packets if packet.is_shown]
        if self._fps is not None:
            return np.arange(len(stamps)) / self._fps
        ticks = np.sort([stamp for stamp in stamps if stamp is not None])
        if not len(ticks):
            raise InputError(f"{self.path} holds no frame with a time stamp. Copy it again.")
        return np.asarray((ticks - ticks[0]) * self._tick.numerator / self._tick.denominator)

    def _read_packets(self) -> list[_Packet]:
        with self._open() as container:
            return [
                _Packet(
                    each.dts if self._is_avi else each.pts, each.is_keyframe, not each.is_discard
                )
                for each in container.demux(container.streams.video[0])
                if each.size
            ]

    def _needed_for(self, indices: Sequence[int], packets: list[_Packet]) -> set[int] | None:
        """The places in the file of those that these frames need; None if all may be needed."""
        stamps = [packet.stamp for packet in packets if packet.stamp is not None]
        if self._is_avi or self._fps is not None or len(stamps) < len(packets):
            return None
        shown = sorted(
            (p for p, each in enumerate(packets) if each.is_shown), key=stamps.__getitem__
        )
        needed: set[int] = set()
        for last in (shown[index] for index in indices if index < len(shown)):
            place = last
            # A frame that shows before its key frame also draws on the frames before that.
            while place and not (packets[place].is_key and stamps[place] <= stamps[last]):
                place -= 1
            needed.update(range(place, last + 1))
        return needed

    def _open(self) -> InputContainer:
        try:
            # A playlist posing as a video must not make FFmpeg reach for the network.
            container: InputContainer = av.open(
                str(self.path.resolve()),
                options={"protocol_whitelist": "file"},
                **_LENIENT_TAGS,
            )
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path} cannot be opened as a video: {error.strerror}. If it was cut short "
                "while recording or copying, its index is lost: copy it again from its source."
            ) from error
        if not container.streams.video or container.streams.video[0].codec_context is None:
            container.close()
            raise InputError(f"{self.path} holds no video. Give a video or a folder of images.")
        return container


class _Decoder:
    """All frames that decode, with their stamps in seconds, and what was amiss on the way."""

    def __init__(self, container: InputContainer, needed: set[int] | None) -> None:
        self._needed = needed
        self._container, self._stream = container, container.streams.video[0]
        # More threads cost CPU, and decoding is not the slow half.
        self._stream.codec_context.thread_count = 1
        self._is_avi = container.format.name == "avi"
        self._ends: dict[int, Fraction] = defaultdict(Fraction)
        self.damaged = False

    def __iter__(self) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
        # AVI stores no presentation times: frames take their slots in the order they come out.
        slots: deque[int] = deque()
        place = -1
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end = (packet.pts + (packet.duration or 0)) * packet.time_base
                self._ends[packet.stream.index] = max(self._ends[packet.stream.index], end)
            if packet.stream.index != self._stream.index:
                continue
            place += bool(packet.size)
            if self._needed and not (packet.size and place in self._needed):
                continue
            try:
                frames = self._stream.decode(packet)
                if self._needed and place + 1 not in self._needed:
                    frames += self._stream.decode(None)
                    self._stream.codec_context.flush_buffers()
            except av.FFmpegError:
                self.damaged = True
                continue
            if self._is_avi and packet.dts is not None:
                slots.append(packet.dts)
            for frame in frames:
                tick, time_base = slots.popleft() if slots else frame.pts, self._stream.time_base
                yield frame, None if tick is None or time_base is None else tick * time_base

    def cut_short(self) -> bool:
        """Whether the packets end before the header says that they do."""
        stream, time_base = self._stream, self._stream.time_base
        # FFmpeg shrinks the duration of a cut AVI, and leaves its count of frames.
        ticks = stream.frames if self._is_avi else stream.duration
        if ticks and time_base and self._ends:
            promised = ((stream.start_time or 0) + ticks) * time_base
            return self._ends[stream.index] < promised - _MISSING_END_S
        promised_s = (self._container.duration or 0) / av.time_base
        return max(self._ends.values(), default=promised_s) < promised_s - _MISSING_END_S


# PyAV before 17, which is the newest for ARM Macs before macOS 14, has one thread and no argument.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.partition(".")[0]) >= 17 else {}


class Upright:
    """Applies a stream's pixel shape, rotation and flips, as its first frame states them."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream) -> None:
        self._reformatter = VideoReformatter()
        self._aspect = stream.sample_aspect_ratio or 1
        self._width, self._height = first.width, first.height
        stated = first.side_data.get(Type.DISPLAYMATRIX)
        matrix = np.frombuffer(bytes(stated), np.int32).reshape(3, 3) if stated else np.eye(3)
        (a, b), (c, d) = matrix[:2, :2].tolist()
        self._transposed = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self._transposed else (d < 0, a < 0)

    def __call__(self, frame: av.VideoFrame) -> Image:
        width, height = frame.width, frame.height
        # Browsers change a recording's resolution with the load. It is still the same view.
        if abs(width * self._height / (height * self._width) - 1) < 0.01:
            width, height = self._width, self._height
        image: cv2.typing.MatLike = self._reformatter.reformat(
            frame, round(width * self._aspect), height, "rgb24", **_ONE_THREAD
        ).to_ndarray()
        if self._transposed:
            image = cv2.transpose(image)
        for axis, flipped in enumerate(self._flips):
            if flipped:
                image = cv2.flip(image, axis)
        return np.asarray(image, dtype=np.uint8)


_TICK = Fraction(1, 90_000)


@contextmanager
def write_video(
    path: Destination,
    is_partial: Callable[[], bool] = lambda: False,
    *,
    provenance: Mapping[str, Any] | None = None,
    sounds: Sequence[Sound] = (),
    overwrite: bool = False,
) -> Iterator[Callable[[Image, float], None]]:
    """Write a video frame by frame.

    Args:
        path: The `.mp4` file.
        is_partial: Is asked at the end. A partial video takes a spare name.
        provenance: How the video was made.
        sounds: Files whose sound it is to have, where they have any.
        overwrite: Replace a file that is not gazelab's own video.

    Yields:
        `add(image, time)`, for RGB and seconds. All frames are scaled to the first one's size.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     with write_video(f"{folder}/clip.mp4") as add:
        ...         for time in (0, 0.1, 0.5):
        ...             add(np.zeros((48, 64, 3), np.uint8), time)
        ...     [frame.time for frame in Video(f"{folder}/clip.mp4")]
        [0.0, 0.1, 0.5]
    """
    output = claim(path, VIDEO, overwrite=overwrite)
    sounds = [sound for sound in sounds if sound.is_there]
    with (
        write_result(output, provenance, is_partial) as scratch,
        # With its index first, a browser can play it before all of it has come.
        av.open(str(scratch), "w", options={"movflags": "faststart"}) as container,
        closing(sound_track(sounds)) as track,
    ):
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.codec_context.time_base = stream.time_base = _TICK
        audio = container.add_stream("aac", rate=RATE, layout="stereo") if sounds else None
        last_tick, heard = -1, 0

        def add_sound(until: float) -> None:
            nonlocal heard
            while audio and heard < until * RATE:
                heard += (piece := next(track)).samples
                container.mux(audio.encode(piece))

        def add(image: Image, time: float) -> None:
            nonlocal last_tick
            if last_tick < 0:
                stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            # The encoder refuses stamps that repeat or run backwards.
            frame.pts = last_tick = max(round(time / _TICK), last_tick + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))
            add_sound(time + 1 / 30)

        yield add
        container.mux(stream.encode())
        if audio:
            container.mux(audio.encode())
