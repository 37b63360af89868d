import warnings

import pytest
from polars.testing import assert_frame_equal

import gazelab
from gazelab.core.errors import GazelabWarning


@pytest.fixture(scope="session")
def read():
    """`gazelab.read` without its warnings, which tests find in `metadata["notes"]`."""

    def quietly(path, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GazelabWarning)
            return gazelab.read(path, **options)

    return quietly


@pytest.fixture(scope="session")
def read_text(read, tmp_path_factory):
    """Read text or bytes from a file whose name gives nothing away."""
    path = tmp_path_factory.mktemp("text") / "recording"

    def from_content(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return from_content


@pytest.fixture(scope="session")
def notes():
    return lambda recording: " ".join(recording.metadata["notes"])


@pytest.fixture(scope="session")
def assert_same():
    """Check that two recordings hold exactly the same data and geometry."""

    def check(first, second):
        assert_frame_equal(first.samples, second.samples, check_exact=True)
        for name, table in first.tables.items():
            assert_frame_equal(table, second.tables[name], check_exact=True)
        for name in ("unit", "screen", "px_per_degree"):
            assert getattr(first, name) == getattr(second, name)

    return check
