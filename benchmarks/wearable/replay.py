"""What a replay of real 1080p footage costs, with and without blurring.

python -m benchmarks.wearable.replay
"""

import tempfile
import time
import warnings

import cv2

from benchmarks.attention.pupil_calibration import DATA
from gazelab.media import Video
from gazelab.report import write_replay

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    gaze = min((DATA / "tobii_g3").glob("*.tsv"))
    with tempfile.TemporaryDirectory() as folder:
        for faces in (True, False):
            start = time.process_time()
            write_replay(gaze, out := f"{folder}/replay.mp4", faces=faces)
            spent = (time.process_time() - start) / Video(out).times()[-1]
            print(f"{'Unblurred' if faces else 'Blurred'}: {spent:.1f} s of CPU for each second")
