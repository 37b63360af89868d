"""Mapping photographs that are drawn into real glasses footage, where the truth is known.

python -m benchmarks.wearable.drawn [CASE ...] [--long] [--others N] [--keep DIR]

Each case is 20 s of a wearer who sways and turns, with motion blur, changing light, glare, a hand,
a turn away, and 4.5 s in which the picture is gone or another one hangs in its place. `--long` is
10 minutes: such a stretch, 9 minutes without a break, and two more. The unbroken part repeats 20 s
of video, which the mapper cannot know. Errors are in pixels of the photograph, 600 high.
"""

import argparse
import functools
import itertools
import tempfile
import time
import warnings
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import polars as pl
import psutil

from benchmarks.attention.pupil_calibration import DATA
from benchmarks.printing import print_row
from gazelab.media import Video
from gazelab.media.images import read_stimulus
from gazelab.media.lens import Lens
from gazelab.simulate.glasses import Wearer, looks_at, write_glasses
from gazelab.wearable import map_gaze, write_markers

PHOTOGRAPHS = sorted((DATA.parent / "saliency" / "osie" / "stimuli").glob("*.jpg"))
CLIPS = sorted((DATA / "tobii_g3").glob("*.mp4"))
SECONDS, FPS = 20, 25
GONE, OTHER, MIRRORED, HALF = (11.0, 12.0), (12.0, 13.2), (13.2, 14.4), (14.4, 15.5)

MILD = Lens((1920, 1080), (915, 915), (955, 520), (-0.05, 0.06, 0, 0, -0.03))
WIDE = Lens((1280, 720), (829, 800), (660, 373), (-0.437, 0.19, -0.001, 0.002, -0.039))
FISHEYE = Lens((1280, 720), (560, 560), (628, 360), (-0.06, 0.02, -0.01, 0.002), fisheye=True)


@dataclass(frozen=True)
class Case:
    photograph: int
    lens: Lens
    is_calibrated: bool = True
    distance: float = 1.3
    rate_hz: float = 50
    portrait: bool = False
    reference: str = "as it is"


CASES = {
    "1080p": Case(10, MILD, is_calibrated=False),
    "wide": Case(120, WIDE, rate_hz=124),
    "wide-uncalibrated": Case(230, WIDE, is_calibrated=False, distance=1.0),
    "fisheye": Case(340, FISHEYE, distance=0.7, rate_hz=200),
    "portrait-large": Case(450, WIDE, distance=2.0, portrait=True, reference="6 times as large"),
    "framed-stretched": Case(560, WIDE, rate_hz=15, reference="framed and stretched"),
    "markers": Case(70, WIDE, distance=1.0, reference="markers"),
}


def within(times, *spans):
    return np.any([(times >= start) & (times < end) for start, end in spans], axis=0)


@functools.cache
def photograph(case, offset=0):
    image = read_stimulus(PHOTOGRAPHS[(case.photograph + offset) % len(PHOTOGRAPHS)])
    if case.reference == "markers":
        with tempfile.TemporaryDirectory() as folder:
            border = PIL.Image.open(write_markers(f"{folder}/b.png", screen_px=(800, 600))[0])
            screen = PIL.Image.alpha_composite(PIL.Image.fromarray(image).convert("RGBA"), border)
        return np.asarray(screen.convert("RGB"))
    return np.ascontiguousarray(image[:, 175:625] if case.portrait else image)


def write_reference(case, path):
    """Returns the scale and the shift from the photograph's pixels to the reference's."""
    image, scale, shift = photograph(case), np.ones(2), np.zeros(2)
    if case.reference == "6 times as large":
        scale *= 6
    elif case.reference == "framed and stretched":
        scale, shift = np.array([4 / 3, 1]), np.array([60, 60])
    image = cv2.resize(image, None, fx=scale[0], fy=scale[1], interpolation=cv2.INTER_CUBIC)
    border = int(shift[0])
    image = cv2.copyMakeBorder(image, *[border] * 4, cv2.BORDER_CONSTANT, value=(90, 60, 20))
    PIL.Image.fromarray(image).save(path, quality=92)
    return scale, shift


def shown(case, moment):
    """The picture at that moment, or what stands in for it."""
    picture = photograph(case)
    if within(moment, GONE, *[OTHER, MIRRORED, HALF] * (case.reference == "markers")):
        return None
    if within(moment, OTHER):
        return photograph(case, 1)
    if within(moment, MIRRORED):
        return np.ascontiguousarray(picture[:, ::-1])
    if within(moment, HALF):  # Another edition, with which it shares the top 40%
        top = round(0.4 * len(picture))
        return np.concatenate([picture[:top], photograph(case, 2)[top:]])
    return picture


def spoiled(frame, wearer, moment, size):
    """With a hand over a third of the picture, glare, and light that comes and goes."""
    places = np.array([[0.15 + 0.25 * (moment - 3), 0.75], [0.65, 0.3], [0, 0.5], [1, 0.5]]) * size
    hand, glare, left, right = wearer.sees(np.full(4, moment), places, size)
    width = np.nan_to_num(np.hypot(*(right - left)), nan=frame.shape[1] / 2)
    if within(moment, (3, 6)) and np.isfinite(hand).all():
        axes = [int(0.2 * width), int(0.5 * width * size[1] / size[0])]
        cv2.ellipse(frame, hand.astype(int).tolist(), axes, 15, 0, 360, (205, 150, 125), -1)
    if within(moment, (16, 19)) and np.isfinite(glare).all():
        y, x = np.mgrid[: frame.shape[0] : 8, : frame.shape[1] : 8]
        spot = 300 * np.exp(-((x - glare[0]) ** 2 + (y - glare[1]) ** 2) / (0.2 * width) ** 2)
        spot = cv2.resize(spot.clip(0, 255).astype(np.uint8), frame.shape[1::-1])
        frame = cv2.add(frame, cv2.merge([spot] * 3))
    gain, gamma = 0.75 + 0.45 * np.sin(0.9 * moment), 1 + 0.3 * np.sin(0.5 * moment)
    curve = (255 * gain * np.linspace(0, 1, 256) ** gamma).clip(0, 255).astype(np.uint8)
    return cv2.LUT(frame, curve)


def turn_away(moment):
    """Out of view and back, at up to 230 degrees a second."""
    return 50 * (np.tanh((moment - 7.7) * 4.6) - np.tanh((moment - 9.5) * 4.6))


def film(case, folder, eventful):
    """Writes 20 s, and returns the gaze's `time`, true `x`, `y`, and when it can be mapped."""
    wearer = Wearer(case.lens, case.photograph, case.distance)
    wearer = replace(wearer, away=turn_away) if eventful else wearer
    size = np.array(photograph(case).shape[1::-1], dtype=float)

    def clock(times):  # Without events it runs there and back, so that it can be repeated.
        return times if eventful else SECONDS / 2 - np.abs(times - SECONDS / 2)

    def frames():
        scenes = (frame.image for clip in itertools.cycle(CLIPS) for frame in Video(clip))
        noise = np.random.default_rng(0).integers(
            0, 7, (case.lens.size[1] + 50, case.lens.size[0], 3), np.uint8
        )
        for index, scene in zip(range(SECONDS * FPS), scenes, strict=False):
            moment, frame = clock(index / FPS), cv2.resize(scene, case.lens.size)
            if (picture := shown(case, moment if eventful else 0)) is not None:
                frame = wearer.draw(frame, picture, moment, exposure_s=1 / 60)
            frame = spoiled(frame, wearer, moment, size)
            yield cv2.add(frame, noise[index * 7 % 50 :][: len(frame)]), index / FPS

    times = np.arange(0.003, SECONDS, 1 / case.rate_hz)
    places = np.random.default_rng(case.photograph).uniform(0.04, 0.96, (60, 2)) * size
    truth = looks_at(times, places, case.photograph)
    gaze = wearer.sees(clock(times), truth, size)
    gaze[~((gaze > 0) & (gaze < case.lens.size)).all(axis=1)] = np.nan
    if not (folder / "gaze.csv").exists():
        write_glasses(folder, frames(), times, gaze, case.lens if case.is_calibrated else None)
    # Frames decide what is shown, so the span starts with its first frame and ends with its last.
    first, last = np.ceil(GONE[0] * FPS) / FPS, (np.ceil(HALF[1] * FPS) - 1) / FPS
    absent = within(times, (first, last)) & eventful
    doubtful = within(times, (first - 1 / FPS, last + 1 / FPS)) & eventful
    columns = {"time": times, "x": truth[:, 0], "y": truth[:, 1], "absent": absent}
    return pl.DataFrame(columns | {"wanted": ~doubtful & np.isfinite(gaze[:, 0])})


def joined(parts, folder):
    """The videos and the gaze of these folders end to end, without encoding them again."""
    folder.mkdir(exist_ok=True)
    with av.open(str(folder / "gaze.mp4"), "w") as out:
        stream = None
        for number, part in enumerate(parts):
            with av.open(str(part / "gaze.mp4")) as source:
                stream = stream or out.add_stream_from_template(source.streams.video[0])
                for packet in (p for p in source.demux(video=0) if p.dts is not None):
                    shift = int(Fraction(number * SECONDS) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    out.mux(packet)
    end_to_end([pl.read_csv(part / "gaze.csv") for part in parts]).write_csv(folder / "gaze.csv")


def end_to_end(tables):
    return pl.concat(
        table.with_columns(pl.col("time") + n * SECONDS) for n, table in enumerate(tables)
    )


def score(name, case, folder, truth):
    scale, shift = write_reference(case, reference := folder / "reference.jpg")
    surface = {"reference": reference}
    if case.reference == "markers":
        surface = {"tags": write_markers(folder / "border.png", screen_px=(800, 600))[1]}
    memory, process, start = [], psutil.Process(), time.process_time()
    mapped = map_gaze(
        folder / "gaze.csv",
        **surface,
        progress=lambda *_: memory.append(process.memory_info().rss / 2**20),
    )
    spent = time.process_time() - start
    found = (mapped.recording.samples.select("x", "y").to_numpy() - shift) / scale
    miss = np.hypot(*(found - truth.select("x", "y").to_numpy()).T)
    wanted, times = truth["wanted"].to_numpy(), truth["time"].to_numpy()
    wrong = np.isfinite(miss[truth["absent"].to_numpy()]).sum()
    shares = np.isfinite(miss[wanted]).mean(), (miss[wanted] <= 5).mean()
    errors = np.nanmedian(miss[wanted]), np.nanmax(miss[wanted])
    print_row(name, [*shares, *errors, str(wrong), 1e3 * spent / len(memory)])
    return np.where(wanted, miss, np.nan), times, np.array(memory)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--others", type=int, default=0, help="other photographs and motions")
    parser.add_argument("--keep", type=Path, help="a folder in which the videos are kept")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    print_row("", ["mapped", "in 5 px", "median", "worst", "if absent", "CPU ms"])
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        if not options.long:
            for name in options.cases or CASES:
                case = replace(CASES[name], photograph=CASES[name].photograph + options.others)
                folder = root / (name + f"-{options.others}" * bool(options.others))
                score(name, case, folder, film(case, folder, True))
            return
        case, order = CASES["1080p"], ["1080p", *["steady"] * 27, "1080p", "1080p"]
        truths = {name: film(case, root / name, name != "steady") for name in set(order)}
        joined([root / name for name in order], root / "long")
        truth = end_to_end([truths[name] for name in order])
        miss, times, memory = score("10 minutes", case, root / "long", truth)
        for minute in (1, 4, 8):
            error = np.nanmedian(miss[times // 60 == minute])
            held = memory[minute * 60 * FPS : (minute + 1) * 60 * FPS].max()
            print(f"Minute {minute + 1}: median {error:.3f} px, at most {held:.0f} MB")
        print(f"Last minute: at most {memory[-60 * FPS :].max():.0f} MB")


if __name__ == "__main__":
    main()
