"""The default model on six clips, at fixation onsets: python -m benchmarks.saliency.video"""

from dataclasses import replace

from benchmarks.saliency.clips import load_clips
from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.saliency import evaluate
from gazelab.saliency.deep.adapting import Adapter


def main():
    shipped, clips = default_model(__doc__), load_clips()
    stills = replace(shipped, film=replace(shipped.film, weights=(1, 0, 0, 0), smoothing_ms=1))
    adapt = Adapter(shipped, clips, seed=0, progress=None)
    fitted = {clip: adapt([other for other in clips if other is not clip]) for clip in clips}
    models = {"stills only": stills, "shipped": shipped, "fitted, clip left out": fitted.get}
    result = evaluate(models, clips)
    show(result.table())
    for metric in ("itti", "nss"):
        show(result.scores.pivot("model", index="stimulus", values=metric))
    print("Fitted weights:", *(model.film.weights for model in fitted.values()), sep="\n")


if __name__ == "__main__":
    main()
