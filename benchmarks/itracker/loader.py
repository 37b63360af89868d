"""The loader's speed and training's memory as the data grows: python -m benchmarks.itracker.loader

One simulated person is copied, with their part of the cache, until there are 200,000 frames.
That takes 17 GB in the temporary folder. With a GPU, it also projects the paper's run.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch

from benchmarks.itracker.people import write_people
from gazelab.camera.network_crops import TIGHT
from gazelab.itracker import Settings, find_recordings, open_dataset, train
from gazelab.itracker.data.cache import Shard
from gazelab.itracker.settings import PAPER_PASSES
from gazelab.itracker.training.step import Batches

PER_PERSON, BATCH, PAPER_FRAMES = 250, 256, 884_216


def grow(work, n_frames):
    first = write_people(work / "people", {"train": (1, PER_PERSON // 10, 10)}) / "00001"
    original = open_dataset(find_recordings(first), work / "cache")
    original.prepare(TIGHT)
    for number in range(2, n_frames // PER_PERSON + 1):
        if not (twin := first.with_name(f"{number:05}")).exists():
            shutil.copytree(first, twin, copy_function=os.link)
            shard = Shard(work / "cache", find_recordings(twin)[0]).folder
            shutil.copytree(original.shards[0].folder, shard)
            with (shard / f"{TIGHT.name}.npy").open("rb") as crops:  # to be read from the disk
                os.fsync(crops.fileno())
                os.posix_fadvise(crops.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def training_rate(dataset, folder, network, n_steps):
    """Samples a second, without the first step and the last."""
    clock = time.perf_counter if torch.cuda.is_available() else time.process_time
    marks, settings = [], Settings(network, n_steps * BATCH / len(dataset), batch_size=BATCH)
    train(dataset, folder, settings, lambda *_: marks.append(clock()))
    return BATCH * (len(marks) - 2) / (marks[-2] - marks[0])


def measure(work):
    began = time.process_time()
    dataset = open_dataset(find_recordings(work / "people"), work / "cache")
    opening, batches = (
        time.process_time() - began,
        Batches(dataset, TIGHT, Settings(batch_size=BATCH)),
    )
    batches[0]
    cpu, wall = time.process_time(), time.perf_counter()
    for step in range(1, 41):
        batches[step]
    cpu, wall = (
        40 * BATCH / (now - then)
        for now, then in ((time.process_time(), cpu), (time.perf_counter(), wall))
    )
    loaded = psutil.Process().memory_info().rss / 1e6
    n_steps = 200 if torch.cuda.is_available() else 4
    rate = training_rate(dataset, work / f"run-{len(dataset)}", "realtime", n_steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"{len(dataset)} frames: opened in {opening:.1f} CPU-s. Samples a second: loader "
        f"{cpu:.0f} by CPU and {wall:.0f} by the clock, training {rate:.0f}. "
        f"Memory: {loaded:.0f} MB after loading, {peak:.0f} MB at training's peak."
    )
    if torch.cuda.is_available() and len(dataset) < 10_000:
        rate = training_rate(dataset, work / "full", "full", 100)
        hours = PAPER_FRAMES * PAPER_PASSES / rate / 3600
        print(f"{torch.cuda.get_device_name()}: full, {rate:.0f} a second, {hours:.1f} hours.")


if __name__ == "__main__" and sys.argv[1:]:
    measure(Path(sys.argv[1]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for n_frames in (2000, 20_000, 200_000):
            grow(Path(folder), n_frames)
            subprocess.run([sys.executable, "-m", __spec__.name, folder], check=True)
