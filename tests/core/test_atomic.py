import pytest

from gazelab.core.errors import OutputError
from gazelab.core.outputs.atomic import atomic_write, check_writable, spare_name


@pytest.fixture
def result(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    return path


def write(path, text, then_raise=None, **options):
    with atomic_write(path, **options) as scratch:
        scratch.write_text(text)
        if then_raise:
            raise then_raise


@pytest.mark.parametrize(
    ("failure", "seen_as"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "No space left"), OutputError)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(result, failure, seen_as):
    with pytest.raises(seen_as):
        write(result, "half", then_raise=failure)
    assert [file.read_text() for file in result.parent.iterdir()] == ["old"]


def test_a_replaced_file_stays_private(result):
    result.chmod(0o600)
    write(result, "new")
    assert (result.read_text(), result.stat().st_mode & 0o777) == ("new", 0o600)


def test_part_of_a_result_goes_beside_a_whole_one(result):
    write(result, "part", final=lambda: spare_name(result))
    assert result.read_text() == "old"
    assert result.with_name("result-partial1.csv").read_text() == "part"


def test_outputs_are_checked_before_the_work(result):
    with pytest.raises(OutputError, match="is a folder"):
        check_writable(result.parent)
    with pytest.raises(OutputError, match="Cannot write"):
        check_writable(result / "below_a_file.csv")
