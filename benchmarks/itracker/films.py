"""The blink output, and the recurrent head against plain smoothing, on films of simulated people:
python -m benchmarks.itracker.films FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.itracker.people import write_people
from gazelab.itracker import Settings, find_recordings, open_dataset, predict, train
from gazelab.itracker.recurrent import compare_smoothing

PLAN = {"train": (20, 10, 10), "test": (6, 0, 10)}
CLOSED_BELOW = 0.3

if __name__ == "__main__":
    work = Path(sys.argv[1])
    films = write_people(work / "films", PLAN, first=1001)
    dataset = open_dataset(find_recordings(films), work / "cache")
    settings = Settings("compact", passes=6, blink=True, recurrent=True)
    trained, test = train(dataset, work / "film-run", settings), dataset.split("test")
    predicted = predict(trained.network, test)
    print(compare_smoothing(trained.head, test, predicted), "share", trained.head.share.item())
    print("centre", test.errors(test.centres).mean())
    rows = test.frames.select("recording", "frame").rows()
    truth = np.array([np.load(f"{folder}/openness.npy")[i] for folder, i in rows]) < CLOSED_BELOW
    for name, closed in (("blink output", predicted.closed > 0.5), ("lids", test.frames["closed"])):
        scores = precision_recall_fscore_support(truth, closed, average="binary")[:3]
        print(f"{name}: precision, recall, F1 {np.round(scores, 2)}; {truth.sum()} of {len(truth)}")
