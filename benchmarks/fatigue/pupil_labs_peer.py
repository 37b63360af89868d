"""Pupil Labs' Detector2D, in its own environment: for each line of input, the CPU of one pass."""

import json
import sys
import time

import numpy as np
from pupil_detectors import Detector2D

for line in sys.stdin:
    with np.load(line.strip()) as archive:
        pictures = list(archive.values())
    detector = Detector2D()
    start = time.process_time()
    centres = [detector.detect(picture)["location"] for picture in pictures]
    print(json.dumps([time.process_time() - start, centres]), flush=True)
