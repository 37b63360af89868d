import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.formats.eyelink.sample_lines import parse_samples

GOOD = "1234567\t  512.3\t -384.0\t 1234.0\t...\n"
VALUES = st.none() | st.integers(-99_999, 999_999).map(lambda tenths: tenths / 10)


def parse(lines):
    ends = np.cumsum([len(line) for line in lines])
    return parse_samples("".join(lines).encode(), ends, [0, 1, 2, 3]).T


@given(
    st.lists(st.tuples(st.integers(0, 2**32), VALUES, VALUES, VALUES), min_size=1, max_size=60),
    st.sampled_from([0, 7]),
    st.sampled_from(["", "\t...", "\t..C \t 4717.0"]),
    st.sampled_from(".,"),
)
def test_each_value_is_the_float_that_was_written(rows, width, rest, mark):
    def cell(value):
        return "   ." if value is None else f"{value:{width}.1f}".replace(".", mark)

    lines = ["\t".join([str(time), *map(cell, values)]) + rest + "\n" for time, *values in rows]
    np.testing.assert_array_equal(parse(lines), np.array(rows, dtype=float))


@pytest.mark.parametrize("damage", ["  5-2.3", " --12.3", "  512.x", "  5\x002.3", "  5..23"])
def test_a_damaged_line_of_the_usual_length_is_lost_alone(damage):
    values = parse([GOOD] * 5 + [GOOD.replace("  512.3", damage)] + [GOOD] * 9)
    assert np.isnan(values[5]).all()
    assert (np.delete(values, 5, axis=0) == [1234567, 512.3, -384, 1234]).all()


def test_a_point_in_another_place_of_a_line_as_long_is_read_where_it_stands():
    values = parse([GOOD] * 5000 + [GOOD.replace("512.3", "51.23")] + [GOOD] * 6000)
    assert values[4999:5002, 1].tolist() == [512.3, 51.23, 512.3]
