"""Follow a page of the manual as a reader would: its code blocks, in order, in one folder."""

import ast
import contextlib
import glob
import os
import re
import shlex
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import typer
from typer.testing import CliRunner

from gazelab.cli import app
from gazelab.core.errors import GazelabWarning

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

# All that a test cannot run. Of these, gazelab's options are still parsed and Python is imported.
NOT_RUN = {
    r"^(make|pip|npm|cd) ": "sets up a checkout",
    r"python -m (training|benchmarks)\b": "takes from minutes to hours",
    r"^gazelab (live|\w+ serve)\b|-m http\.server|websockets": "serves until it is stopped",
    r"^gazelab .*--camera ": "needs a camera",
    r"^dask |--scheduler|SLURMCluster": "needs a cluster",
    r"^torchrun |GazeCapture": "needs the GazeCapture data set and a GPU",
}
# Tests download the face models, DINOv2 and DETR, and no others.
_DOWNLOADS = re.compile(r"""[-\s"']intel\b|imagenet|--attention|--objects|plausible""")


@dataclass(frozen=True)
class Step:
    """A shell command, a block of Python, or a TOML file that a comment on its first line names."""

    language: str
    line: int
    code: str

    @property
    def bare(self):
        """Without comments."""
        return re.sub(r"(^|\s)# .*", "", self.code, flags=re.MULTILINE)


def name_of(page):
    return re.sub("^docs/(guides/|reference/)?", "", page.relative_to(ROOT).as_posix())


def steps_of(page):
    text, steps = Path(page).read_text(), []
    for block in FENCE.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        first = text.count("\n", 0, block.start(2)) + 1
        if language == "sh":
            for command in re.finditer(r"^(?!#|$)(?:.*\\\n)*.*", code, re.MULTILINE):
                line = first + code.count("\n", 0, command.start())
                steps.append(Step("sh", line, command[0].replace("\\\n", "")))
        elif language == "python" or (language == "toml" and re.match(r"# \S+\.toml\n", code)):
            steps.append(Step(language, first, code))
    return steps


def excuse_for(step):
    """The pattern of NOT_RUN that fits."""
    code = os.path.expandvars(step.bare)
    return next((pattern for pattern in NOT_RUN if re.search(pattern, code)), None)


def _invoke(arguments):
    result = CliRunner().invoke(app, arguments, input="y\n", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def run_page(page, folder, invoke=_invoke):
    """Returns what each command that was run printed. Python's blocks share their names."""
    names, printed = {"__name__": "__manual__"}, {}
    with contextlib.chdir(folder), mock.patch.dict(os.environ), warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)  # Inputs this small deserve many.
        for step in steps_of(page):
            try:
                assert not _DOWNLOADS.search(step.bare), "Say it in prose: it fetches a model."
                if step.language == "python":
                    _run_python(step, page, names)
                elif step.language == "toml":
                    Path(step.code.split()[1]).write_text(step.code)
                elif (output := _run_command(step, invoke)) is not None:
                    printed[step.code] = output
            except Exception as error:
                error.add_note(f"In {page}, line {step.line}:\n{step.code}")
                raise
    return printed


def _run_python(step, page, names):
    tree = ast.increment_lineno(ast.parse(step.code), step.line - 1)
    if excuse_for(step):
        tree.body = [
            node
            for node in tree.body
            if isinstance(node, ast.Import | ast.ImportFrom) and "gazelab" in ast.unparse(node)
        ]
    exec(compile(tree, str(page), "exec"), names)


def _run_command(step, invoke):
    words = shlex.split(os.path.expandvars(step.code), comments=True)
    if len(setting := words[words[0] == "export" :]) == 1 and "=" in setting[0]:
        os.environ.update([setting[0].split("=", 1)])
        return None
    if excuse_for(step):
        if "gazelab" in words and not words[0].startswith(("pip", "cd")):
            parse(words[words.index("gazelab") + 1 :])
        return None
    assert words[0] == "gazelab", "This is no gazelab command, and NOT_RUN gives no reason for it."
    output = invoke([match for word in words[1:] for match in _matches(word)])
    if "-o" in words:
        assert Path(words[words.index("-o") + 1]).exists(), "It wrote nothing."
    return output


def _matches(word):
    """As the shell expands a `*`."""
    return ("*" in word and sorted(glob.glob(word))) or [word]  # noqa: PTH207


def parse(arguments):
    """Raises unless the real command line takes these."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context(command.name, [word for word in arguments if word != "&"])


# The tutorial has a test of its own, which also checks what comes out.
FOLLOWED = [page for page in PAGES if steps_of(page) and page.stem != "tutorial"]
_TORCH = re.compile("README|attention|behaviour|describe|train-|predict-|saliency")
USING_TORCH = [page for page in FOLLOWED if _TORCH.search(name_of(page))]
