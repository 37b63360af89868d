"""`gazelab live`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.camera import GazeNetwork
from gazelab.core.errors import require


def live(
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR", help="For calibrations and recordings."),
    ] = Path("gazelab-live"),
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8750,
    calibration: Annotated[
        Path | None, typer.Option(metavar="CAL", help="Offer this one besides those in DIR.")
    ] = None,
    model: GazeNetwork = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site that may read the gaze: http://localhost:8000."),
    ] = None,
    lsl: Annotated[
        bool, typer.Option("--lsl", help="Offer gaze to this machine by Lab Streaming Layer.")
    ] = False,
    lsl_network: Annotated[
        bool,
        typer.Option(
            "--lsl-network", help="As --lsl, to anyone on the network, with this host's name."
        ),
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in the usual browser.")] = True,
) -> None:
    """Track gaze from the webcam in a browser: calibrate, watch and record."""
    require("gazelab live", "fastapi", "uvicorn", "websockets", *["pylsl"] * (lsl or lsl_network))
    from gazelab.capture.live.app import run_live

    run_live(
        output,
        port=port,
        calibration=calibration,
        model=model,
        allow_origins=allow_origin or (),
        lsl=lsl,
        lsl_network=lsl_network,
        open_browser=browser,
        say=typer.echo,
    )
