"""Rebuild the shipped pupil network from simulated eyes: python -m training.pupil

Needs PyTorch and onnx, and no data.
"""

import cv2
import torch

from gazelab.wearable.pupil_network import SHIPPED, PupilNetwork
from training.pupil.examples import scenes
from training.pupil.fit import export, fit

SCENES, STEPS = 30_000, 12_000


def report(step, network, losses):
    if step % 500 == 0:
        print(f"step {step} of {STEPS}: loss {losses.sum():.2f}", flush=True)


def main():
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    export(fit(*scenes(SCENES), STEPS, report), SHIPPED)
    print(f"{SHIPPED}: {PupilNetwork(SHIPPED).sha256}")


if __name__ == "__main__":
    main()
