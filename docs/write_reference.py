"""Write docs/cli.md and docs/api.md from the code: `python -m docs.write_reference`."""

import ast
import importlib
import inspect
import re
from enum import Enum
from pathlib import Path

import typer

from gazelab.cli import app

# Each module's `__all__` is public. Other modules are listed with the names that are.
PUBLIC = {
    "gazelab": None,
    "gazelab.study": None,
    "gazelab.formats": None,
    "gazelab.formats.seed_vig": ["read_seed_vig"],
    "gazelab.media": None,
    "gazelab.camera": None,
    "gazelab.itracker": None,
    "gazelab.capture.live.app": ["run_live"],
    "gazelab.capture.crowd": None,
    "gazelab.events": None,
    "gazelab.events.measures": None,
    "gazelab.fatigue": None,
    "gazelab.saliency": None,
    "gazelab.saliency.hmax": None,
    "gazelab.saliency.labels": ["endpoints", "eye_position_maps"],
    "gazelab.saliency.endpoints": ["saccade_endpoints"],
    "gazelab.wearable": None,
    "gazelab.attention": None,
    "gazelab.attention.sessions": ["find_sessions", "gaze_events"],
    "gazelab.attention.causes": None,
    "gazelab.report.gaze_report": ["recording_sections", "write_report"],
    "gazelab.report.attention_scene": ["write_description_page"],
    "gazelab.report.itracker_evaluation": ["write_evaluation"],
    "gazelab.report.plots": None,
    "gazelab.simulate": None,
    "gazelab.simulate.gaze_signal": ["Viewer", "simulate_gaze"],
    "gazelab.simulate.gaze_signal_tracker": ["WEBCAM"],
    "gazelab.simulate.drowsy": ["drowsy_session"],
    "gazelab.simulate.two_choice": ["two_choice_study"],
    "gazelab.models": None,
}
SOURCE = "`python -m docs.write_reference` writes this page from the code."


def commands(group=None, path="gazelab"):
    """Each command that does something, under its whole name."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def cli_page():
    rows = {name: _option_rows(command) for name, command in commands()}
    reading = rows["gazelab info"][2:]  # after FILE and --json
    lines = ["# Command line", "", f"Every command takes `--help`. {SOURCE}", ""]
    lines += _table(
        ("Command", "Does"),
        [
            (f"[`{name}`](#{name.replace(' ', '-')})", c.help.split("\n")[0])
            for name, c in commands()
        ],
    )
    lines += ["## Reading options", "", "For commands that read [trackers' files](formats.md).", ""]
    lines += _table(("Option", "Meaning"), reading)
    for name, command in commands():
        own, text = rows[name], " ".join(command.help.split())
        if set(reading) <= set(own):
            own = [row for row in own if row not in reading]
            text += " Also takes the [reading options](#reading-options)."
        lines += [f"## {name}", "", text, "", *_table(("Option", "Meaning"), own)]
    return "\n".join(lines)


def _option_rows(command):
    records = (parameter.get_help_record(typer.Context(command)) for parameter in command.params)
    return [
        (f"`{re.sub(r' <(path|str|int|list.*)>$', '', usage)}`", " ".join(meaning.split()))
        for usage, meaning in records
    ]


def api_page():
    lines = ["# Python API", ""]
    lines += [f"The public names. `help(name)` has the types and the details. {SOURCE}", ""]
    listed = set()
    for path, names in PUBLIC.items():
        module = importlib.import_module(path)
        lines += [f"## {path}", "", _first_sentence(module), ""]
        for name in sorted(names or module.__all__, key=str.lower):
            thing = getattr(module, name)
            if inspect.ismodule(thing) or (callable(thing) and thing in listed):
                continue
            if not callable(thing):
                lines.append(f"- `{name}`")
                continue
            listed.add(thing)
            lines.append(f"- `{name}{_signature(thing)}`: {_first_sentence(thing)}")
        lines.append("")
    return "\n".join(lines)


def _signature(thing):
    """Without types, and with only the defaults that are plain values."""
    if inspect.isclass(thing) and issubclass(thing, Enum):
        return f" ({', '.join(str(member.value) for member in thing)})"
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    parameters = [
        each.replace(annotation=each.empty, default=_plain(each.default))
        for each in inspect.signature(thing).parameters.values()
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _plain(default):
    if isinstance(default, Enum):
        return default.value
    if default is inspect.Parameter.empty or isinstance(default, str | int | float | None):
        return default
    is_short = isinstance(default, tuple) and all(isinstance(x, int | float) for x in default)
    return default if is_short else ...


def _first_sentence(thing):
    written = ast.get_docstring(_definition(thing))
    if not written:
        raise ValueError(f"{thing.__module__}.{thing.__name__} is public and has no docstring.")
    paragraph = " ".join(written.split("\n\n")[0].split())
    return re.split(r"(?<!\bal\.)(?<=\.) (?=[A-Z`])", paragraph)[0]


def _definition(thing):
    """From the source, since a dataclass makes up a docstring where it has none."""
    tree = ast.parse(inspect.getsource(inspect.getmodule(thing)))
    named = (node for node in tree.body if getattr(node, "name", None) == thing.__name__)
    return tree if inspect.ismodule(thing) else next(named)


def _table(headings, rows):
    cells = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, *rows)]
    head, *body = (f"| {row} |" for row in cells)
    return [head, "|---" * len(headings) + "|", *body, ""] if rows else []


WRITERS = {"cli.md": cli_page, "api.md": api_page}

if __name__ == "__main__":
    for file, writer in WRITERS.items():
        Path(__file__).with_name(file).write_text(writer())
