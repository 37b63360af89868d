"""What every reader ends with: tables on the source's clock become a `Recording`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import polars as pl

from gazelab.core.arrays import floats
from gazelab.core.errors import InputError
from gazelab.core.intervals import within
from gazelab.core.provenance import __version__
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.formats.loss import stuck
from gazelab.formats.source import Source
from gazelab.formats.stamps import TICKS_PER_SECOND, restarts, usual_step

EYES = ("left", "right")
PREFIXES = ("", "left_", "right_")
_TIMES = ("time", "onset", "offset")
_STARTS = {"vendor_events": "onset", "messages": "time"}
_ORDER = ["time", "x", "y", "pupil", "openness", "confidence", "state", "block"]
_RATE_TOLERANCE = 0.1


@dataclass
class Draft:
    """A recording whose times are still the source's stamps, in `time_unit`.

    `origin` is the stamp that becomes time 0: by default the first sample's, or the first event's.
    `date` is the source's own text. `tables` are those of `gazelab.core.recording.tables`.
    """

    format: str
    time_unit: str
    samples: pl.DataFrame = field(default_factory=pl.DataFrame)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    unit: Unit = Unit.PX
    screen: Screen | None = None
    px_per_degree: tuple[float, float] | None = None
    origin: float | None = None
    date: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def finish(self, source: Source) -> Recording:
        samples = _combine_eyes(self._in_order(source))
        tables = {name: table for name, table in self.tables.items() if len(table)}
        if "vendor_events" in tables:
            tables["vendor_events"] = _sound_events(source, tables["vendor_events"])
        if "messages" in tables:
            tables["messages"] = (
                tables["messages"].drop_nulls("time").sort("time", maintain_order=True)
            )
        if samples.is_empty() and not len(tables.get("vendor_events", ())):
            source.note("it holds no samples and no events.")
        starts = [samples["time"]]
        starts += [tables[name][column] for name, column in _STARTS.items() if name in tables]
        first = next((start.min() for start in starts if start.count()), 0)
        origin: Any = first if self.origin is None else self.origin
        clock = {"origin": origin, "unit": self.time_unit, "date": self.date or None}
        metadata = {"format": self.format, "source": source.path.name, "clock": clock}
        metadata |= {name: value for name, value in self.metadata.items() if value is not None}
        metadata |= {"read_by": __version__, "notes": source.notes}
        seconds: dict[str, Any] = {
            name: self._in_seconds(table, origin) for name, table in tables.items()
        }
        recording = Recording(
            self._in_seconds(samples, origin),
            self.unit,
            self.screen,
            cast(Metadata, metadata),
            self.px_per_degree,
            **seconds,
        )
        declared = self.metadata.get("declared_rate_hz")
        if declared and (rate := recording.rate_hz) and abs(rate / declared - 1) > _RATE_TOLERANCE:
            source.note(
                f"it declares {declared:g} Hz, but its stamps show {rate:.4g} Hz and are used."
            )
        return recording

    def _in_order(self, source: Source) -> pl.DataFrame:
        samples = self.samples
        if not samples.width:
            return pl.DataFrame(schema={"time": pl.Float64})
        stamps = samples["time"]
        if stamps.null_count() == len(stamps):
            return samples
        if stamps.null_count():
            source.note(f"{stamps.null_count()} rows have no time stamp and are left out.")
            samples = samples.drop_nulls("time")
            stamps = samples["time"]
        if not stamps.is_sorted():
            if len(
                rows := restarts(stamps, self.time_unit, samples.get_column("block", default=None))
            ):
                raise InputError(
                    f"{source.path}: the clock goes back from {stamps[int(rows[0]) - 1]} to "
                    f"{stamps[int(rows[0])]} and runs through the same times again. If it holds "
                    "several recordings, save each in a file of its own."
                )
            source.note(f"{(stamps.diff() < 0).sum()} time stamps run backwards. Rows are sorted.")
            samples = samples.sort("time", maintain_order=True)
        if (different := (samples["time"][1:] != samples["time"][:-1]).sum() + 1) * 20 < len(
            samples
        ):
            raise InputError(
                f"{source.path}: {len(samples)} samples have only {different} different time "
                "stamps. Name a finer clock, as in `columns={'time': 'T'}`. If a spreadsheet "
                "rounded them, export the file again."
            )
        return samples

    def _in_seconds(self, table: pl.DataFrame, origin: float) -> pl.DataFrame:
        # NumPy's division is exact where Polars multiplies by a rounded reciprocal.
        ticks = TICKS_PER_SECOND[self.time_unit]
        if ticks == 1 and origin == 0 and table.schema.get("time") == pl.Float64:
            return table
        return table.with_columns(
            pl.Series(name, (table[name] - origin).cast(pl.Float64).to_numpy() / ticks)
            for name in _TIMES
            if name in table.columns and (name == "time" or "time" not in table.columns)
        )


def _sound_events(source: Source, events: pl.DataFrame) -> pl.DataFrame:
    sound = events.filter(pl.col("offset") >= pl.col("onset"))
    if len(sound) < len(events):
        source.note(f"{len(events) - len(sound)} events lack a start or an end and are left out.")
    return sound.sort("onset", maintain_order=True)


def _combine_eyes(samples: pl.DataFrame) -> pl.DataFrame:
    for prefix in PREFIXES:
        x, y, pupil = (f"{prefix}{name}" for name in ("x", "y", "pupil"))
        if x in samples and y in samples and not samples[x].is_null().equals(samples[y].is_null()):
            samples = lose(samples, pl.col(x).is_null() | pl.col(y).is_null(), x, y)
        if pupil in samples and (samples[pupil] <= 0).any():
            samples = lose(samples, pl.col(pupil) <= 0, pupil)
    for name in ("x", "y", "pupil", "openness"):
        eyes = [samples[f"{eye}_{name}"] for eye in EYES if f"{eye}_{name}" in samples]
        if name in samples or not (eyes or name in "xy"):
            continue
        samples = samples.with_columns(_combined(samples, eyes).alias(name))
    first = [name for name in _ORDER if name in samples]
    return samples.select(*first, *(samples[name] for name in samples.columns if name not in first))


def _combined(samples: pl.DataFrame, eyes: list[pl.Series]) -> pl.Series | pl.Expr:
    if len(eyes) < 2:
        return eyes[0] if eyes else pl.lit(None, pl.Float64)
    left, right = eyes
    mean = pl.select((pl.lit(left) + right) / 2).to_series()
    alone = (left.is_null() != right.is_null()).arg_true()
    if alone.is_empty():
        return mean
    # The eyes seldom agree, so one eye alone is moved to where the mean usually lies.
    # Otherwise each loss of an eye would look like a saccade.
    block = samples.get_column("block", default=0)
    both = pl.DataFrame({"block": block, "left": left, "right": right})
    half = (pl.col("right") - pl.col("left")).median() / 2 * ("openness" not in left.name)
    usual = both.gather_every(len(both) // 200_000 + 1).group_by("block").agg(half=half)
    rows = both[alone].join(usual, "block", "left", maintain_order="left")
    shift = rows["half"].fill_null(0)
    return mean.scatter(alone, (rows["left"] + shift).fill_null(rows["right"] - shift))


def lose(samples: pl.DataFrame, lost: pl.Expr | pl.Series, *columns: str) -> pl.DataFrame:
    """The samples with null in those of the `columns` that they have, wherever `lost` is true."""
    present = [name for name in columns if name in samples]
    return samples.with_columns(
        pl.when(lost).then(None).otherwise(pl.col(name)).alias(name) for name in present
    )


def without_stuck(source: Source, samples: pl.DataFrame) -> pl.DataFrame:
    for prefix in PREFIXES:
        x, y = f"{prefix}x", f"{prefix}y"
        if x in samples and y in samples:
            rows = stuck(floats(samples[x]), floats(samples[y]))
            if count := rows.sum():
                source.note(f"{count} samples sit on exactly one position, and are lost.")
                samples = lose(samples, pl.Series(rows), x, y)
    return samples


def eye_names(labels: pl.Series) -> pl.Series:
    """`left`, `right` and `both` for their usual spellings; other labels in lower case."""
    labels = labels.str.to_lowercase()
    forms = {"left": "l|left|os", "right": "r|right|od", "both": "b|both|binocular"}
    for name, form in forms.items():
        labels = labels.str.replace(f"^({form})([ _]?eye)?$", name)
    return labels


def runs(samples: pl.DataFrame, *labels: str, **summaries: pl.Expr) -> pl.DataFrame:
    """A row for each run of samples with the same labels, where the first label is not null.

    A run ends at the next sample, or one step after its last sample if a gap follows.
    """
    step = usual_step(samples["time"])
    time, following = pl.col("time"), pl.col("time").shift(-1)
    own_step = pl.lit(step).round().cast(pl.Int64) if samples["time"].dtype.is_integer() else step
    end = (
        pl.when((following - time).is_between(0, 2 * step))
        .then(following)
        .otherwise(time + own_step)
    )
    return (
        samples.with_columns(_end=end, _run=pl.struct(*labels).rle_id())
        .drop_nulls(labels[0])
        .group_by("_run", maintain_order=True)
        .agg(pl.col(*labels).first(), onset=time.min(), offset=pl.col("_end").max(), **summaries)
        .drop("_run")
    )


def labelled_events(samples: pl.DataFrame, eye: str, prefix: str = "") -> pl.DataFrame:
    """Events from samples that carry a `kind` and an `index`."""
    x, y = (pl.col(f"{prefix}{axis}") for axis in "xy")
    fixation, saccade = (pl.col("kind").first() == kind for kind in ("fixation", "saccade"))
    events = runs(
        samples,
        "kind",
        "index",
        x=pl.when(fixation).then(x.mean()),
        y=pl.when(fixation).then(y.mean()),
        start_x=pl.when(saccade).then(x.first()),
        start_y=pl.when(saccade).then(y.first()),
        end_x=pl.when(saccade).then(x.last()),
        end_y=pl.when(saccade).then(y.last()),
    )
    return events.drop("index").with_columns(eye=pl.lit(eye))


def trials_of(
    samples: pl.DataFrame,
    trial: pl.Series,
    stimulus: pl.Series | None = None,
    *,
    by_stimulus: bool = False,
    **facts: pl.Series,
) -> pl.DataFrame:
    """A trial for each run of one name, or of one name and stimulus, with its first `facts`."""
    shown = pl.lit(None) if stimulus is None else stimulus
    rows = samples.select("time", trial=trial, stimulus=shown, **facts)
    part = pl.col("stimulus").forward_fill().backward_fill().over("trial") if by_stimulus else 0
    firsts = {name: pl.col(name).drop_nulls().first() for name in ("stimulus", *facts)}
    trials = runs(rows.with_columns(_part=part), "trial", "_part", **firsts).drop("_part")
    return trials.with_columns(
        trial=pl.Series(unique_names(trials["trial"].to_list()), dtype=pl.String)
    )


def unique_names(names: Sequence[str]) -> list[str]:
    """The names, with a count after each repeat: `a`, `a (2)`."""
    counts: dict[str, int] = {}
    taken = dict.fromkeys(names)
    unique = []
    for name in names:
        candidate = name
        while name in counts and candidate in taken:
            counts[name] += 1
            candidate = f"{name} ({counts[name]})"
        counts.setdefault(name, 1)
        taken[candidate] = None
        unique.append(candidate)
    return unique


def trial_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The variables under names that cannot clash with a trial's own columns."""
    own = ("trial", "time", "onset", "offset")
    return {f"var_{name}" if name in own else name: value for name, value in variables.items()}


def from_rows(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None)


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    filled = [table for table in tables if len(table)]
    if not filled:
        return pl.DataFrame()
    is_alike = all(table.schema == filled[0].schema for table in filled)  # Then none is copied.
    return pl.concat(filled, how="vertical" if is_alike else "diagonal_relaxed")


def with_blink_state(samples: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The samples with a `state`, for a tracker that goes on reporting gaze through blinks."""
    if not len(samples) or not len(events):
        return samples
    blinks = events.filter(pl.col("kind") == "blink").drop_nulls(["onset", "offset"])
    if not len(blinks):
        return samples
    closed = pl.Series(within(samples["time"], blinks))
    return samples.with_columns(state=eye_state(closed, pl.col("x").is_null()))


def eye_state(closed: pl.Series, unseen: pl.Expr) -> pl.Expr:
    return (
        pl.when(closed)
        .then(pl.lit(EyeState.CLOSED.value))
        .when(unseen)
        .then(pl.lit(EyeState.NOT_SEEN.value))
        .otherwise(pl.lit(EyeState.OPEN.value))
    )


def slope(values: pl.Series, against: pl.Series) -> float | None:
    """How many `values` go to one of `against`, if the two are the same gaze in two units."""
    pairs = pl.DataFrame({"a": values, "b": against}).fill_nan(None).drop_nulls()
    a, b = pl.col("a"), pl.col("b")
    fit, ratio = pairs.select(fit=pl.corr(a, b).abs(), ratio=a.std() / b.std()).row(0)
    return float(ratio) if len(pairs) >= 10 and 0.98 < (fit or 0) < 2 else None


def scale_from_angles(
    samples: pl.DataFrame, across: pl.Series, down: pl.Series
) -> tuple[float, float] | None:
    """A scene camera's pixels per degree, from gaze that is given in both."""
    x, y = slope(samples["x"], across), slope(samples["y"], down)
    return (x, y) if x and y else None
