import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.arrays import AT_ONCE, floats, quantile


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30), st.floats(0, 1))
def test_a_quantile_is_numpys(values, share):
    rows = np.array([values, np.negative(values)])
    assert quantile(rows, share) == pytest.approx(np.quantile(rows, share, axis=1), abs=1e-6)


def test_a_long_column_in_pieces_keeps_its_values_and_its_nulls():
    column = pl.concat([pl.Series([1, None]), pl.int_range(2 * AT_ONCE, eager=True)] * 2)
    np.testing.assert_array_equal(floats(column), column.to_numpy())
