"""How well predictions follow PERCLOS on windows that were not trained on, beside baselines."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.provenance import provenance
from gazelab.fatigue.model import FatigueModel
from gazelab.fatigue.model.sessions import (
    PROTOCOLS,
    Session,
    Sessions,
    as_sessions,
    named,
    shared_features,
    splits,
    usual_gap,
)
from gazelab.fatigue.windows import mean_in
from gazelab.formats.datasets.windows import read_window_table

Estimator = Callable[[Session], Floats]
_FEWEST_TO_CORRELATE, _FEW_INDEPENDENT = 3, 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Held-out scores of a fatigue model or detector.

    Attributes:
        scores: A row per test segment: `session`, `segment`, `windows`, `mse`, `r`, and
            `baseline_mse` for the training mean. A model also has `linear_mse` and `linear_r`.
        windows: Each window's `session`, `onset`, `offset`, `perclos` (the label), `role` (train,
            gap or test), `segment`, `prediction` and `baseline`.
        provenance: The version and the parameters.
    """

    scores: pl.DataFrame
    windows: pl.DataFrame
    provenance: Mapping[str, Any]

    @property
    def means(self) -> dict[str, float | None]:
        """Over the test segments. A correlation with a constant is undefined, and is left out."""
        return self.scores.select(pl.col("^(.*mse|.*_r|r)$").mean()).row(0, named=True)

    @property
    def findings(self) -> list[str]:
        """What a reader should know before quoting the means."""
        scores, means, lines = self.scores, self.means, []
        if (means["mse"] or 0) > (means["baseline_mse"] or 0):
            lines.append("The error is greater than that of always predicting the training mean.")
        if undefined := scores["r"].null_count():
            lines.append(
                f"{undefined} of {len(scores)} segments have no correlation, since PERCLOS or the "
                "prediction is constant or missing there. The mean leaves them out."
            )
        tested = self.windows.filter(pl.col("role") == "test").drop_nulls("perclos")
        if missing := tested["prediction"].null_count():
            lines.append(f"{missing} of {len(tested)} test windows have no prediction.")
        lengths = tested.group_by("session", "segment").agg(pl.max("offset") - pl.min("onset"))
        apart = np.median(lengths["offset"]) / self.provenance["parameters"]["window_s"]
        if apart < _FEW_INDEPENDENT:
            lines.append(
                f"A test segment is only {apart:.0f} windows long without overlap, so one "
                "segment's correlation can be large by chance."
            )
        return lines

    @property
    def text(self) -> str:
        given = self.provenance["parameters"]
        gap = f" Training windows stayed {given['gap_s']:g} s clear of test windows."
        what = "Support vector regression" if given["features"] else "The detector"
        label = f"PERCLOS ({given['definition']})" if given["definition"] else "PERCLOS"
        return (
            f"{what} was scored against {label} in windows of {given['window_s']:g} s: "
            f"{PROTOCOLS[given['protocol']]}.{gap * (given['protocol'] != 'people')}"
        )


def evaluate(
    given: Sessions, protocol: str = "paper", *, folds: int = 5, gap_s: float | None = None
) -> Evaluation:
    """Fit and test the model. Scaling, filling and the search see the training windows only.

    Args:
        given: A table from `eog_features` with PERCLOS, such tables by name, or `read_sessions`.
        protocol: "paper" for six alternating segments at 7:3, "folds" for contiguous folds, or
            "people" to leave each person out.
        folds: How many, for the protocol "folds".
        gap_s: Between training and test windows. By default a window's length.
    """
    sessions = as_sessions(given)
    features = shared_features(sessions)

    def train(parts: Sequence[Session]) -> dict[str, Estimator]:
        model = FatigueModel.fit(parts, features)
        return {"prediction": model.estimate, "linear": _ridge(parts, model)}

    return _run(sessions, features, train, protocol, folds, gap_s)


def grade(
    given: Sessions, protocol: str = "paper", *, folds: int = 5, gap_s: float | None = None
) -> Evaluation:
    """Score another detector on the same test segments as `evaluate`, whose arguments it takes.

    The tables need a column `prediction` beside PERCLOS, as `with_perclos` makes them.
    """
    sessions = as_sessions(given)
    predictions = np.concatenate([session.numbers("prediction") for session in sessions])
    detector = {"prediction": lambda session: session.numbers("prediction")}
    result = _run(sessions, [], lambda _: detector, protocol, folds, gap_s)
    if np.nanmedian(np.abs(predictions)) > 1 or np.nanmax(np.abs(predictions)) > 2:
        warnings.warn(
            "The predictions are not shares from 0 to 1, so only their correlation is scored.",
            GazelabWarning,
            stacklevel=2,
        )
        return replace(result, scores=result.scores.with_columns(pl.col("mse") * None))
    return result


def _run(
    sessions: list[Session],
    features: list[str],
    train: Callable[[Sequence[Session]], Mapping[str, Estimator]],
    protocol: str,
    folds: int,
    gap_s: float | None,
) -> Evaluation:
    sessions = [_labelled_span(session) for session in sessions]
    scores, tested, trained = [], [], []
    for split in splits(sessions, protocol, folds, gap_s):
        parts = [sessions[at].where(rows) for at, rows in split.train.items() if rows.any()]
        known = np.concatenate([[], *(part.label[np.isfinite(part.label)] for part in parts)])
        if not len(known):
            raise InputError(
                f"{sessions[min(split.test)].name} is too short: the gaps leave no window to "
                "train on. Give a longer recording, or make the features with a shorter window."
            )
        estimators = train(parts)
        trained += [_windows(part).select("session", "onset") for part in parts]
        for at, segments in split.test.items():
            for segment in np.unique(segments[segments > 0]).tolist():
                part = sessions[at].where(segments == segment)
                estimates = {name: estimate(part) for name, estimate in estimators.items()}
                estimates["baseline"] = np.full(len(part.table), known.mean())
                place = {"session": part.name, "segment": segment}
                scores.append(place | _scores(part.label, estimates))
                columns = pl.DataFrame(estimates, nan_to_null=True).with_columns(segment=segment)
                tested.append(_windows(part).select("session", "onset").hstack(columns))
    table = pl.DataFrame(scores, nan_to_null=True).fill_nan(None)
    if not table["windows"].sum():
        raise InputError(
            f"{sessions[0].name}: no test window has both PERCLOS and a prediction. "
            "Check that the two are on one clock."
        )
    parameters = {
        "protocol": protocol,
        **({"folds": folds} if protocol == "folds" else {}),
        "gap_s": max(map(usual_gap, sessions)) if gap_s is None else gap_s,
        "window_s": sessions[0].window_s,
        "definition": sessions[0].definition,
        "features": features,
    }
    return Evaluation(table, _roles(sessions, tested, trained), provenance(parameters, {}))


def _labelled_span(session: Session) -> Session:
    """Segments divide the time that has PERCLOS, since one device often starts before the other."""
    known = np.flatnonzero(np.isfinite(session.label))
    if not len(known):
        raise InputError(f"{session.name} has PERCLOS in no window. Check the eye tracker's file.")
    return replace(session, table=session.table[known[0] : known[-1] + 1])


def _windows(session: Session) -> pl.DataFrame:
    label = pl.Series("perclos", session.label, nan_to_null=True)
    return session.table.select(pl.lit(session.name).alias("session"), "onset", "offset", label)


def _roles(
    sessions: list[Session], tested: list[pl.DataFrame], trained: list[pl.DataFrame]
) -> pl.DataFrame:
    place = ["session", "onset"]
    used = pl.concat(trained).unique().with_columns(role=pl.lit("train"))
    table = pl.concat(map(_windows, sessions)).join(used, place, "left", maintain_order="left")
    table = table.join(pl.concat(tested), place, "left", maintain_order="left")
    is_test = pl.col("segment").is_not_null()
    return table.with_columns(
        role=pl.when(is_test).then(pl.lit("test")).otherwise(pl.col("role").fill_null("gap"))
    )


def _scores(label: Floats, estimates: Mapping[str, Floats]) -> dict[str, float]:
    known = np.isfinite(label) & np.isfinite(estimates["prediction"])
    scores: dict[str, float] = {"windows": int(known.sum())}
    for name, prefix in (("prediction", ""), ("baseline", "baseline_"), ("linear", "linear_")):
        if name not in estimates:
            continue
        truth, estimate = label[known], estimates[name][known]
        scores[f"{prefix}mse"] = float(np.mean((estimate - truth) ** 2)) if len(truth) else np.nan
        if name != "baseline":
            varies = (
                len(truth) >= _FEWEST_TO_CORRELATE and min(np.ptp(truth), np.ptp(estimate)) > 1e-9
            )
            scores[f"{prefix}r"] = float(np.corrcoef(truth, estimate)[0, 1]) if varies else np.nan
    return scores


def _ridge(parts: Sequence[Session], model: FatigueModel) -> Estimator:
    """A straight line through the same features shows what the kernel adds."""
    from sklearn.linear_model import Ridge

    def standardised(session: Session) -> Floats:
        rows = session.matrix(model.features)
        filled = np.where(np.isnan(rows), model.fill, rows)
        return np.asarray((filled - model.machine.centre) / model.machine.scale)

    usable = np.concatenate([part.usable(model.features) for part in parts])
    rows = np.concatenate([standardised(part) for part in parts])[usable]
    line = Ridge(alpha=0.03 * len(rows)).fit(rows, np.concatenate([p.label for p in parts])[usable])
    return lambda session: np.asarray(line.predict(standardised(session)).clip(0, 1))


def read_predictions(
    paths: Sequence[str | Path], against: Sequence[str | Path], offset_s: float = 0.0
) -> list[Session]:
    """Each table of predictions with the PERCLOS table in the same place of the other list."""
    if len(paths) != len(against):
        raise InputError(
            f"There are {len(paths)} tables of predictions and {len(against)} of PERCLOS. Give "
            "`against` one for each, in order."
        )
    files = named([Path(path) for path in paths])
    return [
        with_perclos(
            read_window_table(file), read_window_table(other), offset_s=offset_s, name=name
        )
        for (name, file), other in zip(files.items(), against, strict=True)
    ]


def with_perclos(
    predictions: pl.DataFrame,
    perclos: pl.DataFrame,
    *,
    column: str = "prediction",
    offset_s: float = 0.0,
    name: str = "The predictions",
) -> Session:
    """Put another detector's predictions beside PERCLOS, for `grade`.

    Args:
        predictions: With `onset` and `offset`, they are read off at the middle of each PERCLOS
            window. With `time` instead, they are averaged over it. Times are seconds.
        perclos: The table of `perclos`.
        column: The one that holds the predictions.
        offset_s: The tracker's time at their time 0.
        name: For messages and the scores.
    """
    reference = Session(f"The PERCLOS for {name}", perclos)
    onset, offset = reference.numbers("onset"), reference.numbers("offset")
    if {"onset", "offset"} <= set(predictions.columns):
        own = Session(name, predictions)
        middles = (own.numbers("onset") + own.numbers("offset")) / 2 + offset_s
        values = _read_off((onset + offset) / 2, middles, own.numbers(column))
    else:
        if not all(
            c in predictions and predictions[c].dtype.is_numeric() for c in ("time", column)
        ):
            raise InputError(f"{name} need numbers in the columns time and {column}. Add them.")
        time, moments = predictions.drop_nulls("time").select("time", column).cast(pl.Float64)
        values = mean_in(reference.table, time + offset_s, moments)
    if not (np.isfinite(values) & np.isfinite(reference.label)).any():
        raise InputError(
            f"The clocks do not overlap: {name} has no prediction in the PERCLOS windows, which "
            f"run from {onset[0]:g} to {offset[-1]:g} s. Give times in seconds, and the tracker's "
            "time at their time 0 as `offset_s`."
        )
    paired = reference.table.with_columns(pl.Series("prediction", values, nan_to_null=True))
    return Session(name, paired)


def _read_off(wanted: Floats, middles: Floats, values: Floats) -> Floats:
    """Between neighbouring windows, but never across missing ones or beyond the ends."""
    order = np.argsort(middles)
    middles, values = middles[order], values[order]
    step = sampling_interval(middles)
    nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, wanted)
    distance = np.abs(middles[nearest] - wanted)
    between = np.interp(wanted, middles, values, left=np.nan, right=np.nan)
    between[distance > 0.51 * step] = np.nan
    return np.where(distance <= 0.01 * step, values[nearest], between)
