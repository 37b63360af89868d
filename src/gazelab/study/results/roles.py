"""Areas with a role, such as target and competitor, compared with each other."""

from collections.abc import Collection, Iterable, Iterator

import polars as pl

from gazelab.core.sums import stable_mean
from gazelab.study.settings import Settings

OTHERS = "other areas"
_USUAL_ROLES = ("target", "competitor")


def roles_among(areas: Collection[str], settings: Settings) -> list[str]:
    """Those of `roles`, or else the areas that are named like one."""
    if settings.roles:
        return [role for role in settings.roles if role in areas]
    return [name for role in _USUAL_ROLES for name in sorted(areas) if name.lower() == role]


def role_of_area(settings: Settings) -> pl.Expr:
    """With `roles`, the remaining areas are the baseline. Without, they may be anything: null."""
    area = pl.col("aoi")
    if settings.roles:
        return pl.when(area.is_in([*settings.roles])).then(area).otherwise(pl.lit(OTHERS))
    return pl.when(area.str.to_lowercase().is_in(_USUAL_ROLES)).then(area)


def shares_by_role(tables: Iterable[pl.DataFrame], settings: Settings) -> Iterator[pl.DataFrame]:
    """Labelled area measures, with the mean area of each `role` in each trial or period.

    A trial that fills no role, as a filler does, is left out.
    """
    for table in tables:
        own = ("participant", "recording", "trial", "epoch", "period", "excluded")
        keys = [name for name in own if name in table.columns]
        rows = table.select(*keys, "dwell_share", role=role_of_area(settings)).drop_nulls("role")
        rows = rows.filter((pl.col("role") != OTHERS).any().over(keys)).drop_nulls("dwell_share")
        means = rows.group_by(*keys, "role", maintain_order=True)
        yield means.agg(stable_mean(pl.col("dwell_share"))).with_columns(aoi=None)
