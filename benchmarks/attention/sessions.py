"""The paper's Table 2 on SIMULATED studies: five dogs of 6.5 minutes, one left out at a time.

python -m benchmarks.attention.sessions

Gaze, head motion and object scores are simulated; events, sessions and saliency are computed as for
real footage. The saliency model is the spectral residual, since the scenes are plain blobs.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.saliency.spectral_residual import _residual
from gazelab.attention.session_evaluation import evaluate_sessions, saliency_at_gaze, summary
from gazelab.saliency.maps import blurred
from tests.attention.simulated_wearer import (
    FPS,
    SIZE,
    blank_scene,
    simulated_clip,
)

DOGS, DURATION_S, STUDIES = 5, 390, (1, 2, 3)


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
