import pytest

from tests.manual.inputs import provide
from tests.manual.pages import FOLLOWED, USING_TORCH, name_of, run_page

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", [p for p in FOLLOWED if p not in USING_TORCH], ids=name_of)
def test_the_examples_run(page, tmp_path):
    provide(page, tmp_path)
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("sh", "gazelab init --bogus", "No such option"),
        ("sh", "gazelab live \\\n  --bogus", "No such option"),
        ("sh", "gazelab info absent.asc", "absent.asc"),
        ("sh", "echo hello  # gazelab live", "NOT_RUN"),
        ("python", "print(undefined)", "undefined"),
        ("python", "from gazelab import bogus\nSLURMCluster()", "bogus"),
    ],
)
def test_a_wrong_example_fails(tmp_path, language, code, complaint):
    (page := tmp_path / "page.md").write_text(f"# Title\n\n```{language}\n{code}\n```\n")
    with pytest.raises(Exception, match=complaint) as caught:
        run_page(page, tmp_path)
    assert "line 4" in caught.value.__notes__[0]
