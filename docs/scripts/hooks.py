"""MkDocs hooks: the pages that come from the code and from the repository's root."""

import importlib
import re
from pathlib import Path

import typer
from mkdocs.structure.files import File

from gazelab.cli import app

ROOT = Path(__file__).resolve().parents[2]
ROOT_PAGES = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")
API_ROW = re.compile(r"^\| `(gazelab[\w.]*)` \|(.*)\|(.*)\|$", re.MULTILINE)


def on_config(config):
    pages = [{package: f"reference/api/{package}.md"} for package in public_names()]
    config.nav.insert(-1, {"Python API": ["reference/api.md", *pages]})


def on_files(files, config):
    pages = {name: (ROOT / name).read_text().replace("](docs/", "](") for name in ROOT_PAGES}
    pages["LICENSE.md"] = "# Licence\n\n" + (ROOT / "LICENSE").read_text()
    for package, names in public_names().items():
        pages[f"reference/api/{package}.md"] = "\n\n".join(
            [f"# {package}", *(_directive(package, name) for name in names)]
        )
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "reference/commands.md":
        return markdown.replace("<!-- commands -->", command_reference())
    if page.file.src_uri == "reference/api.md":
        return API_ROW.sub(r"| [`\1`](api/\1.md) |\2|\3|", markdown)
    # On the site, the root's pages lie one folder further down than in the repository.
    markdown = re.sub(rf"\]\(\.\./((?:\.\./)*(?:{'|'.join(ROOT_PAGES)}))", r"](\1", markdown)
    return markdown.replace("](LICENSE)", "](LICENSE.md)")


def public_names():
    """The dotted public names under each package in the table of reference/api.md."""
    rows = API_ROW.findall((ROOT / "docs" / "reference" / "api.md").read_text())
    packages, found = {row[0] for row in rows}, {}
    for package, _, others in rows:
        own = sorted(getattr(importlib.import_module(package), "__all__", ()), key=str.lower)
        paths = [f"{package}.{name}" for name in own if not name.startswith("_")]
        for module, *names in (re.findall(r"`(.+?)`", part) or [""] for part in others.split(";")):
            paths += [f"{package}.{module}.{name}" for name in names if name not in own]
        found[package] = [path for path in paths if path not in packages]
    return found


def _directive(package, path):
    """What has mkdocstrings describe one name, headed as it is reached from the package."""
    name = path.rpartition(".")[2]
    heading = path.removeprefix(f"{package}.")
    # Read from the source, `camera.track` would be the module, and not the function in it.
    if re.search(rf"^(def|class) {name}\b", _source(path), re.MULTILINE):
        path += f".{name}"
    return f"::: {path}\n    options: {{heading: {heading}, toc_label: {heading}}}"


def _source(module):
    stem = ROOT / "src" / module.replace(".", "/")
    files = (stem.with_suffix(".py"), stem / "__init__.py")
    return "".join(file.read_text() for file in files if file.exists())


def commands(group=None, path="gazelab"):
    """Each command that does something, under its whole name."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def command_reference():
    every = dict(commands())
    reading = _option_rows(every["gazelab info"])[2:]  # after FILE and --json
    lines = ["## Reading options", "", "For commands that read [trackers' files](formats.md).", ""]
    lines += _table(reading)
    for name, command in every.items():
        own, text = _option_rows(command), " ".join(command.help.split())
        if set(reading) <= set(own):
            own = [row for row in own if row not in reading]
            text += " Also takes the [reading options](#reading-options)."
        lines += [f"## {name}", "", text, "", *_table(own)]
    return "\n".join(lines)


def _option_rows(command):
    records = (parameter.get_help_record(typer.Context(command)) for parameter in command.params)
    return [
        (re.sub(r" <(path|str|int|list.*)>$", "", usage), _as_text(" ".join(meaning.split())))
        for usage, meaning in records
    ]


def _as_text(text):
    return re.sub(r"([\\|*\[\]])", r"\\\1", text.replace("\\[", "[")).replace("<", "&lt;")


def _table(rows):
    body = [f"| `{usage}` | {meaning} |" for usage, meaning in rows]
    return ["| Option | Meaning |", "|---|---|", *body, ""] if rows else []
