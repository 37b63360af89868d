"""The default model on six clips, at fixation onsets: python -m benchmarks.saliency.video"""

from benchmarks.saliency.clips import load_clips
from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.saliency import evaluate
from gazelab.saliency.models.dinov2_fitting import Adapter


def main():
    shipped, clips = default_model(__doc__), load_clips()
    adapt = Adapter(shipped, clips, seed=0, progress=None)
    fitted = {clip: adapt([other for other in clips if other is not clip]) for clip in clips}
    print(*(model.film for model in fitted.values()), sep="\n", flush=True)
    models = {"shipped": shipped, "fitted, clip left out": fitted.get}
    result = evaluate(models, clips)
    show(result.table())
    for metric in ("information_gain", "nss"):
        show(result.scores.pivot("model", index="stimulus", values=metric))


if __name__ == "__main__":
    main()
