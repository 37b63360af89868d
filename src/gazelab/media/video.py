"""A video file: upright frames with the container's own time stamps."""

import warnings
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from gazelab.core.arrays import Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.media.frames import MAX_FRAME_PIXELS, Frame, FrameSource

_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_MISSING_END_S = 0.5  # Headers round the duration; a longer shortfall means a cut file.


class Video(FrameSource):
    """`fps` is only for bare streams, such as `.h264`, that carry no stamps."""

    def __init__(self, path: str | Path, fps: float | None = None) -> None:
        self.path = Path(path)
        self.name = str(path)
        self.metadata = {"kind": "video", "name": self.path.name, "fps": fps}
        self._fps = fps
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise InputError(
                    f"{path} has frames over the limit of {MAX_FRAME_PIXELS // 10**6} megapixels. "
                    "Scale it down."
                )
            has_stamps = Flags.no_timestamps not in Flags(container.format.flags)
            if has_stamps and fps is not None:
                raise InputError(f"{path} has its own time stamps. Leave --fps out.")
            if not has_stamps and fps is None:
                raise InputError(f"{path} has no time stamps. Give its frame rate with --fps.")
            self.count = stream.frames or None
            self._promised_end = _promised_end(container)

    def __iter__(self) -> Generator[Frame]:
        reformatter = VideoReformatter()
        origin = stamp = None
        last_end = 0.0
        with self._open() as container:
            aspect = container.streams.video[0].sample_aspect_ratio or Fraction(1)
            damaged: list[int | None] = []
            for index, frame in enumerate(_decode(container, damaged)):
                if self._fps is not None:
                    stamp = index / Fraction(self._fps)
                elif frame.pts is not None and frame.time_base is not None:
                    stamp = frame.pts * frame.time_base
                    last_end = float(stamp + frame.duration * frame.time_base)
                else:
                    raise InputError(f"{self.path}: frame {index} has no time stamp. Re-encode it.")
                if origin is None:
                    origin = stamp
                    self.metadata["clock_origin_s"] = str(origin)
                yield Frame(index, float(stamp - origin), _upright(frame, aspect, reformatter))
        if origin is None or stamp is None:
            raise InputError(f"{self.path} holds no frame that can be decoded. Copy it again.")
        cut_short = self._promised_end is not None and (
            last_end < self._promised_end - _MISSING_END_S
        )
        if cut_short or damaged:
            self.metadata["damaged"] = True
            warnings.warn(
                f"{self.path} is {'cut short' if cut_short else 'damaged'}: {index + 1} frames "
                f"could be read, up to {float(stamp - origin):.2f} s. "
                "Copy it again from its source to get the rest.",
                GazelabWarning,
                stacklevel=2,
            )

    def _open(self) -> InputContainer:
        try:
            # A playlist posing as a video must not make FFmpeg reach for the network.
            container = av.open(
                str(self.path.resolve()),
                options={"protocol_whitelist": "file"},
                metadata_errors="replace",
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


def _promised_end(container: InputContainer) -> float | None:
    """When the header says that the last frame ends, in seconds on the container's clock."""
    stream = container.streams.video[0]
    if container.format.name == "avi" and stream.time_base:  # FFmpeg shrinks a cut AVI's duration.
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return container.duration / av.time_base
    return None


def _decode(container: InputContainer, damaged: list[int | None]) -> Iterator[av.VideoFrame]:
    """All frames that decode. The stamps of packets that do not are added to `damaged`."""
    stream = container.streams.video[0]
    stream.thread_count = 1  # More threads cost CPU, and decoding is not the slow half.
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            damaged.append(packet.pts)


def _upright(frame: av.VideoFrame, aspect: Fraction, reformatter: VideoReformatter) -> Image:
    rgb = reformatter.reformat(frame, width=round(frame.width * aspect), format="rgb24", threads=1)
    image, turn = rgb.to_ndarray(), _TURNS.get(frame.rotation % 360)
    return np.asarray(image if turn is None else cv2.rotate(image, turn), dtype=np.uint8)
