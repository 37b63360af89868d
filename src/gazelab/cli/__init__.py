"""The command line: each command parses, calls one library function and prints.

Commands import the library inside their bodies, so that `--help` loads nothing heavy.
"""

import atexit
import copy
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from gazelab.cli import (
    attention,
    camera,
    capture,
    demo,
    events,
    fatigue,
    files,
    itracker,
    live,
    models,
    online,
    pupil,
    report,
    saliency,
    study,
    wearable,
)
from gazelab.cli.messages import in_flags
from gazelab.core.errors import GazelabError
from gazelab.core.memory import tune_memory
from gazelab.core.provenance import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(study.run)
app.command()(study.init)
app.command()(camera.calibrate)
app.command()(camera.track)
app.command()(live.live)
app.command()(pupil.pupil)
app.command()(files.info)
app.command()(files.convert)
app.command()(files.correct)
app.command()(events.events)
app.command()(report.report)
app.command()(report.replay)
app.add_typer(fatigue.app, name="fatigue")
app.add_typer(online.app, name="online")
app.add_typer(capture.app, name="capture")
app.add_typer(saliency.app, name="saliency")
app.add_typer(wearable.app, name="wearable")
app.add_typer(attention.app, name="attention")
app.add_typer(itracker.app, name="itracker")
app.add_typer(models.app, name="models")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gazelab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """An eye-tracking lab in one package. Start with: gazelab demo"""


def app_for(words: Sequence[str]) -> typer.Typer:
    """Typer builds every command that it knows, which takes as long as a small job does."""
    name = next(iter(words), "")
    commands = [c for c in app.registered_commands if c.callback and c.callback.__name__ == name]
    groups = [group for group in app.registered_groups if group.name == name]
    part = copy.copy(app)
    if commands or groups:
        part.registered_commands, part.registered_groups = commands, groups
    return part


def main() -> None:
    # OpenBLAS's idle threads would spin for a tenth of a second after every product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    tune_memory()
    atexit.register(gc.freeze)  # Collecting them all at the end takes another tenth.
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: typer.echo(
            in_flags(f"Warning: {message}"), err=True
        )
        try:
            app_for(sys.argv[1:])(prog_name="gazelab")
        except GazelabError as error:
            sys.exit(in_flags(f"Error: {error}"))
