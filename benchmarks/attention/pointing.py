"""Pointing in seven photos and their copies, and false pointing in clips where nobody points.

python -m benchmarks.attention.pointing [--folder DIR]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from gazelab import Recording
from gazelab.attention import PictureDescriber, describe
from gazelab.media.images import read_still
from gazelab.wearable import open_footage

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "wearable"
# From the photos' SOURCE.md, where they are model-labelled. "Left and down" is left.
TRUTH = {2: None, 3: "left", 4: "right", 5: "wearer", 6: "right", 7: "right", 8: "wearer"}
MIRRORED = {"left": "right", "right": "left"}


def copies(image):
    yield "as they are", image
    yield "mirrored", np.ascontiguousarray(image[:, ::-1])
    yield "at 0.7 of the size", cv2.resize(image, None, None, 0.7, 0.7, cv2.INTER_AREA)
    large = cv2.resize(image, None, None, 2, 2, cv2.INTER_CUBIC)
    top, left = (1080 - large.shape[0]) // 2, 300
    margins = top, 1080 - large.shape[0] - top, left, 1920 - large.shape[1] - left
    yield "doubled, in a 1080p frame", cv2.copyMakeBorder(large, *margins, 0, value=(110,) * 3)


def photos():
    describer, rows = PictureDescriber(), []
    for number, truth in TRUTH.items():
        photo = np.asarray(read_still(DATA / "pointing" / f"image{number}.jpeg", "RGB"))
        for copy, image in copies(photo):
            found = describer(image).filter(relation="pointing")["object"].first()
            wanted = MIRRORED.get(truth, truth) if copy == "mirrored" else truth
            rows.append({"copy": copy, "photo": number, "wanted": wanted, "found": found})
    for (copy,), own in pl.DataFrame(rows).group_by("copy", maintain_order=True):
        right = (own["wanted"] == own["found"]).sum()
        false = own.filter(pl.col("wanted").is_null())["found"].count()
        found = dict(own.select("photo", "found").iter_rows())
        print(f"{copy}: {right} of 6 right, {false} in the seventh. {found}")


def head_mounted():
    for source in [*sorted((DATA / "tobii_g3").glob("*.tsv")), DATA / "neon"]:
        yield source.stem[:8], source


def filmed():
    """People who walk, play and talk. Pointing does not depend on gaze, so that rests."""
    for name in ("BQMall", "BasketballPass", "BlowingBubbles", "FourPeople"):
        samples = pl.DataFrame({"time": np.arange(500) / 50, "x": 0.5, "y": 0.5})
        video = DATA.parent / "saliency" / "video" / "videos" / f"{name}.avi"
        yield name, open_footage(Recording(samples, "fraction"), video)


def clips(title, sources, folder):
    pointing = moments = 0
    for name, source in sources:
        scores = describe(source, folder / name).scores
        with_person = scores.filter(subject="person")["frame"].n_unique()
        false = scores.filter(pl.col("relation").str.starts_with("pointing"))["frame"].n_unique()
        total = scores["frame"].n_unique()
        print(f"  {name}: {false} of {total} frames, {with_person} with a person")
        pointing, moments = pointing + false, moments + total
    print(f"{title}: pointing in {pointing / moments:.1%} of {moments} frames")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the detections between runs")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    photos()
    with tempfile.TemporaryDirectory() as scratch:
        clips("Head-mounted clips", head_mounted(), folder or Path(scratch))
        clips("Films", filmed(), folder or Path(scratch))
