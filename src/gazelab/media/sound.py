"""The sound of videos, laid out on the clock of a new one."""

import math
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

RATE = 48_000
_SLIP_S = 0.03  # Stamps are rounded, and to follow each of them would make clicks.
_LOCAL: dict[str, Any] = {"options": {"protocol_whitelist": "file"}}


@dataclass(frozen=True)
class Sound:
    """A file's sound. Its first frame is `at` this second of the new video, and it ends `until`."""

    path: Path
    at: float = 0.0
    until: float = math.inf

    @property
    def is_there(self) -> bool:
        with suppress(av.FFmpegError, UnicodeError), self.open() as container:
            return bool(container.streams.audio and container.streams.audio[0].codec_context)
        return False

    def open(self) -> InputContainer:
        container: InputContainer = av.open(str(self.path.resolve()), **_LOCAL)
        return container


def sound_track(sounds: Sequence[Sound]) -> Generator[av.AudioFrame]:
    """The sounds in stereo, one after the other, with silence between them and for ever after."""
    done = 0

    def frame_of(samples: NDArray[np.float32]) -> av.AudioFrame:
        nonlocal done
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.sample_rate, frame.pts = RATE, done
        done += frame.samples
        return frame

    silence = np.zeros((2, 1024), np.float32)
    for sound in sorted(sounds, key=lambda sound: sound.at):
        slip = 0.0
        for time, samples in _decoded(sound):
            start = round((sound.at + time) * RATE)
            if abs(start - done) > slip * RATE:
                while done < start:
                    yield frame_of(silence[:, : start - done])
                samples = samples[:, done - start :]
            if done >= sound.until * RATE:
                break
            if samples.size:
                slip = _SLIP_S
                yield frame_of(samples)
    while True:
        yield frame_of(silence)


def _decoded(sound: Sound) -> Generator[tuple[float, NDArray[np.float32]]]:
    """Each piece with its time from the video's first frame. A damaged one is left silent."""
    with sound.open() as container:
        lead = (container.streams.video or container.streams.audio)[0]
        origin = float((lead.start_time or 0) * (lead.time_base or 0))
        resampler, time = av.AudioResampler("fltp", "stereo", RATE), 0.0
        for packet in container.demux(container.streams.audio[0]):
            with suppress(av.FFmpegError, ValueError):
                for frame in packet.decode():
                    time = time if frame.time is None else frame.time - origin
                    for piece in resampler.resample(frame):
                        yield time, np.asarray(piece.to_ndarray(), np.float32)
                        time += piece.samples / RATE
