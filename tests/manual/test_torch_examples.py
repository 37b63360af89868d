"""A file of its own, so that xdist gives these slower pages to another worker."""

import pytest

from tests.manual.inputs import provide
from tests.manual.pages import USING_TORCH, name_of, run_page

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", USING_TORCH, ids=name_of)
def test_the_examples_run(page, tmp_path):
    provide(page, tmp_path)
    run_page(page, tmp_path)
