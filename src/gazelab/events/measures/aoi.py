"""Which areas of interest each trial shows, and which points lie in them.

A table of areas has a row per shape:

- `name`: rows of one name make one area.
- `shape`, `x`, `y`: "rectangle" or "ellipse" with [left, right] and [top, bottom], or "polygon"
  with its corners.
- `stimulus`, `trial`, `participant`: where and to whom the shape is shown. Null is all.
- `relative_to`: one of the recording's own areas, of whose box `x` and `y` are fractions.
- `order`: its place in a text.
- `onset`, `offset`: when it is shown, in seconds from the trial's onset.
- `time`: makes the rows of a name key frames of one moving shape.

All but the first four columns may be absent.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import GazelabWarning, GeometryError, InputError, listing
from gazelab.core.recording import Recording
from gazelab.core.units import Unit, convert
from gazelab.events.measures.stimuli.presentations import named_otherwise
from gazelab.events.measures.trials import (
    SOURCE_TRIAL,
    same_stimulus,
    stimulus_key,
    typed_key,
    variable_named,
)
from gazelab.formats.annotations.aois import AOI_SCHEMA, conform_aois
from gazelab.formats.annotations.aois import read_aois as read_aois
from gazelab.formats.annotations.design import rows_of

MAX_PLACED = 5_000_000
_MOST_CM_OR_DEG = 360
_HEAD_STILL_S = 1


@dataclass(frozen=True)
class Shape:
    """One shape of an area. `corners` is key frames x corners x 2; a still shape has one frame."""

    name: str
    kind: str
    corners: Floats
    times: Floats
    onset: float
    offset: float

    @property
    def size(self) -> float:
        x, y = self.corners[0].T
        if self.kind == "polygon":
            return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
        return float((x[1] - x[0]) * (y[1] - y[0]) * (np.pi / 4 if self.kind == "ellipse" else 1))

    def contains(self, x: Floats, y: Floats, time: Floats) -> Booleans:
        """Left and top edges are inside, right and bottom outside: neighbours share no point."""
        corners = self.corners[0][..., None]
        if len(self.times) > 1:
            paths = self.corners.transpose(1, 2, 0)
            corners = np.array([[np.interp(time, self.times, p) for p in xy] for xy in paths])
        if self.kind == "polygon":
            inside = np.zeros(len(x), dtype=bool)
            for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
                beside = ((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) * np.sign(y1 - y0) < 0
                inside ^= ((y0 > y) != (y1 > y)) & beside
        else:
            (left, top), (right, bottom) = corners
            inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
            if self.kind == "ellipse":
                width, height = right - left, bottom - top
                across, down = (2 * x - left - right) * height, (2 * y - top - bottom) * width
                inside &= across**2 + down**2 <= (width * height) ** 2
        return inside & (time >= self.onset) & (time < self.offset)


def own_aois(recording: Recording) -> pl.DataFrame:
    """The areas that the tracker's file defines, in the order of their numbers."""
    areas = recording.interest_areas
    if "onset" in areas.columns:
        areas = areas.with_columns(pl.col("onset", "offset") - _onset_of(recording.trials))
    areas = areas.with_columns(
        name=pl.coalesce(pl.col("name").replace("", None), "id"),
        order=pl.col("id").cast(pl.Float64, strict=False),
    )
    return conform_aois(areas)


def stimuli_of(aois: pl.DataFrame | None) -> list[str]:
    """The stimuli that a table of areas names."""
    if aois is None or "stimulus" not in aois.columns:
        return []
    return aois["stimulus"].drop_nulls().cast(pl.String).unique(maintain_order=True).to_list()


def place_aois(
    recording: Recording,
    aois: pl.DataFrame | None,
    trials: pl.DataFrame,
    *,
    aois_move_with_head: bool = False,
    roles: Mapping[str, Sequence[str]] | None = None,
) -> pl.DataFrame:
    """The rows of `aois` once for each trial that shows them, in the recording's unit.

    Without `aois`, the file's own. A name at several places in a text gets the place added.

    Args:
        recording: The recording.
        aois: A table of areas, as from `read_aois`.
        trials: A result of `find_trials`.
        aois_move_with_head: Allow fixed areas on head-mounted gaze.
        roles: For each role, the trial variables that name its areas, as in
            `{"target": ["target_picture"]}`. In that trial, such an area takes the role's name.
    """
    by_own_name = aois is None and SOURCE_TRIAL in trials.columns
    areas = own_aois(recording) if aois is None else _for_recording(aois, recording)
    if aois is not None and recording.metadata.get("head_mounted") and not aois_move_with_head:
        _check_moving(areas)
    trials, _ = named_otherwise(trials, recording, (), stimuli_of(areas))

    def keys(names: pl.Series) -> pl.Series:
        return pl.Series([name and stimulus_key(name) for name in names], dtype=pl.String)

    shown = trials.select(
        "trial",
        wanted=_trial_key(SOURCE_TRIAL if by_own_name else "trial", exact=aois is None),
        key=keys(trials["stimulus"]),
        stated="stimulus",
    ).with_row_index("place")
    if aois is None:  # They are timed from the file's own trials, which these need not be.
        areas = areas.with_columns(pl.col("onset", "offset") + _onset_of(recording.trials))
    areas = areas.with_columns(
        wanted=_trial_key("trial", exact=aois is None), key=keys(areas["stimulus"])
    )
    areas = areas.drop("trial").with_row_index("row")
    parts = []
    for on in ([], ["wanted"], ["key"], ["wanted", "key"]):
        these = areas.filter(
            pl.col(name).is_not_null() == (name in on) for name in ("wanted", "key")
        )
        if not on and len(these) * len(trials) > MAX_PLACED:
            raise InputError(
                f"{len(these)} areas in each of {len(trials)} trials exceed the limit of "
                f"{MAX_PLACED:,}. Add a stimulus or trial column that says where each is shown."
            )
        joined = shown.join(these, on=on) if on else shown.join(these, how="cross")
        if "key" in on:
            pairs = joined.select("stated", "stimulus").unique()
            agree = pl.Series(
                [same_stimulus(*pair) for pair in pairs.iter_rows()], dtype=pl.Boolean
            )
            joined = joined.join(pairs.filter(agree), on=pairs.columns, how="semi")
        parts.append(joined.select("place", "row", *AOI_SCHEMA))
    placed = pl.concat(parts).sort("place", "row").drop("place", "row")
    if aois is None:
        placed = placed.with_columns(pl.col("onset", "offset") - _onset_of(trials))
    else:
        _check_clock(placed, trials)
        placed = _on_elements(placed, recording, trials)
    if roles:
        return _with_roles(placed, trials, roles)
    repeated = pl.col("order").drop_nulls().n_unique().over("trial", "name") > 1
    place = pl.col("order").cast(pl.String).str.strip_suffix(".0")
    numbered = pl.when(repeated).then(pl.format("{} [{}]", "name", place))
    return placed.with_columns(name=pl.coalesce(numbered, "name"))


def _for_recording(aois: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    areas = conform_aois(aois)
    if len(people := areas["participant"].drop_nulls().unique(maintain_order=True)):
        file = str(recording.metadata.get("source", "")).partition(".")[0]
        areas = rows_of(areas, recording.participant, file)
        if not areas["participant"].count():
            raise InputError(
                f"The areas of interest are for {listing(people, 6)}, and this recording is none "
                "of theirs. Name the participant as their file is named."
            )
    areas, is_fixed = areas.with_row_index(), pl.col("relative_to").is_null()
    parts = [_in_unit(areas.filter(is_fixed), recording), areas.filter(~is_fixed)]
    return pl.concat(parts).sort("index").drop("index")


def _on_elements(placed: pl.DataFrame, recording: Recording, trials: pl.DataFrame) -> pl.DataFrame:
    """Areas that are `relative_to` one of the recording's own, moved onto its box in each trial."""
    if not placed["relative_to"].count():
        return placed
    own = place_aois(recording, None, trials)
    if absent := {*placed["relative_to"].drop_nulls()} - {*own["name"]}:
        has = listing(own["name"].unique(maintain_order=True)) or "none"
        raise InputError(
            f"Areas lie relative to '{min(absent)}', which is no area of this recording. "
            f"It has: {has}."
        )
    boxes = own.group_by("trial", relative_to="name").agg(
        *(pl.col(axis).list.min().min().alias(f"{axis}0") for axis in "xy"),
        *(pl.col(axis).list.max().max().alias(f"{axis}1") for axis in "xy"),
    )
    joined = placed.join(boxes, ["trial", "relative_to"], "left", maintain_order="left")
    is_homeless = pl.col("relative_to").is_not_null() & pl.col("x0").is_null()
    if len(lacking := joined.filter(is_homeless)):
        warnings.warn(
            f"Areas relative to '{lacking['relative_to'][0]}' are left out of the trials that do "
            f"not place it: {listing(lacking['trial'].unique(maintain_order=True))}.",
            GazelabWarning,
            stacklevel=3,
        )
    moved = joined.filter(~is_homeless).with_columns(
        pl.col(axis) * (pl.col(f"{axis}1") - pl.col(f"{axis}0")).fill_null(1)
        + pl.col(f"{axis}0").fill_null(0)
        for axis in "xy"
    )
    return moved.select(placed.columns)


def _with_roles(
    placed: pl.DataFrame, trials: pl.DataFrame, roles: Mapping[str, Sequence[str]]
) -> pl.DataFrame:
    def bare(names: pl.Series) -> pl.Expr:
        """apple.png in a table of trials is the area Apple."""
        keys = [name and stimulus_key(name) for name in names.cast(pl.String)]
        return typed_key(pl.lit(pl.Series(keys, dtype=pl.String)))

    cast = pl.concat(
        trials.select("trial", role=pl.lit(role), key=bare(trials[variable_named(trials, name)]))
        for role, names in roles.items()
        for name in names
    ).unique(maintain_order=True)
    joined = placed.with_columns(key=bare(placed["name"])).join(
        cast, ["trial", "key"], "left", maintain_order="left_right"
    )
    if len(placed) and (unfilled := [role for role in roles if role not in joined["role"]]):
        warnings.warn(
            f"No trial names an area for {listing(unfilled)} in `roles`. The areas are: "
            f"{listing(placed['name'].unique(maintain_order=True))}.",
            GazelabWarning,
            stacklevel=3,
        )
    named = joined.with_columns(name=pl.coalesce("role", "name"), order=pl.lit(None, pl.Float64))
    return named.select(placed.columns)


def shapes_of(areas: pl.DataFrame) -> Iterator[Shape]:
    """The shapes in one trial's rows. A moving one lasts from its first key frame to its last."""
    rows = areas.select("name", "shape", "x", "y", "time", "onset", "offset")
    for name, kind, x, y, _, onset, offset in rows.filter(pl.col("time").is_null()).iter_rows():
        span = -np.inf if onset is None else onset, np.inf if offset is None else offset
        yield Shape(name, kind, np.array([x, y]).T[None], np.zeros(1), *span)
    # Key frames with an onset or offset of their own are another appearance of the area.
    moving = rows.drop_nulls("time").sort("name", "onset", "offset", "time")
    for (name, onset, offset), group in groupby(moving.iter_rows(), lambda r: (r[0], *r[5:])):
        _, kinds, xs, ys, times, *_ = zip(*group, strict=True)
        if len({*kinds}) > 1 or len({*map(len, xs)}) > 1 or len({*times}) < max(2, len(times)):
            raise InputError(
                f"The moving area '{name}' needs two or more key frames at different times, "
                "with the same shape and the same number of corners in each."
            )
        span = times[0] if onset is None else onset, times[-1] if offset is None else offset
        yield Shape(name, kinds[0], np.stack([xs, ys], axis=-1), np.array(times), *span)


def _onset_of(trials: pl.DataFrame) -> pl.Expr:
    onsets = dict(trials.select("trial", "onset").drop_nulls().iter_rows())
    return pl.col("trial").replace_strict(onsets, default=0.0, return_dtype=pl.Float64)


def _trial_key(column: str, *, exact: bool) -> pl.Expr:
    return pl.col(column) if exact else typed_key(pl.col(column))


def _in_unit(areas: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    """Areas in another unit than the gaze would silently hold the wrong looks, or none."""
    if areas.is_empty():
        return areas
    reach = areas.select(pl.max_horizontal(pl.col("x", "y").list.max()).max()).item()
    if recording.unit not in (Unit.CM, Unit.DEG):
        unit, needed = Unit.FRACTION if reach <= 2 else Unit.PX, "as in `screen_px=(1920, 1080)`"
    else:
        unit = Unit.PX if reach > _MOST_CM_OR_DEG else recording.unit
        needed = "with `screen_px`, `screen_cm` and `distance_cm`"
    if unit == recording.unit:
        return areas
    corners = areas.select("x", "y").with_row_index().explode("x", "y")
    try:
        x, y = convert(corners["x", "y"].to_numpy(), unit, recording.unit, recording.screen).T
    except GeometryError as error:
        raise GeometryError(
            f"The areas of interest are in {unit} and the gaze is in {recording.unit}. "
            f"Give the screen's size, {needed}."
            + " Or name the element that they are fractions of, in a column relative_to."
            * (unit == Unit.FRACTION)
        ) from error
    moved = corners.with_columns(x=x, y=y).group_by("index", maintain_order=True).agg("x", "y")
    return areas.with_columns(moved["x"], moved["y"])


def _check_moving(areas: pl.DataFrame) -> None:
    """A box that lasts a moment is one frame of an area that was followed through the video."""
    is_brief = (pl.col("offset") - pl.col("onset") <= _HEAD_STILL_S).fill_null(False)
    if len(fixed := areas.filter(pl.col("time").is_null(), ~is_brief)):
        raise InputError(
            f"The gaze is from a head-mounted tracker, so the fixed area '{fixed['name'][0]}' "
            "would turn with the head and not stay on its object. Give moving areas, with a time "
            "column. If the areas do move with the head, as a headset's display does, say so with "
            "`aois_move_with_head=True`."
        )


def _check_clock(placed: pl.DataFrame, trials: pl.DataFrame) -> None:
    latest = placed.select(pl.max_horizontal("time", "onset").max()).item()
    longest = trials.select((pl.col("offset") - pl.col("onset")).max()).item()
    if latest is not None and latest > 100 * longest:
        raise InputError(
            f"An area of interest is timed {latest:g} s into a trial, and the longest trial lasts "
            f"{longest:.3g} s. For milliseconds, name the columns time_ms, onset_ms and offset_ms."
        )
