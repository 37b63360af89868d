"""Why the wearer acted: from triplets and behaviour coding to the causes (Zhao et al., 2022)."""

from gazelab.attention.causes.evaluation import Evaluation, evaluate
from gazelab.attention.causes.explanation import CAVEAT, Explanation, explain
from gazelab.attention.causes.recordings import Described, read_described
from gazelab.attention.causes.statistics import (
    anova_across_wearers,
    score_by_trial,
    share_attending,
)
from gazelab.attention.causes.study import Study, load_study

__all__ = [
    "CAVEAT",
    "Described",
    "Evaluation",
    "Explanation",
    "Study",
    "anova_across_wearers",
    "evaluate",
    "explain",
    "load_study",
    "read_described",
    "score_by_trial",
    "share_attending",
]
