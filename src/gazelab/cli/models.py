"""`gazelab models`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="List and fetch the pretrained models.")


@app.command("list")
def list_models() -> None:
    """Show each model and whether it is on this machine."""
    from gazelab.models import ModelStore, browser, catalog

    store = ModelStore()
    typer.echo(f"Folder: {store.folder}")
    for model in (*store.catalog, *catalog.OPTIONAL):
        status = store.status(model)
        if status == "missing" and model in catalog.OPTIONAL:
            status = "optional"
        name = model.file_name if model.member.endswith((".json", ".txt")) else model.name
        typer.echo(f"{name:34} {status:8} {model.licence}  {model.purpose}")
    statuses = {store.status(file) for file in browser.ONLINE_CATALOG}
    status = (
        "damaged" if "damaged" in statuses else "optional" if "missing" in statuses else "ready"
    )
    typer.echo(f"{'LiteRT.js and jsPsych':34} {status:8} Apache-2.0, MIT  for online experiments")


@app.command()
def fetch(
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Fill this folder, for another machine.")
    ] = None,
    intel: Annotated[
        bool, typer.Option("--intel", help="Also Intel's gaze model, for --model intel.")
    ] = False,
    imagenet: Annotated[
        bool, typer.Option("--imagenet", help="Also ResNet-18, for itracker evaluate --imagenet.")
    ] = False,
    replay: Annotated[
        bool,
        typer.Option("--replay", help="Also the pose models, with which replay blurs heads."),
    ] = False,
    saliency: Annotated[
        bool, typer.Option("--saliency", help="Also DINOv2, for the default saliency model.")
    ] = False,
    attention: Annotated[
        bool, typer.Option("--attention", help="Also the models that describe scenes (1.2 GB).")
    ] = False,
    online: Annotated[
        bool, typer.Option("--online", help="Also LiteRT.js and jsPsych, for online init.")
    ] = False,
) -> None:
    """Download the models that are missing or damaged."""
    from gazelab.models import ModelStore, browser, catalog

    wanted = catalog.CATALOG + catalog.INTEL_CATALOG * intel + catalog.SALIENCY_CATALOG * saliency
    wanted += (catalog.RESNET18,) * imagenet + catalog.SCENE_CATALOG * attention
    wanted += (catalog.POSE_DETECTOR, catalog.POSE) * (replay and not attention)
    wanted += browser.ONLINE_CATALOG * online
    store = ModelStore(to, wanted)
    store.fetch()
    typer.echo(f"{len(store.catalog)} models are ready in {store.folder}")
    if to:
        typer.echo("Copy that folder to the offline machine and set GAZELAB_MODELS to it.")
