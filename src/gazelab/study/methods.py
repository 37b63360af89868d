"""A study's methods paragraph, from those of its recordings."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from gazelab.core.provenance import __version__
from gazelab.report.formatting import count, percent, rounded
from gazelab.report.study_report import StudyResults
from gazelab.study.cache import AnalysedRecording
from gazelab.study.design import Design
from gazelab.study.settings import Settings

_MOST_SENTENCES = 30


def study_methods(
    analysed: Sequence[AnalysedRecording],
    design: Design,
    settings: Settings,
    results: StudyResults,
    record: Mapping[str, Any],
) -> str:
    sentences = [*_data(results), *_procedures(analysed), *_exclusions(design, settings, results)]
    if "windows.csv" in results.files:
        sentences.append(
            f"PERCLOS windows were {settings.window:g} s long, one every {settings.step:g} s."
        )
    if "saliency" in record:
        sentences.append(
            f"Fixations were scored under the saliency model {record['saliency']}, in bits over a "
            "centre bias that was fitted to the other stimuli."
        )
    if results.maps:
        sentences.append("In group heat maps, each participant had the same weight.")
    if len(tests := results.comparisons):
        names = {"paired": "paired t tests", "welch": "Welch's t tests"}
        used = " and ".join(name for test, name in names.items() if test in tests["test"])
        sentences.append(
            f"Measures were averaged over trials for each participant and condition, and compared "
            f"with two-sided {used}, with Holm's correction over all the tests of a factor."
        )
    return " ".join(sentences)


def _data(results: StudyResults) -> Iterator[str]:
    recordings, people = results.recordings, results.participants
    extent = f"{count(len(recordings), 'recording')} of {count(len(people), 'participant')}"
    yield f"We analysed {extent} with gazelab {__version__}."
    if len(rates := recordings["rate_hz"].drop_nulls().to_numpy()):
        span = " to ".join(dict.fromkeys([rounded(rates.min()), rounded(rates.max())]))
        yield f"Gaze was sampled at {span} Hz, as measured from the time stamps."
    used = recordings.filter(~pl.col("excluded"))
    loss, accuracy = used.select(pl.median("loss", "accuracy")).row(0)
    if loss is not None:
        yield f"In the recordings used, the median loss, blinks included, was {percent(loss)}."
    if accuracy is not None:
        known = count(used["accuracy"].count(), "recording")
        yield f"The median validation or calibration error was {accuracy:.2f}\u00b0 ({known})."


def _procedures(analysed: Sequence[AnalysedRecording]) -> Iterator[str]:
    """Each sentence once. One that holds for only some recordings says for how many."""
    said = Counter(
        sentence
        for one in analysed
        for sentence in dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", one.facts["procedure"]))
        if sentence
    )
    common = dict(said.most_common(_MOST_SENTENCES))
    for sentence in (sentence for sentence in said if sentence in common):
        some = f" ({said[sentence]} of {len(analysed)} recordings)."
        yield sentence if said[sentence] == len(analysed) else sentence.removesuffix(".") + some


def _exclusions(design: Design, settings: Settings, results: StudyResults) -> Iterator[str]:
    error = f" or an error over {settings.max_error_deg:g}\u00b0" if settings.max_error_deg else ""
    recordings = design.recordings
    by_hand, in_all = recordings.select(pl.sum("by_hand", "excluded")).row(0)
    trials = design.trials.join(recordings.filter("excluded"), "recording", "anti")
    yield (
        f"Recordings with a loss over {settings.max_loss:.0%}{error} were excluded "
        f"({in_all - by_hand}), as were trials of the others with a loss over "
        f"{settings.max_trial_loss:.0%} ({trials['excluded'].sum():,} of {len(trials):,})."
    )
    if set(recordings["perclos_definition"]) - {None, "tracker"}:
        yield "These limits were not applied to PERCLOS from lid opening."
    if by_hand:
        yield f"For other reasons, {count(by_hand, 'recording')} did not count."
    if results.failed:
        yield f"{count(len(results.failed), 'file')} could not be analysed."
