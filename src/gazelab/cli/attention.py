"""`gazelab attention describe`, and the group that holds it."""

import typer

app = typer.Typer(
    no_args_is_help=True, help="What the wearer of a head-mounted camera saw, and why they acted."
)
