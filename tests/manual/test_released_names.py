"""Programs that follow a released manual keep working. Each release adds to the list."""

import pkgutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow  # Some of the names import PyTorch.

LINES = Path(__file__).with_name("released_names.txt").read_text().splitlines()
NAMES = dict(line.split(": ") for line in LINES)
# No longer where release 0.3 said. Each needs an upgrade step in the changelog.
MOVED = {
    "formats.device_motion": "formats.datasets.gazecapture",
    "formats.gazecapture.read_subject": "formats.datasets.gazecapture.read_subject",
    "itracker.recurrent": "itracker.networks.recurrent",
    "itracker.activations.strongest_activations": "itracker.evaluation.strongest_activations",
    "itracker.baselines.regress": "itracker.evaluation.baselines.regress",
    "itracker.personal.calibrate_people": "itracker.evaluation.calibration.calibrate_people",
    "itracker.retraining.Retraining": "itracker.evaluation.retraining.Retraining",
    "saliency.neural.align_spikes": "saliency.data.spikes.align_spikes",
}


@pytest.mark.parametrize("path", NAMES)
def test_the_released_names_still_import(path):
    for name in NAMES[path].split():
        released = f"{path}.{name}".removeprefix("gazelab.")
        pkgutil.resolve_name(f"gazelab.{MOVED.get(released, released)}")
