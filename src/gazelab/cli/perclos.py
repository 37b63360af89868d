"""`gazelab fatigue perclos`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.options import Reader, reading_options


@reading_options
def perclos(
    read: Reader,
    file: Annotated[Path, typer.Argument(help="Any tracker's file, or an eye or face video.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv or .parquet file.")
    ],
) -> None:
    """The share of time with the eyes closed, in sliding windows."""
    from gazelab.core.atomic import check_writable
    from gazelab.fatigue.perclos import perclos
    from gazelab.formats.table_output import write_table

    check_writable(output, file)
    write_table(perclos(read(file)), output)
