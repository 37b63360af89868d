"""The models of Schafer, Kakaradov and Chang on six clips, by clip and with the paper's split.

Run: python -m benchmarks.saliency.paper_method (about 10 minutes on one core)
"""

import polars as pl
from scipy import stats

from benchmarks.saliency.clips import load_clips
from gazelab.saliency.hmax.examples import collect
from gazelab.saliency.hmax.validation import SPLITS, validate_examples

METHODS = ("regression-20", "regression", "svm", "svm-recall", "feedback", "hmm")
SHOWN = ("itti", "nss", "auc_judd", "histogram_kl", "accuracy", "recall")


def show(result):
    summary = result.summary.filter(pl.col("metric").is_in(SHOWN)).drop_nulls("mean")
    for (model,), rows in summary.group_by("model", maintain_order=True):
        cells = (f"{r[1]} {r[2]:.2f} [{r[3]:.2f}, {r[4]:.2f}]" for r in rows.iter_rows())
        print(f"{model:16}", "  ".join(cells))
    plain = result.scores.filter(model="regression")
    for method in ("feedback", "hmm"):
        for metric in ("itti", "nss", "auc_judd"):
            own = result.scores.filter(model=method)[metric]
            if len(own):
                gains = (own - plain[metric]).to_numpy()
                low, high = stats.ttest_1samp(gains, 0).confidence_interval()
                print(
                    f"{method} less regression, {metric}: {gains.mean():+.3f} "
                    f"[{low:+.3f}, {high:+.3f}], better on {(gains > 0).sum()} of {len(gains)}"
                )


if __name__ == "__main__":
    examples = collect(load_clips())
    for split in SPLITS:
        print(f"\nSplit: {split}", flush=True)
        show(validate_examples(examples, METHODS, split=split))
