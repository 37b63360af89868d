"""Writing an MP4 file whose frames keep their own time stamps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import av

from gazelab.core.arrays import Image
from gazelab.core.outputs import Destination, claim, write_result
from gazelab.core.result_kinds import VIDEO

_TICK = Fraction(1, 90_000)


@contextmanager
def write_video(
    path: Destination,
    is_partial: Callable[[], bool] = lambda: False,
    *,
    provenance: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Iterator[Callable[[Image, float], None]]:
    """Write a video frame by frame.

    Yield `add(image, time)`. All frames are scaled to the first one's size.
    """
    output = claim(path, VIDEO, overwrite=overwrite)
    with (
        write_result(output, provenance, is_partial) as scratch,
        av.open(str(scratch), "w") as container,
    ):
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.codec_context.time_base = stream.time_base = _TICK
        last_tick = -1

        def add(image: Image, time: float) -> None:
            nonlocal last_tick
            if last_tick < 0:
                stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            # The encoder refuses stamps that repeat or run backwards.
            frame.pts = last_tick = max(round(time / _TICK), last_tick + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
