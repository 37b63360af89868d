"""What the manual says in prose, links and generated pages is true of the product."""

import importlib.util
import pkgutil
import re
from collections import Counter
from urllib.parse import unquote

import pytest

from docs.scripts import hooks
from tests.manual.pages import FENCE, NOT_RUN, PAGES, ROOT, excuse_for, name_of, steps_of

MARKDOWN = sorted({*PAGES, *ROOT.glob("*.md"), *ROOT.glob("benchmarks/*.md")})
SCRIPTS = "".join(
    file.read_text() for name in ("benchmarks", "training") for file in (ROOT / name).rglob("*.py")
)
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    texts = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    slugs = Counter(re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


@pytest.mark.parametrize("page", MARKDOWN, ids=name_of)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            file, _, anchor = unquote(link).partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert not broken


def test_every_page_is_linked_from_another():
    links = ((page, re.findall(r"\]\(([^)#\s]+)", prose(page))) for page in PAGES)
    linked = {(page.parent / link).resolve() for page, found in links for link in found}
    linked |= {page for page in PAGES if page.parent in linked}
    assert not [name_of(page) for page in PAGES[1:] if page not in linked]


@each_page
def test_no_example_hides_in_a_block_that_is_not_run(page):
    example = re.compile(r"^ *(gazelab [a-z]|from gazelab|import gazelab)|-m gazelab", re.MULTILINE)
    for language, code in FENCE.findall(page.read_text()):
        assert language in ("sh", "python") or not example.search(code), "Mark it sh or python."


def test_every_reason_for_not_running_is_needed():
    assert {excuse_for(step) for page in PAGES for step in steps_of(page)} >= set(NOT_RUN)


@pytest.fixture(scope="module")
def options():
    return {
        name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        for name, command in hooks.commands()
    }


@each_page
def test_options_in_prose_exist(page, options):
    known = {"--help", "--version"}.union(*options.values())
    unknown = []
    for span in re.findall(r"`([^`]+)`", prose(page)):
        flags = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", span))
        if command := next((name for name in options if span.startswith(f"{name} ")), None):
            unknown += flags - options[command] - {"--help"}
        elif span.startswith("--"):
            unknown += [flag for flag in flags - known if f'"{flag}"' not in SCRIPTS]
    assert not unknown


@each_page
@pytest.mark.slow
def test_python_names_in_prose_exist(page):
    for name in re.findall(r"`(gazelab(?:\.\w+)+)[`(]", prose(page)):
        if not name.endswith(".json"):
            pkgutil.resolve_name(name)
    for module in re.findall(r"python -m ((?:benchmarks|training|docs)[\w.]*\w)", page.read_text()):
        assert importlib.util.find_spec(module), module


@pytest.mark.slow
def test_the_names_in_the_map_of_the_papers_exist():
    text = (ROOT / "docs" / "reference" / "papers.md").read_text()
    names = re.findall(r"`((?!gazelab\.)\w+(?:\.\w+)+)[`(]", text)
    assert names
    missing = []
    for name in names:
        try:
            pkgutil.resolve_name(f"gazelab.{name}")
        except (AttributeError, ImportError):
            missing.append(name)
    assert not missing


def test_each_guide_opens_with_a_small_picture():
    for page in (ROOT / "docs" / "guides").glob("*.md"):
        picture = re.match(r"# .+\n\n!\[.+\]\((.+\.webp)\)", page.read_text())
        assert picture, page.name
        assert (page.parent / picture[1]).stat().st_size < 80_000, page.name


def test_what_the_examples_import_is_in_the_reference():
    listed = {
        path.split(".")[-1] for key, own in hooks.public_names().items() for path in (key, *own)
    }
    code = "\n".join(step.bare for page in PAGES for step in steps_of(page))
    imported = " ".join(re.findall(r"^from gazelab\S* import (.*)", code, re.MULTILINE))
    assert not set(re.findall(r"\w+", imported)) - listed
