"""A study's methods paragraph, from those of its recordings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from gazelab.core.provenance import __version__
from gazelab.events.measures.time_course.clusters import ALPHA, RESAMPLES, SUSTAINED_MS
from gazelab.events.measures.time_course.epochs import BIN_MS
from gazelab.events.measures.time_course.pupil import default_baseline
from gazelab.events.measures.trials import find_variable
from gazelab.formats.web.jspsych import FAILED_VALIDATION
from gazelab.report.formatting import count, percent, rounded
from gazelab.report.study_report import StudyResults
from gazelab.study.cache import AnalysedRecording
from gazelab.study.design import Design
from gazelab.study.results.roles import OTHERS
from gazelab.study.settings import Settings
from gazelab.study.variables import NOT_KEPT

_MOST_SENTENCES = 30
_NUMBER = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)(?![\w]|\.\d)")


def study_methods(
    analysed: Sequence[AnalysedRecording],
    design: Design,
    settings: Settings,
    results: StudyResults,
    record: Mapping[str, Any],
) -> str:
    sentences = [*_data(results), *_procedures(analysed), *_exclusions(design, settings, results)]
    sentences += [*_epochs(design, settings, results), *_cluster_tests(results, settings)]
    if "windows.csv" in results.files:
        windows = f"PERCLOS windows were {settings.window:g} s long, one every {settings.step:g} s."
        _add_to(sentences, "PERCLOS was", windows)
    if results.maps:
        _add_to(sentences, "Heat maps", "In group heat maps, each participant had the same weight.")
    if "skipping_rate" in results.participants.columns:
        skipping = (
            "A word was skipped if a later one was fixated first, and then had no gaze duration or "
            "go-past time."
        )
        _add_to(sentences, "Fixations ", skipping)
    if "saliency" in record:
        sentences.append(
            f"Fixations were scored under the saliency model {record['saliency']}, in bits over a "
            "centre bias that was fitted to the other stimuli."
        )
    if OTHERS in results.means["level"]:
        sentences.append("Roles were compared with the mean of the areas that had none.")
    if len(tests := results.comparisons):
        names = {"paired": "paired t tests", "welch": "Welch's t tests"}
        used = " and ".join(name for test, name in names.items() if test in tests["test"])
        sentences.append(
            f"Measures were averaged over trials for each participant and condition, and compared "
            f"with two-sided {used}, with Holm's correction over all the tests of a factor."
        )
    return " ".join(sentences)


def _add_to(sentences: list[str], start: str, more: str) -> None:
    """Right after the last sentence on the same subject."""
    places = [place for place, sentence in enumerate(sentences, 1) if sentence.startswith(start)]
    sentences.insert(max(places, default=len(sentences)), more)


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
    if len(errors := used["accuracy_px"].drop_nulls()):
        known, px = count(len(errors), "recording"), errors.to_frame().median().item()
        yield f"The median validation error was {px:.0f} px of the browser's window ({known})."


def _procedures(analysed: Sequence[AnalysedRecording]) -> Iterator[str]:
    """Each sentence once, with the range of its numbers, and for how many recordings it holds."""
    said: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for one in analysed:
        text = one.facts["procedure"].replace(f" by gazelab {__version__}", "")
        text = text.replace("with its learned", "with gazelab's learned")
        for sentence in filter(None, dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", text))):
            parts = _NUMBER.split(sentence)
            said[tuple(parts[::2])].append(parts[1::2])
    common = sorted(said, key=lambda words: -len(said[words]))[:_MOST_SENTENCES]
    for words in (words for words in said if words in common):
        ranges = [
            " to ".join(dict.fromkeys([min(numbers, key=float), max(numbers, key=float)]))
            for numbers in zip(*said[words], strict=True)
        ]
        sentence = "".join(map("".join, zip(words, [*ranges, ""], strict=True)))
        some = f" ({len(said[words])} of {len(analysed)} recordings)."
        yield sentence if len(said[words]) >= len(analysed) else sentence.removesuffix(".") + some


def _epochs(design: Design, settings: Settings, results: StudyResults) -> Iterator[str]:
    if results.epochs.is_empty():
        return
    if not (align := settings.align):
        yield "Time 0 was the onset of the stimulus."
    elif settings.epoch_table:
        yield f"Time 0 was each onset in {settings.epoch_table.name}."
    elif find_variable(design.trials, align):
        yield f"Time 0 was each trial's {align}."
    else:
        yield f"Time 0 was each message that matched \u201c{align}\u201d."
    if settings.periods:
        spans = (
            f"{name} ({' to '.join(e if isinstance(e, str) else f'{e:g} ms' for e in edges)})"
            for name, edges in settings.periods.items()
        )
        yield f"The interest periods were {', '.join(spans)}."
    if not results.courses:
        return
    span = " from {:g} to {:g} ms".format(*settings.epoch_ms) if settings.epoch_ms else ""
    yield (
        f"Epochs were divided into bins of {settings.bin_ms or BIN_MS:g} ms{span}, and averaged "
        "for each participant and condition; intervals are 95% t intervals over participants."
    )
    if not all(one.is_pupil for one in results.courses):
        yield "A bin's shares leave out lost gaze."
    if "rejection" in results.epochs.columns:
        used = results.epochs.filter(~pl.col("excluded"))
        first, last = settings.baseline_ms or default_baseline(settings.epoch_ms)
        if settings.pupil_gaze_correction:
            yield "Pupil size was corrected for gaze position by a quadratic fit to its logarithm."
        yield (
            f"Pupil size is the {'' if settings.baseline == 'difference' else 'percent '}change "
            f"from each epoch's median over {first:g} to {last:g} ms. Epochs with most of that "
            f"baseline missing, or over {settings.max_interpolated:.0%} filled in or missing, were "
            f"rejected ({used['rejection'].count():,} of {len(used):,})."
        )


def _cluster_tests(results: StudyResults, settings: Settings) -> Iterator[str]:
    if any(one.pairs for one in results.courses):
        yield (
            "Curves were compared by two-sided cluster permutation tests (Maris & Oostenveld, "
            f"2007) on the summed t of neighbouring bins with p < {ALPHA:g}, with "
            f"{settings.permutations:,} permutations of participants, or all if there were fewer."
        )
    if any(len(one.divergence) for one in results.courses):
        yield (
            f"Where they differed, the divergence point is the start of the first "
            f"{SUSTAINED_MS} ms of such bins, with a percentile interval from {RESAMPLES:,} "
            "resamples of participants."
        )


def _exclusions(design: Design, settings: Settings, results: StudyResults) -> Iterator[str]:
    error = f" or an error over {settings.max_error_deg:g}\u00b0" if settings.max_error_deg else ""
    recordings = design.recordings
    by_hand, in_all = recordings.select(pl.sum("by_hand", "excluded")).row(0)
    trials = design.trials.join(recordings.filter("excluded"), "recording", "anti")
    if settings.keep:
        rules = (f"{name} was {' or '.join(values)}" for name, values in settings.keep.items())
        yield f"Data were used only where {' and '.join(rules)}."
        trials = trials.filter(pl.col("exclusion").ne_missing(NOT_KEPT))
    if error or recordings["loss"].count():  # A list of fixations says nothing of loss.
        yield (
            f"Recordings with a loss over {settings.max_loss:.0%}{error} were excluded "
            f"({in_all - by_hand}), as were trials of the others with a loss over "
            f"{settings.max_trial_loss:.0%} ({trials['excluded'].sum():,} of {len(trials):,})."
        )
    if set(recordings["perclos_definition"]) - {None, "tracker"}:
        yield "These limits were not applied to PERCLOS from lid opening."
    if failed := int((recordings["exclusion"] == FAILED_VALIDATION).sum()):
        yield f"The experiment itself excluded {count(failed, 'recording')} at its validation."
    if others := by_hand - failed:
        yield f"For other reasons, {count(others, 'recording')} did not count."
    if results.failed:
        yield f"{count(len(results.failed), 'file')} could not be analysed."
