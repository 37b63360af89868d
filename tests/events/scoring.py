"""Agreement between event tables and labelled samples."""

import numpy as np

from gazelab import detect_events
from gazelab.events.kinds import EventKind, Label

SCORED = (Label.FIXATION, Label.SACCADE, Label.PSO, Label.PURSUIT)


def labels_at(events, time):
    """The `Label` of the event that holds each time."""
    if events.is_empty():
        return np.full(len(time), Label.NONE, dtype=np.int8)
    codes = np.array([Label[EventKind(kind).name] for kind in events["kind"]], dtype=np.int8)
    index = np.searchsorted(events["onset"].to_numpy(), time, side="right") - 1
    inside = (index >= 0) & (time < events["offset"].to_numpy()[index])
    return np.where(inside, codes[index], np.int8(Label.NONE))


def detected(trial, method="learned"):
    return labels_at(detect_events(trial.recording, method), trial.time)


def kappa(first, second):
    """Cohen's kappa of two yes-or-no series."""
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return ((first == second).mean() - chance) / (1 - chance)


def pooled_kappas(truth, found, kinds=SCORED):
    """One against the rest over all samples of all trials. NaN for a kind that was not coded."""
    truth, found = np.concatenate(truth), np.concatenate(found)
    return [kappa(truth == k, found == k) if (truth == k).any() else np.nan for k in kinds]


def matched(these, those, slack_s=0.06):
    """The share of `these` events whose middle is near the middle of one of `those`."""
    if these.is_empty() or those.is_empty():
        return np.nan if these.is_empty() else 0.0
    these, those = (((each["onset"] + each["offset"]) / 2).to_numpy() for each in (these, those))
    return (np.abs(these[:, None] - those).min(axis=1) <= slack_s).mean()
