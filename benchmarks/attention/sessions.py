"""The paper's Table 2 on SIMULATED studies: five dogs of 6.5 minutes, one left out at a time.

python -m benchmarks.attention.sessions

Gaze, head motion and object scores are simulated; events, sessions and saliency are computed as for
real footage. The saliency model is the spectral residual, since the scenes are plain blobs.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.saliency.spectral_residual import _residual
from gazelab.attention.session_baselines import saliency_at_gaze
from gazelab.attention.session_evaluation import evaluate_sessions, summary
from gazelab.attention.session_features import frame_table
from gazelab.attention.session_labels import LabelledClip
from gazelab.attention.sessions import gaze_events
from gazelab.media import write_video
from gazelab.saliency.maps import blurred
from gazelab.simulate.attending import FPS, PX_PER_DEGREE, SIZE, attending_wearer
from gazelab.wearable import Footage, profile_named
from gazelab.wearable.head_motion import TERMS
from gazelab.wearable.stamped_video import Part, StampedVideo

DOGS, DURATION_S, STUDIES = 5, 390, (1, 2, 3)
FLOW_NOISE_PX = 0.3


def blank_scene(path, duration_s):
    """Only the stamps are used."""
    with write_video(path) as add:
        for frame in range(round(duration_s * FPS)):
            add(np.zeros((16, 16, 3), np.uint8), frame / FPS)
    return StampedVideo([Part.starting_at(path, 0.0)])


def simulated_clip(scene, seed):
    wearer = attending_wearer(scene.count / FPS, seed)
    footage = Footage(wearer.recording, scene, SIZE)
    flow = -np.diff(wearer.head, axis=0, prepend=wearer.head[:1]) * PX_PER_DEGREE
    dx, dy = np.random.default_rng(seed).normal(flow, FLOW_NOISE_PX).T
    motion = pl.DataFrame({"time": scene.times, **dict.fromkeys(TERMS, 0.0), "dx": dx, "dy": dy})
    tables = frame_table(footage, motion), wearer.scores, gaze_events(footage, motion)
    return wearer, LabelledClip(
        f"{seed}", f"{seed}", profile_named("dog"), *tables, wearer.attentive
    )


def salient(wearer, clip):
    frames = range(0, len(clip.frames), round(FPS / 2))
    maps = ((frame / FPS, blurred(_residual(wearer.picture(frame)), 2)) for frame in frames)
    return replace(clip, saliency=saliency_at_gaze(clip.frames, maps, SIZE))


def main():
    results = []
    with tempfile.TemporaryDirectory() as folder:
        scene = blank_scene(Path(folder) / "blank.mp4", DURATION_S)
    for study in STUDIES:
        clips = [salient(*simulated_clip(scene, 100 * study + dog)) for dog in range(DOGS)]
        results.append(evaluate_sessions(clips))
        print(f"\nSimulated study {study}. {summary(results[-1])}", flush=True)
    means = (
        pl.concat(results)
        .group_by("method", maintain_order=True)
        .agg(
            pl.col("accuracy", "precision", "recall", "kappa").mean(),
            pl.col("left_out").first(),
            pl.col("worst_fold").min(),
            pl.col("best_fold").max(),
        )
    )
    print(f"\nMean of the simulated studies. {summary(means)}")


if __name__ == "__main__":
    main()
