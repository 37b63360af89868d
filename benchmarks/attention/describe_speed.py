"""The time and memory of `gazelab attention describe` on 1080p footage, at two lengths.

The footage is the three Tobii Glasses 3 clips, looped without re-encoding.

python -m benchmarks.attention.describe_speed [--seconds 60 180]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import polars as pl

import gazelab

CLIPS = Path(__file__).resolve().parents[3] / "shared" / "data" / "wearable" / "tobii_g3"


def loop_clips(folder, seconds):
    gaze, start = [], 0
    with av.open(str(folder / "looped.mp4"), "w") as looped:
        for clip in itertools.cycle(sorted(CLIPS.glob("*.mp4"))):
            with av.open(str(clip)) as source:
                own = source.streams.video[0]
                if not start:
                    stream = looped.add_stream_from_template(own)
                shift, end = round(start / own.time_base) - own.start_time, start
                for packet in source.demux(own):
                    if packet.dts is not None and packet.dts + shift < seconds / own.time_base:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        end = max(end, (packet.pts + packet.duration) * own.time_base)
                        packet.stream = stream
                        looped.mux(packet)
            samples = gazelab.read(clip.with_suffix(".tsv")).samples
            samples = samples.select(pl.col("time") + float(start), "x", "y")
            gaze.append(samples.filter(pl.col("time") < float(end)))
            if (start := end) >= seconds:
                break
    pl.concat(gaze).write_csv(folder / "looped.csv")


def run(title, folder):
    command = [sys.executable, "-m", "gazelab", "attention", "describe", folder / "looped.csv"]
    began = time.perf_counter()
    child = subprocess.Popen([*command, "-o", folder / "out"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("describe failed")
    steps = pl.read_csv(folder / "out" / "objects.csv")["frame"].n_unique()
    print(
        f"{title}: {time.perf_counter() - began:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of "
        f"CPU, {usage.ru_maxrss / 2**20:.2f} GB, {steps} frames with detections",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, nargs="+", default=[60, 180])
    for seconds in parser.parse_args().seconds:
        with tempfile.TemporaryDirectory() as scratch:
            loop_clips(Path(scratch), seconds)
            run(f"{seconds} s of video", Path(scratch))
            run("  again, from the cache", Path(scratch))
