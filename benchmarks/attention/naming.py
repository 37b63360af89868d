"""How often `describe` names what is looked at, on the three Tobii Glasses 3 clips.

looked_at_labels.csv is model-labelled: every tenth frame that has gaze, by what lies under the
gaze, before any detector ran on these clips. Where the gaze covers two things, either counts.

python -m benchmarks.attention.naming [--folder DIR] [--words]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import polars as pl

from gazelab.attention import SceneSettings, Vocabulary, describe
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER

CLIPS = Path(__file__).resolve().parents[3] / "shared" / "data" / "wearable" / "tobii_g3"
LABELS = pl.read_csv(
    Path(__file__).with_name("looked_at_labels.csv"), schema_overrides={"clip": pl.String}
).with_columns(pl.col("names").str.split("|"))


def score(title, folder, with_words, **settings):
    parts = []
    for (clip,), labels in LABELS.group_by("clip", maintain_order=True):
        words = labels["names"].explode().unique().sort().to_list() if with_words else []
        found = describe(
            next(CLIPS.glob(f"{clip}*.tsv")),
            folder / clip,
            settings=SceneSettings(vocabulary=Vocabulary(objects=words), **settings),
        )
        parts.append(labels.join(found.frames.select("frame", "looked_at"), "frame"))
    names = pl.col("names")
    table = pl.concat(parts).with_columns(
        right=names.list.contains(pl.col("looked_at")).fill_null(False),
        known=names.list.set_intersection(list(COCO_BY_NUMBER.values())).list.len() > 0,
    )
    known = table.filter("known")
    print(
        f"{title}: {table['right'].sum()} of {len(table)} ({table['right'].mean():.0%}); "
        f"{known['right'].sum()} of the {len(known)} whose name is one of COCO's"
    )
    for row in table.filter(~pl.col("right")).iter_rows(named=True):
        print(
            f"  {row['clip']} {row['frame']}: {row['looked_at']}, not {' or '.join(row['names'])}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the detections between runs")
    parser.add_argument("--words", action="store_true", help="also with the labels as --objects")
    parser.add_argument("--mask", action="store_true", help="also with the paper's mask")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    commonest = LABELS["names"].explode().value_counts(sort=True).row(0)
    print(f"Always '{commonest[0]}': {commonest[1]} of {len(LABELS)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        score("Default", folder, False)
        if arguments.words:
            score("With each clip's words", folder / "words", True)
        if arguments.mask:
            score("With the mask", folder / "mask", False, weighting="mask")
