"""A frame, the interface of every source of frames, and decoding ahead of the reader."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazelab.core.arrays import Image

MAX_FRAME_PIXELS = 120_000_000
_FRAMES_AHEAD = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB image.

    Attributes:
        index: From 0.
        time: In seconds from the first frame, and None for a still.
        image: Rows x columns x RGB, and None for a file in a folder that cannot be decoded.
        file: The name of an image's file.
    """

    index: int
    time: float | None
    image: Image | None
    file: str | None = None


class FrameSource(ABC):
    """Frames in order. `metadata` describes the source, and is complete once it has been read."""

    name: str
    metadata: dict[str, Any]
    count: int | None = None
    live = False
    videos: Sequence[Path] = ()
    """The video files behind it, which no result may replace."""

    @abstractmethod
    def __iter__(self) -> Generator[Frame]: ...


def read_ahead(source: FrameSource) -> Generator[Frame]:
    """The source's frames, decoded on a second thread while the caller works."""
    with closing(iter(source)) as frames:
        if source.live:  # It has its own thread, and a queue would only make its frames stale.
            yield from frames
            return
        with ThreadPoolExecutor(max_workers=1) as decoder:
            pending = deque(decoder.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
            while (frame := pending.popleft().result()) is not None:
                pending.append(decoder.submit(next, frames, None))
                yield frame
