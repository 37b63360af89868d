import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def shared_cases(shared_data):
    """Small inputs in the layouts of real files, each with a known right value."""
    return shared_data.parent / "cases"


@pytest.fixture(scope="session")
def cli():
    """Run the command line in its own process, as a user does."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "gazelab", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run
