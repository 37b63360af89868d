import numpy as np
import polars as pl
import pytest

from gazelab.core.sums import stable_mean, stable_sum


def test_every_run_gives_the_same_digits():
    values = np.random.default_rng(0).random((50, 4000))
    table = pl.DataFrame({"trial": np.arange(50).repeat(4000).astype(str), "v": values.ravel()})
    groups = table.group_by("trial", maintain_order=True)
    first, *others = (
        groups.agg(sum=stable_sum(pl.col("v")), mean=stable_mean(pl.col("v"))) for _ in range(8)
    )
    assert all(first.equals(other) for other in others)
    assert first["sum"].to_numpy() == pytest.approx(values.sum(axis=1))
    assert first["mean"].to_numpy() == pytest.approx(values.mean(axis=1))
