"""Mapping real gaze onto a real painting, beside SIFT on every frame as mobileGazeMapping does it.

python -m benchmarks.wearable.painting

The ten expected points are that tool's own result, not the truth. Both sides read the picture and
decode the video, on one thread of OpenCV's; neither's imports count.
"""

import time

import cv2
import numpy as np
import polars as pl

from benchmarks.attention.pupil_calibration import DATA
from gazelab.media import Video
from gazelab.wearable import map_gaze

FOLDER = DATA / "surfaces" / "painting"
VIDEO, PICTURE = FOLDER / "worldCamera.mp4", FOLDER / "referenceImage.jpg"


def ours():
    return map_gaze(FOLDER / "gazeData_world.tsv", VIDEO, reference=PICTURE).recording


def sift_on_every_frame():
    sift, matcher = (
        cv2.SIFT.create(),
        cv2.FlannBasedMatcher({"algorithm": 1, "trees": 5}, {"checks": 10}),
    )
    points, descriptors = sift.detectAndCompute(
        cv2.imread(str(PICTURE), cv2.IMREAD_GRAYSCALE), None
    )
    for frame in Video(VIDEO):
        seen, described = sift.detectAndCompute(cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), None)
        pairs = matcher.knnMatch(descriptors, described, k=2)
        clear = [best for best, second in pairs if best.distance < 0.5 * second.distance]
        ends = np.array([(seen[one.trainIdx].pt, points[one.queryIdx].pt) for one in clear])
        yield cv2.findHomography(ends[:, 0], ends[:, 1], cv2.RANSAC, 5.0)[0]


def timed(work):
    start = time.process_time(), time.perf_counter()
    return work(), time.process_time() - start[0], time.perf_counter() - start[1]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    runs = [timed(ours) for _ in range(5)]
    samples = runs[0][0].samples
    found, expected = samples.select("x", "y").to_numpy(), pl.read_csv(FOLDER / "expected.csv")
    miss = np.hypot(*(found[:10] - expected.select("reference_x", "reference_y").to_numpy()).T)
    print(f"Ten expected points: median {np.median(miss):.2f} px, worst {miss.max():.2f} px")
    matrices, peer_s, _ = timed(lambda: np.array([*sift_on_every_frame()]))
    gaze = samples.select("scene_x", "scene_y", one=1).to_numpy()
    theirs = np.vecdot(matrices[samples["frame_idx"].to_numpy()], gaze[:, None])
    apart = np.hypot(*(found - theirs[:, :2] / theirs[:, 2:]).T)
    print(f"All 100, from SIFT: median {np.median(apart):.2f} px, worst {apart.max():.2f} px")
    cpu_s, elapsed_s = np.median([run[1:] for run in runs], axis=0)
    print(
        f"2 s of 1080p: {cpu_s:.2f} s of CPU (first of 5: {runs[0][1]:.2f}), {elapsed_s:.2f} "
        f"s elapsed. SIFT: {peer_s:.1f} s of CPU, {peer_s / cpu_s:.0f} times as much"
    )
