"""`gazelab demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.options import Overwrite
from gazelab.cli.progress import progress_bar


def demo(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")
    ] = Path("gazelab-demo"),
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, help="Another number, another participant.")
    ] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Answer all four questions for simulated people, on one page. Needs no camera."""
    from gazelab.study.demo import OWN_VIDEO_COMMANDS, run_demo

    with progress_bar("Drawing and tracking") as progress:
        result = run_demo(output, seed=seed, overwrite=overwrite, progress=progress)
    if result.error_cm is not None:
        typer.echo(f"Mean error on a simulated participant: {result.error_cm:.2f} cm")
    typer.echo(f"Open the report: {result.report}\n\nNow with your own video:")
    for line in OWN_VIDEO_COMMANDS:
        typer.echo(f"  {line}")
