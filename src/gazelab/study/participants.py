"""A row for each participant: their data quality, their exclusion and their means."""

import polars as pl

from gazelab.core.sums import stable_mean, stable_sum
from gazelab.study.comparisons import MEASURES, counts_for
from gazelab.study.roster import Roster

_UNIT_COLUMNS = {"saccade_amplitude": "amplitude_unit", "perclos": "perclos_definition"}


def participant_table(roster: Roster) -> pl.DataFrame:
    """Quality is over all their recordings, by length. Means are over the trials that are used."""
    kept = ~pl.col("excluded")
    quality = roster.recordings.group_by("participant", maintain_order=True).agg(
        recordings=pl.len(),
        recordings_used=kept.sum(),
        recorded=pl.when(pl.col("recorded").count() > 0).then(stable_sum(pl.col("recorded"))),
        loss=_by_length("loss"),
        rms_s2s=pl.when(_only(pl.col("unit")).is_not_null()).then(_by_length("rms_s2s")),
        unit=_only(pl.col("unit")),
        accuracy=_by_length("accuracy"),
    )
    means = []
    for name in (name for name in MEASURES if name in roster.trials.columns):
        used = counts_for(name) & pl.col(name).is_not_null()
        mean = stable_mean(pl.col(name).filter(used))
        if name in _UNIT_COLUMNS:
            unit = _only(MEASURES[name].filter(used))
            means += [pl.when(unit.is_not_null()).then(mean), unit.alias(_UNIT_COLUMNS[name])]
        else:
            means.append(mean)
    reasons = pl.col("exclusion").unique(maintain_order=True).head(3).str.join("; ")
    trials = roster.trials.group_by("participant", maintain_order=True).agg(
        pl.col("excluded").all(),
        pl.when(pl.col("excluded").all()).then(reasons).alias("exclusion"),
        pl.len().alias("trials"),
        kept.sum().alias("trials_used"),
        *means,
    )
    # A factor that never changes within a person describes that person.
    between = [
        name
        for name in roster.factors
        if name != "stimulus"
        and roster.trials.select(pl.n_unique(name).over("participant").max()).item() == 1
    ]
    levels = roster.trials.select("participant", *between).unique("participant")
    table = roster.people.drop(between, strict=False)
    for more in (levels, trials["participant", "excluded", "exclusion"], quality):
        table = table.join(more, "participant", maintain_order="left")
    return table.join(trials.drop("excluded", "exclusion"), "participant", maintain_order="left")


def _by_length(name: str) -> pl.Expr:
    weight = pl.col("recorded").fill_null(1).filter(pl.col(name).is_not_null())
    return (stable_sum(pl.col(name).drop_nulls() * weight) / stable_sum(weight)).fill_nan(None)


def _only(values: pl.Expr) -> pl.Expr:
    """The one value that they all have, or null."""
    return pl.when(values.drop_nulls().n_unique() == 1).then(values.drop_nulls().first())
