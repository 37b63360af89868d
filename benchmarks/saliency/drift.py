"""How much of a planted offset `gazelab.saliency.correct_drift` leaves, on OSIE's test images.

    python -m benchmarks.saliency.drift [MODEL] [--images N]

Each observer's real fixations get 40 px of noise, and an offset of 70 px in a direction that
changes every four images. Then the same without the offset, and without the noise too.
"""

import argparse
from functools import cache

import numpy as np
import polars as pl

from gazelab import Recording, Screen, saliency
from tests.saliency.osie import FOLDER, PX_PER_DEGREE, SIZE, load_osie

TRIAL_S = 10


class Remembering(saliency.SaliencyModel):
    """Every observer saw the same images, so each map is made once."""

    kind = "remembering"

    def __init__(self, model):
        self.model = model
        self.maps_by_content = cache(self._map)

    def _map(self, content, shape):
        return self.model.map(np.frombuffer(content, np.uint8).reshape(shape), PX_PER_DEGREE)

    def map(self, image, px_per_degree=None):
        return self.maps_by_content(image.tobytes(), image.shape)

    def to_stored(self):
        return {}, {}

    @classmethod
    def from_stored(cls, settings, members):
        raise NotImplementedError


def recording_of(stimuli, observer, offsets, noise, rng):
    events, trials = [], []
    for number, (stimulus, offset) in enumerate(zip(stimuli, offsets, strict=True)):
        own = stimulus.fixations.filter(observer=observer)
        x, y = (own["x", "y"].to_numpy() + offset + rng.normal(0, noise, (len(own), 2))).T
        ends = number * TRIAL_S + own["duration"].cum_sum()
        events.append(
            pl.DataFrame({"onset": ends - own["duration"], "offset": ends, "x": x, "y": y})
        )
        trials.append((str(number), number * TRIAL_S, (number + 1) * TRIAL_S, stimulus.name))
    return Recording(
        pl.DataFrame(schema=dict.fromkeys(("time", "x", "y"), pl.Float64)),
        screen=Screen(*SIZE),
        px_per_degree=PX_PER_DEGREE,
        vendor_events=pl.concat(events).with_columns(kind=pl.lit("fixation"), eye=pl.lit("both")),
        trials=pl.DataFrame(trials, ["trial", "onset", "offset", "stimulus"], orient="row"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="dinov2")
    parser.add_argument("--images", type=int, default=40)
    arguments = parser.parse_args()
    stimuli = load_osie("test")[: arguments.images]
    model = Remembering(saliency.load_model(arguments.model))
    for size, noise in ((70, 40), (0, 40), (0, 0)):
        left = []
        for observer in range(15):
            rng = np.random.default_rng(observer)
            angles = rng.uniform(0, 2 * np.pi, len(stimuli))[np.arange(len(stimuli)) // 4]
            offsets = size * np.c_[np.cos(angles), np.sin(angles)]
            recording = recording_of(stimuli, f"{observer:02}", offsets, noise, rng)
            after = saliency.correct_drift(recording, FOLDER / "stimuli", model=model).vendor_events
            moved = (recording.vendor_events["x", "y"] - after["x", "y"]).to_numpy()
            planted = offsets[(after["onset"] // TRIAL_S).cast(int).to_numpy()]
            left.append(np.linalg.norm(planted - moved, axis=1).mean())
        share = f" ({np.mean(left) / size:.0%})" if size else ""
        print(
            f"offset {size} px, noise {noise} px: {np.mean(left):.1f} px off{share}, "
            f"{max(left):.1f} for the worst observer"
        )


if __name__ == "__main__":
    main()
