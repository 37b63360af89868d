"""The ways in which plain tables mark lost gaze, other than an empty cell."""

import polars as pl

from gazelab.core.units import Unit
from gazelab.formats.assembly import PREFIXES, lose
from gazelab.formats.source import Source
from gazelab.formats.typed_table import TypedTable

_FAR_MARKS = [-32768.0, -9999.0, -999.0, 9999.0, 32767.0, 1e8]
_GAZE = [prefix + axis for prefix in PREFIXES for axis in "xy"]


def without_lost(
    source: Source, samples: pl.DataFrame, table: TypedTable, roles: dict[str, str], unit: Unit
) -> pl.DataFrame:
    invalid = {
        prefix: _invalid(source, table, roles, f"{prefix}valid")
        for prefix in PREFIXES
        if f"{prefix}valid" in roles
    }
    for prefix, rows in invalid.items():
        own = [prefix + name for name in ("x", "y", "pupil")] if prefix else _GAZE
        samples = lose(samples, rows, *own)
    if "left_" in invalid and "right_" in invalid:
        samples = lose(samples, invalid["left_"] & invalid["right_"], "x", "y")
    if "state" in samples:
        return samples  # Such a table marks loss itself, and may hold the screen's corner.
    if "confidence" in samples:
        samples = lose(samples, pl.col("confidence") == 0, *_GAZE)
    for prefix in PREFIXES:
        x, y = f"{prefix}x", f"{prefix}y"
        if x in samples and y in samples:
            marked = _marked(samples, prefix, unit)
            if count := marked.sum():
                source.note(
                    f"{count} samples at a position that marks loss, such as 0, 0, are lost."
                )
                samples = lose(samples, marked, x, y)
    return samples


def _invalid(source: Source, table: TypedTable, roles: dict[str, str], role: str) -> pl.Series:
    flags = table.text(roles[role])
    # Tobii grades from 0, the best, to 4.
    graded = flags.str.contains(r"^[234]([.,]0*)?$")
    invalid = graded if graded.any() else flags.str.contains(r"(?i)^(0([.,]0*)?|false|no|invalid)$")
    gaze = roles.get(role.replace("valid", "x"))
    moves = gaze is not None and table.cells[gaze].filter(invalid).n_unique() > 2
    if not moves or role in source.options.columns:
        return invalid
    # A cueing task calls whole trials invalid, and a flawless recording is graded 0 throughout.
    changes = invalid != invalid.shift()
    if role == "valid" and "trial" in roles:
        changes &= table.text(roles["trial"]) == table.text(roles["trial"]).shift()
    if changes.any():
        source.note(f"{invalid.sum()} samples that column '{roles[role]}' calls invalid are lost.")
        return invalid
    source.note(
        f"column '{roles[role]}' changes in no trial, so is not taken to mark lost gaze. "
        f"If it does, give --columns {role}=NAME."
    )
    return invalid & False


def _marked(samples: pl.DataFrame, prefix: str, unit: Unit) -> pl.Series:
    x, y = pl.col(f"{prefix}x"), pl.col(f"{prefix}y")
    near = (x == y) & x.is_in([0.0, -1.0])
    held = (x == x.shift()) & (y == y.shift())
    away, noisy = samples.select(
        away=(x.filter(~near).quantile(0.2) > 0) & (y.filter(~near).quantile(0.2) > 0),
        noisy=(held.filter(~near).mean() < 0.1) & (held.filter(near).mean() > 0.5),
    ).row(0)
    marked = (x == y) & x.is_in(_FAR_MARKS)
    # Gaze that lies about the origin may well hit it, but noisy gaze does not stay there.
    if away and unit != Unit.DEG:
        marked |= near
    elif noisy:
        marked |= near & (held | held.shift(-1))
    if f"{prefix}pupil" in samples:  # Turning y over leaves such a mark at 0, 1080.
        marked |= (pl.col(f"{prefix}pupil") <= 0) & (x == 0)
    return samples.select(marked).to_series()
