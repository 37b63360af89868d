"""DINOv2's features on disk, so that only a script's first run waits for them."""

import argparse
from pathlib import Path

from gazelab.saliency import load_model


def features_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--features",
        type=Path,
        default=Path("build/saliency-features"),
        help="where features are kept between runs, at 5 MB a picture",
    )
    return parser.parse_args().features


def default_model(description):
    model = load_model()
    model.features.folder = features_folder(description)
    return model
