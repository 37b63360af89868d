"""The size and cost of the report of a long, simulated recording.

python -m benchmarks.report.size [--minutes 60] [--noise-deg 0.02] [-o report.html]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from gazelab import Recording, Screen
from gazelab.report.gaze_report import write_report
from gazelab.simulate.gaze_signal import simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel

TARGET_MB = 10
SCREEN = Screen(1920, 1080, 53.0, 30.0, 65.0)
TRIAL_S, IMAGES = 5, 24


def long_recording(minutes: int, noise_deg: float) -> Recording:
    """Both eyes at 1000 Hz with pupils, a trial every five seconds and a message every 100 ms."""
    random = np.random.default_rng(0)
    tracker = TrackerModel(rate_hz=1000, noise_deg=noise_deg)
    minutes_of_gaze = [simulate_gaze(60, tracker=tracker, seed=n).recording for n in range(minutes)]
    degrees = np.concatenate([part.samples.select("x", "y").to_numpy() for part in minutes_of_gaze])
    x, y = SCREEN.deg_to_px(degrees).round(1).T
    slow = gaussian_filter1d(random.normal(0, 900, len(x) // 100 + 1), 10)
    pupil = 1200 + np.interp(np.arange(len(x)) / 100, np.arange(len(slow)), slow)
    pupil = np.where(np.isnan(x), np.nan, np.round(pupil + random.normal(0, 2, len(x))))
    samples = pl.DataFrame(
        {"time": np.arange(len(x)) / 1000, "x": x, "y": y, "pupil": pupil}, nan_to_null=True
    )
    eyes = {f"{eye}_{name}": name for eye in ("left", "right") for name in ("x", "y", "pupil")}
    frames = np.arange(minutes * 600)
    texts = [
        f"frame {n}" if n % (10 * TRIAL_S) else f"show {n // (10 * TRIAL_S) % IMAGES}.png"
        for n in frames
    ]
    messages = pl.DataFrame({"time": frames / 10, "text": texts})
    return Recording(samples.with_columns(**eyes), screen=SCREEN, messages=messages)


def write_images(folder: Path) -> None:
    """Fine-grained colour noise, which compresses worse than photographs do."""
    for number in range(IMAGES):
        noise = gaussian_filter(np.random.default_rng(number).normal(size=(270, 480, 3)), (1, 1, 0))
        pixels = np.clip(128 + 200 * noise, 0, 255).astype(np.uint8)
        Image.fromarray(pixels).resize((1920, 1080)).save(folder / f"{number}.bmp")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--noise-deg", type=float, default=0.02)
    parser.add_argument("-o", "--output", type=Path)
    arguments = parser.parse_args()
    recording = long_recording(arguments.minutes, arguments.noise_deg)
    aois = pl.DataFrame(
        {"name": f"area {n}", "shape": "rectangle", "x": [240 * n, 240 * n + 240], "y": [0, 1080]}
        for n in range(8)
    )
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder))
        page = arguments.output or Path(folder, "report.html")
        began = time.process_time()
        write_report(recording, page, stimuli=folder, aois=aois, trials=r"show (?P<stimulus>\S+)")
        seconds = time.process_time() - began
        whole = "Every sample" in page.read_text(encoding="utf-8")
        print(
            f"Simulated, {arguments.minutes} min at 1000 Hz, noise {arguments.noise_deg} deg: "
            f"{page.stat().st_size / 1e6:.1f} MB (target for an hour: under {TARGET_MB}), "
            f"{'every sample' if whole else 'thinned traces'}, {seconds:.0f} CPU s, "
            f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"
        )


if __name__ == "__main__":
    main()
