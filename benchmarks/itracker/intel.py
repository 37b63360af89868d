"""Accuracy with Intel's encoder, by the protocol of benchmarks.camera.accuracy.

python -m benchmarks.itracker.intel [MODEL]

MODEL is anything that --model takes. Without it, the test data's copy of Intel's model is used.
"""

import sys

from benchmarks.camera.accuracy import accuracy
from gazelab.camera import load_model
from tests.camera.recordings import DATA

INTEL = DATA.parent / "models" / "gaze-estimation-adas-0002"

if __name__ == "__main__":
    accuracy(load_model(sys.argv[1] if sys.argv[1:] else INTEL))
