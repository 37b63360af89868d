"""`gazelab fatigue perclos`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from gazelab.cli.options import Fps, Overwrite, Reader, reading_options
from gazelab.cli.progress import progress_bar
from gazelab.cli.pupil import RegionText, parse_region
from gazelab.core.errors import InputError

_DEFINITIONS = "tracker, p80, p70, mean-square or pupil. [default: by what FILE holds]"


@reading_options
def perclos(
    read: Reader,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Any tracker's file, or an eye or face video.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv or .parquet file.")
    ],
    definition: Annotated[str | None, typer.Option(metavar="NAME", help=_DEFINITIONS)] = None,
    window: Annotated[float, typer.Option(metavar="S", help="A window's length.")] = 60,
    step: Annotated[float, typer.Option(metavar="S", help="From one window to the next.")] = 10,
    smooth: Annotated[float, typer.Option(metavar="S", help="The sliding average's span.")] = 30,
    min_valid: Annotated[
        float, typer.Option(metavar="SHARE", help="A window observed less has no value.")
    ] = 0.25,
    longest_loss: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="tracker: a longer loss is absence. [default: 15; glasses: inf]"
        ),
    ] = None,
    open_level: Annotated[
        float | None, typer.Option(metavar="N", help="The open eye's lid opening, if it is known.")
    ] = None,
    shut_level: Annotated[
        float | None, typer.Option(metavar="N", help="The shut eye's lid opening, if it is known.")
    ] = None,
    closures: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also list each blink and microsleep.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a page.")
    ] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A second record of the same sitting.")
    ] = None,
    compare_definition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The definition for --compare.")
    ] = None,
    compare_offset: Annotated[
        float | None,
        typer.Option(metavar="S", help="When it starts, on FILE's clock. [default: by blinks]"),
    ] = None,
    view: Annotated[
        str | None, typer.Option(metavar="eye|face", help="What a video shows. [default: found]")
    ] = None,
    fps: Fps = None,
    region: RegionText = None,
    overwrite: Overwrite = False,
) -> None:
    """The share of time with the eyes closed, with blinks and microsleeps, in sliding windows."""
    from gazelab.core import result_kinds as kinds
    from gazelab.core.outputs import Outputs
    from gazelab.core.provenance import provenance
    from gazelab.fatigue import episodes
    from gazelab.fatigue.agreement import agreement
    from gazelab.fatigue.closure import Definition, eye_closure
    from gazelab.fatigue.eye_sources import holds_frames, read_eyes
    from gazelab.fatigue.perclos import overall_perclos
    from gazelab.fatigue.windows import Windows
    from gazelab.formats.tables.output import save_table

    if compare is None and (compare_definition or compare_offset is not None):
        raise InputError("Name the second file with --compare.")
    outputs = Outputs(file, compare, overwrite=overwrite)
    table_file = outputs.claim(output, kinds.PERCLOS)
    closures_file = outputs.optional(closures, kinds.CLOSURES)
    page = outputs.optional(report, kinds.PERCLOS_PAGE)
    windows = Windows(window, step, smooth)
    for name in filter(None, (definition, compare_definition)):
        Definition.named(name)  # A slip should not cost the tracking of a long video.
    video: dict[str, Any] = {"view": view, "fps": fps, "region": parse_region(region)}
    with progress_bar("Tracking") as progress:
        if compare is None or compare == file:
            recording = second = read_eyes(file, read, **video, progress=progress)
        elif holds_frames(compare) and not holds_frames(file):
            recording = read_eyes(file, read)
            second = read_eyes(compare, **video, progress=progress)
        elif holds_frames(file) and not holds_frames(compare):
            second = read_eyes(compare, read)
            recording = read_eyes(file, **video, progress=progress)
        else:
            recording = read_eyes(file, read, **video, progress=progress)
            second = read_eyes(compare, fps=fps if compare.is_dir() else None, progress=progress)
    outputs.spare(*recording.files, *second.files)
    levels = {"open_level": open_level, "shut_level": shut_level}
    closure = eye_closure(recording, definition, longest_loss_s=longest_loss, **levels)
    table = episodes.eye_measures(recording, closure, windows, min_valid=min_valid)
    found, whole, agreed = episodes.closures(closure), overall_perclos(closure), None
    if compare:
        levels = levels if second is recording else {}
        other = eye_closure(second, compare_definition, longest_loss_s=longest_loss, **levels)
        agreed = agreement(closure, other, windows, offset_s=compare_offset, min_valid=min_valid)
    settings = {**whole["parameters"], "windows": asdict(windows), "min_valid": min_valid}
    made = provenance(settings, whole["models"]) | {"text": whole["text"]}
    save_table(table, table_file, made)
    if closures_file:
        save_table(found, closures_file, made)
    if page:
        from gazelab.report.page import write_page
        from gazelab.report.sections.perclos import perclos_section

        section = perclos_section(table, found, whole, agreed)
        write_page(page, closure.name, [section], provenance=made)
    blinks, sleeps = ((found["kind"] == kind).sum() for kind in ("blink", "microsleep"))
    typer.echo(
        f"{output}: {len(table)} windows, {table['perclos'].null_count()} with too little observed."
        f"\nWhole recording: PERCLOS {whole['perclos']:.3f} with {whole['valid']:.1%} observed; "
        f"{blinks} blinks, {sleeps} microsleeps.\n{whole['text']}"
    )
    if agreed:
        typer.echo(str(agreed))
