"""What taking the head's motion out does to real gaze, and what it costs.

python -m benchmarks.attention.head_motion

There is no truth for these clips. Between saccades the eye holds its target, so a lower median
speed means that more of the head's motion was found. Near things keep their parallax.
"""

import time
import warnings

import cv2
import numpy as np

from benchmarks.attention.pupil_calibration import DATA
from gazelab.wearable import HeadMotion, open_footage, without_head_motion

WINDOW_S = 0.1


def median_speed(footage, recording):
    gaze, span = recording.samples.select("x", "y").to_numpy(), round(WINDOW_S * recording.rate_hz)
    steps = np.hypot(*(gaze[span:] - gaze[:-span]).T)
    return np.nanmedian(steps) / footage.px_per_degree / (span / recording.rate_hz)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    for path in [*sorted((DATA / "tobii_g3").glob("*.tsv")), DATA / "neon"]:
        footage, motion, spent = open_footage(path), HeadMotion(), 0.0
        for frame in footage.scene:
            start = time.thread_time()
            motion.add(frame)
            spent += time.thread_time() - start
        steady = without_head_motion(footage.recording, motion.table())
        print(
            f"{path.name[:8]:8} {footage.size}: {spent / footage.scene.count * 1e3:.1f} ms of CPU "
            f"a frame; {median_speed(footage, footage.recording):.1f} to "
            f"{median_speed(footage, steady):.1f} deg/s; lag {steady.metadata['gaze_lag_s']:.2f} s"
        )
