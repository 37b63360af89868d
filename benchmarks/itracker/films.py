"""The blink output, and the recurrent head against plain smoothing, on films of simulated people:
python -m benchmarks.itracker.films FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.itracker.people import FPS, write_people
from gazelab import Recording
from gazelab.camera import smooth
from gazelab.itracker import Settings, find_recordings, open_dataset, predict, train
from gazelab.itracker.recurrent import compare_smoothing, sequences

PLAN = {"train": (20, 10, 10), "test": (6, 0, 10)}
CLOSED_BELOW = 0.3


def smoothed_as_in_track(gaze):
    """What `track --smooth` does. It spares jumps, and also sees the frames to come."""
    samples = pl.DataFrame({"time": np.arange(len(gaze)) / FPS, "x": gaze[:, 0], "y": gaze[:, 1]})
    return smooth(Recording(samples)).samples.select("x", "y").to_numpy()


if __name__ == "__main__":
    work = Path(sys.argv[1])
    films = write_people(work / "films", PLAN, first=1001)
    dataset = open_dataset(find_recordings(films), work / "cache")
    settings = Settings("compact", passes=6, blink=True, recurrent=True)
    trained, test = train(dataset, work / "film-run", settings), dataset.split("test")
    predicted = predict(trained.network, test)
    print(compare_smoothing(trained.head, test, predicted), "share", trained.head.share.item())
    centred = np.vstack([smoothed_as_in_track(predicted.gaze[rows]) for rows in sequences(test)])
    print("track --smooth", test.errors(centred).mean())
    print("centre", test.errors(test.centres).mean())
    rows = test.frames.select("recording", "frame").rows()
    truth = np.array([np.load(f"{folder}/openness.npy")[i] for folder, i in rows]) < CLOSED_BELOW
    for name, closed in (("blink output", predicted.closed > 0.5), ("lids", test.frames["closed"])):
        scores = precision_recall_fscore_support(truth, closed, average="binary")[:3]
        print(f"{name}: precision, recall, F1 {np.round(scores, 2)}; {truth.sum()} of {len(truth)}")
