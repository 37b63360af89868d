"""Sums and means over groups that come out the same, to the last digit, in every run.

Polars adds up a group's floats in an order that depends on a random hash seed.
"""

import polars as pl


def stable_sum(values: pl.Expr) -> pl.Expr:
    return values.implode().list.sum()


def stable_mean(values: pl.Expr) -> pl.Expr:
    return values.implode().list.mean()
