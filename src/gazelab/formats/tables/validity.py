"""The columns of a table that say where gaze is lost: validity, blinks, confidence, the pupil."""

from collections.abc import Collection, Mapping

import polars as pl

from gazelab.formats.assembly import EYES, PREFIXES, eye_state, lose, without_stuck
from gazelab.formats.loss import codes_of, invalid_rows, placeholders
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import TypedTable

_GAZE = [prefix + axis for prefix in PREFIXES for axis in "xy"]
_NO, _YES = ("0", "false", "no"), ("1", "true", "yes")


def without_lost(
    source: Source,
    samples: pl.DataFrame,
    table: TypedTable,
    roles: Mapping[str, str],
    good: Mapping[str, Collection[str]],
    in_degrees: bool,
) -> pl.DataFrame:
    """`good` has the codes for tracked gaze, by role, where the format or the user states them."""
    marks_loss = "state" in samples  # Such a table may hold the screen's corner.
    if not marks_loss:
        samples = without_placeholders(source, samples, in_degrees)
    flags = {
        prefix: table.text(roles[f"{prefix}valid"])
        for prefix in PREFIXES
        if f"{prefix}valid" in roles
    }
    if "" in flags and not good and _is_a_cue(source, samples, table, roles):
        del flags[""]
    samples = without_invalid(source, samples, flags, good)
    if marks_loss:
        return samples
    if "confidence" in samples and samples["confidence"].max():
        samples = lose(samples, pl.col("confidence") == 0, *_GAZE)
    no_pupil = {
        prefix: (pupil == 0).fill_null(False)
        for prefix in PREFIXES
        if (pupil := samples.get_column(f"{prefix}pupil", default=None)) is not None
        and (pupil > 0).any()
    }
    samples = _lose_by_eye(samples, no_pupil)
    return _with_blinks(samples, table, roles)


def without_placeholders(source: Source, samples: pl.DataFrame, in_degrees: bool) -> pl.DataFrame:
    for prefix in PREFIXES:
        x, y = f"{prefix}x", f"{prefix}y"
        if x in samples and y in samples:
            marked = placeholders(samples[x], samples[y], in_degrees)
            if count := marked.sum():
                source.note(
                    f"{count} samples at a position that marks loss, such as 0, 0, are lost."
                )
                samples = lose(samples, marked, x, y)
    return without_stuck(source, samples)


def without_invalid(
    source: Source,
    samples: pl.DataFrame,
    flags: Mapping[str, pl.Series],
    good: Mapping[str, Collection[str]],
) -> pl.DataFrame:
    """`flags` are the validity columns by the prefix of their eye."""
    invalid = {}
    for prefix, column in flags.items():
        role = f"{prefix}valid"
        eye = next((eye for eye in (prefix, *PREFIXES) if f"{eye}x" in samples), None)
        if role in source.options.valid_codes:
            codes = list(source.options.valid_codes[role])
            invalid[prefix] = (~codes_of(column).is_in(codes)).fill_null(False)
        elif eye is not None and f"{eye}y" in samples:
            x, y = (samples[eye + axis].to_numpy() for axis in "xy")
            invalid[prefix] = invalid_rows(source, column, x, y, good.get(role, ()))
            count = (invalid[prefix] & samples[f"{eye}x"].is_not_null()).sum()
            if count and not good:
                source.note(f"{count} samples that column '{column.name}' calls invalid are lost.")
    return _lose_by_eye(samples, invalid)


def _lose_by_eye(samples: pl.DataFrame, lost: Mapping[str, pl.Series]) -> pl.DataFrame:
    for prefix, rows in lost.items():
        own = [prefix + name for name in ("x", "y", "pupil")] if prefix else [*_GAZE, "pupil"]
        samples = lose(samples, rows, *own)
    if "left_" in lost and "right_" in lost:
        samples = lose(samples, lost["left_"] & lost["right_"], "x", "y", "pupil")
    return samples


def _in_every_eye(samples: pl.DataFrame, flags: Mapping[str, pl.Series]) -> pl.Series | None:
    """Where every eye that was tracked has its flag set; None if one of them has no flags."""
    sides = [f"{eye}_" for eye in EYES]
    tracked = [eye for eye in sides if f"{eye}x" in samples and samples[f"{eye}x"].count()]
    tracked = tracked or [eye for eye in sides if eye in flags]
    if not tracked or not all(eye in flags for eye in tracked):
        return None
    return flags[tracked[0]] & flags[tracked[-1]]


def _is_a_cue(
    source: Source, samples: pl.DataFrame, table: TypedTable, roles: Mapping[str, str]
) -> bool:
    """A cueing task calls whole trials valid or invalid."""
    if "valid" in source.options.columns or "trial" not in roles:
        return False
    flags, trial = table.text(roles["valid"]), table.text(roles["trial"])
    if flags.n_unique() == 1 and not codes_of(flags).is_in(["false", "no", "invalid"]).any():
        return False
    if ((flags != flags.shift()) & (trial == trial.shift())).any():
        return False
    source.note(
        f"column '{roles['valid']}' changes in no trial, so is not taken to mark lost gaze. "
        "If it does, give `columns={'valid': 'NAME'}`."
    )
    return True


def _with_blinks(
    samples: pl.DataFrame, table: TypedTable, roles: Mapping[str, str]
) -> pl.DataFrame:
    """A table may hold or fill in gaze through blinks, and mark them in a column instead."""
    blinks = {}
    for prefix in PREFIXES:
        if column := roles.get(f"{prefix}blink"):
            codes = codes_of(table.text(column))
            if not codes.count():
                continue
            if column.endswith("id"):  # Blinks are numbered, and the other rows are empty or 0.
                blinks[prefix] = (codes != "0").fill_null(False)
            elif codes.drop_nulls().is_in([*_NO, *_YES]).all():
                blinks[prefix] = codes.is_in(_YES).fill_null(False)
    closed = blinks[""] if "" in blinks else _in_every_eye(samples, blinks)
    if closed is None:
        return _lose_by_eye(samples, blinks)
    samples = _lose_by_eye(samples, blinks | {"": closed})
    across = [name for name in _GAZE[::2] if name in samples]
    unseen = pl.all_horizontal(pl.col("x" if "x" in across else across).is_null())
    return samples.with_columns(state=eye_state(closed, unseen))
