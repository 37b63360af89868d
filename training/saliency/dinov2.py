"""Rebuild the shipped DINOv2 read-out and saccade model: python -m training.saliency.dinov2

Needs the extra `deep` and ../shared/data/saliency/osie. The test images are never read.
"""

import numpy as np

from benchmarks.saliency.kept_features import features_folder
from gazelab.saliency import CentreBias, fit_saccades
from gazelab.saliency.maps import size_of, values_at
from gazelab.saliency.models import SHIPPED, fingerprint, saccades, scored_points
from gazelab.saliency.models.dinov2 import DeepSaliency, FeatureSource
from gazelab.saliency.models.dinov2_backbone import HEADS, WIDTH
from gazelab.saliency.models.dinov2_readout import layer_shapes, read_out
from gazelab.saliency.models.dinov2_training import mean_bits, trained
from gazelab.saliency.models.film import FilmRecipe
from tests.saliency.osie import SIZE, load_osie

BLOCKS, HIDDEN = [5, 7, 9, 10, 11, 12], 32
SCHEDULE = {"epochs": 8, "rate": 6e-3, "habit_rate": 3e-3}


def untrained():
    random, weights = np.random.default_rng(0), {"centre": np.log(CentreBias.usual().grid)}
    for name, shape in layer_shapes(len(BLOCKS) * (WIDTH + HEADS), HIDDEN).items():
        reach = np.prod(shape[1:]) ** -0.5
        weights[f"{name}.weight"] = random.uniform(-reach, reach, shape)
        weights[f"{name}.bias"] = random.uniform(-reach, reach, shape[0])
    weights["quarters.weight"] *= 0.1
    habits = {"gain": 1, "log_blur_deg": np.log(0.37), "centre_weight": 0.5, "shift": (0, 0)}
    weights |= {f"habits.{name}": value for name, value in habits.items()}
    return {name: np.array(value, np.float32) for name, value in weights.items()}


def main():
    model = DeepSaliency(FeatureSource(BLOCKS, features_folder(__doc__)), untrained(), FilmRecipe())
    stimuli = load_osie("train", "validation")
    examples = [
        (model.features(one.image(), one.px_per_degree), scored_points(one) / SIZE)
        for one in stimuli
    ]
    split = len(load_osie("train"))

    # A first read-out leaves the validation images out. They show how well the recipe does, and
    # teach the saccade model how far to trust the density of a picture that is new.
    first = trained(model.readout, examples[:split], **SCHEDULE)
    bias = CentreBias.fit(stimuli[:split]).grid
    places = np.vstack([places for _, places in examples[split:]])
    baseline = np.log2(values_at(bias, places * size_of(bias)) * bias.size).mean()
    print(f"Validation: {mean_bits(first, examples[split:]) - baseline:.3f} bits", flush=True)
    maps = [read_out(first, tokens) for tokens, _ in examples]
    viewings = list(zip(stimuli, maps, strict=True))
    stepper = fit_saccades(viewings[:split], epochs=8)
    gains = [stepper.information_gain(found, bias, one) for one, found in viewings[split::4]]
    print(f"Next fixation, on a quarter of validation: {np.mean(gains):.3f} bits", flush=True)
    stepper = fit_saccades(viewings[split:], start=stepper, epochs=3)
    stepper.save(saccades.SHIPPED)

    model.readout = trained(model.readout, examples, **SCHEDULE)
    model.trained_on = frozenset(map(fingerprint, stimuli))
    model.save(SHIPPED["dinov2"])
    print(model.hashes() | {"saccades": stepper.sha256})


if __name__ == "__main__":
    main()
