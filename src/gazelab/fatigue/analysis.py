"""The whole way from a recording or a table to the results that the fatigue commands write."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.provenance import provenance, with_parameters
from gazelab.core.recording import Recording
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.agreement import Agreement, agreement
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.eog.alignment import Alignment
from gazelab.fatigue.eog.alignment import align as align_clocks
from gazelab.fatigue.eog.features import eog_features
from gazelab.fatigue.eog.movements import Movements, as_movements
from gazelab.fatigue.model.evaluation import Evaluation, evaluate, grade, read_predictions
from gazelab.fatigue.model.sessions import read_sessions, with_people
from gazelab.fatigue.perclos import MIN_VALID, closures, eye_measures, overall_perclos
from gazelab.fatigue.windows import Windows


@dataclass(frozen=True, eq=False)
class PerclosAnalysis:
    """The result of `analyse_perclos`.

    Attributes:
        name: The recording's, for headings.
        table: The windows, as from `eye_measures`.
        closures: Each blink and microsleep, as from `closures`.
        overall: The whole recording, as from `overall_perclos`.
        agreement: With the second record, if there was one.
        provenance: The version, parameters and models, and a `text` for a methods section.
    """

    name: str
    table: pl.DataFrame
    closures: pl.DataFrame
    overall: dict[str, Any]
    agreement: Agreement | None
    provenance: dict[str, Any]

    @property
    def text(self) -> str:
        """A summary of a few lines."""
        table, whole, kinds = self.table, self.overall, self.closures["kind"]
        lines = [
            f"{len(table)} windows, {table['perclos'].null_count()} with too little observed.",
            f"Whole recording: PERCLOS {whole['perclos']:.3f} with {whole['valid']:.1%} observed; "
            f"{(kinds == 'blink').sum()} blinks, {(kinds == 'microsleep').sum()} microsleeps.",
            whole["text"],
        ]
        return "\n".join([*lines, str(self.agreement)] if self.agreement else lines)


def analyse_perclos(
    recording: Recording,
    definition: str | None = None,
    windows: Windows | None = None,
    *,
    min_valid: float = MIN_VALID,
    longest_loss_s: float | None = None,
    open_level: float | None = None,
    shut_level: float | None = None,
    compare: Recording | None = None,
    compare_definition: str | None = None,
    offset_s: float | None = None,
) -> PerclosAnalysis:
    """PERCLOS, blinks and microsleeps of one recording, and their agreement with a second.

    Args:
        recording: From `read_eyes` or `gazelab.read`.
        definition: As in `eye_closure`, as are the three after `min_valid`.
        windows: By default 60 s every 10 s.
        min_valid: A window with a smaller observed share has no value.
        longest_loss_s: A tracker's longer loss is absence.
        open_level: The open eye's lid opening. It holds for `compare` only if that is `recording`.
        shut_level: The same for the shut eye.
        compare: A second record of the same sitting, or `recording` itself.
        compare_definition: The definition for `compare`.
        offset_s: When `compare` starts, on the first clock. By default found from shared blinks.

    Examples:
        >>> from gazelab.simulate.drowsy import drowsy_session
        >>> found = analyse_perclos(drowsy_session(120).tracker)
        >>> found.overall["definition"], sorted(found.closures.columns)
        ('tracker', ['duration', 'kind', 'offset', 'onset'])
    """
    if compare is None and (compare_definition or offset_s is not None):
        raise InputError("Give the second record as `compare`.")
    windows, agreed = windows or Windows(), None
    levels = {"open_level": open_level, "shut_level": shut_level}
    closure = eye_closure(recording, definition, longest_loss_s=longest_loss_s, **levels)
    table = eye_measures(recording, closure, windows, min_valid=min_valid)
    if compare is not None:
        levels = levels if compare is recording else {}
        other = eye_closure(compare, compare_definition, longest_loss_s=longest_loss_s, **levels)
        agreed = agreement(closure, other, windows, offset_s=offset_s, min_valid=min_valid)
    whole = overall_perclos(closure)
    settings = {**whole["parameters"], "windows": asdict(windows), "min_valid": min_valid}
    made = provenance(settings, whole["models"]) | {"text": whole["text"]}
    return PerclosAnalysis(closure.name, table, closures(closure), whole, agreed, made)


@dataclass(frozen=True, eq=False)
class EogAnalysis:
    """The result of `analyse_eog`.

    Attributes:
        table: The windows, as from `eog_features`.
        movements: The events behind them.
        alignment: Of the two clocks, if there was an eye tracker.
        provenance: The version and the parameters.
    """

    table: pl.DataFrame
    movements: Movements
    alignment: Alignment | None
    provenance: dict[str, Any]

    @property
    def text(self) -> str:
        """A summary of a few lines."""
        text = f"{len(self.table)} windows\n{self.movements.text}"
        if self.alignment:
            text += f"\n{self.alignment.text} {self.table['perclos'].count()} windows have PERCLOS."
        return text


def analyse_eog(
    source: Eog | Movements,
    eyes: Recording | None = None,
    *,
    windows: Windows | None = None,
    definition: str | None = None,
    align: str = "auto",
    offset_s: float | None = None,
    person: str | None = None,
) -> EogAnalysis:
    """`eog_features`, with the alignment of the clocks and the provenance.

    Args:
        source: From `read_eog`, or its `Movements`.
        eyes: An eye tracker's recording of the same sitting, to add PERCLOS.
        windows: By default 60 s every 10 s.
        definition: Of PERCLOS, as in `eye_closure`.
        align: How the clocks are matched: "auto", "markers" or "blinks".
        offset_s: Instead, the tracker's time at EOG time 0.
        person: Whose session it is.

    Examples:
        >>> from gazelab.simulate.drowsy import drowsy_session
        >>> session = drowsy_session(120)
        >>> analyse_eog(session.eog, session.tracker).alignment.method
        'markers'
    """
    if eyes is None and (definition or offset_s is not None or align != "auto"):
        raise InputError("`definition`, `align` and `offset_s` need the tracker: give `eyes`.")
    if offset_s is not None and align != "auto":
        raise InputError("`offset_s` replaces `align`. Give one of them.")
    found, windows, clocks = as_movements(source), windows or Windows(), None
    parameters: dict[str, Any] = {"windows": asdict(windows)}
    if eyes is not None:
        clocks = (
            align_clocks(found, eyes, align, definition=definition)
            if offset_s is None
            else Alignment(offset_s)
        )
        parameters["alignment"] = asdict(clocks)
    table = eog_features(
        found, eyes, windows=windows, definition=definition, alignment=clocks, person=person
    )
    return EogAnalysis(table, found, clocks, with_parameters(found.provenance, **parameters))


def evaluate_tables(
    paths: Sequence[str | Path],
    protocol: str = "paper",
    *,
    folds: int = 5,
    gap_s: float | None = None,
    people: Sequence[str] = (),
    against: Sequence[str | Path] = (),
    offset_s: float = 0.0,
) -> Evaluation:
    """`grade` the files if they hold a column `prediction`, and else `evaluate` the model on them.

    Args:
        paths: Tables of features or of a detector's predictions, or SEED-VIG's folder or files.
        protocol: As in `evaluate`, as are the next two.
        folds: How many, for the protocol "folds".
        gap_s: Between training and test windows.
        people: Whose each session is, if the tables do not say.
        against: For each table of predictions, the table of PERCLOS to grade it by.
        offset_s: The time in `against` at the predictions' time 0.
    """
    if offset_s and not against:
        raise InputError("`offset_s` shifts predictions against a PERCLOS table. Give `against`.")
    sessions = read_predictions(paths, against, offset_s) if against else read_sessions(paths)
    run = grade if any("prediction" in session.table for session in sessions) else evaluate
    return run(with_people(sessions, people), protocol, folds=folds, gap_s=gap_s)
