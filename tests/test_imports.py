import re
from pathlib import Path

TESTS = Path(__file__).parent
IMPORT = re.compile(r"^\s*(from|import) (benchmarks|training)\b", re.MULTILINE)


def test_no_test_imports_a_benchmark_or_a_training_script():
    """Those import from the tests, so what both need lives here."""
    assert [file for file in TESTS.rglob("*.py") if IMPORT.search(file.read_text("utf-8"))] == []
