"""The page of a gaze network's evaluation, and the folder of tables that it stands in."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl

from gazelab.core.archive import parse_json
from gazelab.core.outputs import Kind, Outputs, ResultFolder, write_result
from gazelab.core.outputs.kinds import came_with
from gazelab.formats.tables.output import save_table
from gazelab.itracker.scores import NETWORK, TABLES, Evaluation
from gazelab.report.formatting import AS_IS, NUMBER, count, rounded, table_block
from gazelab.report.page import (
    Block,
    Findings,
    Folded,
    Headline,
    Headlines,
    Picture,
    Section,
    Table,
    Text,
    write_page,
)
from gazelab.report.plots import itracker as plots

PAGE, RECORD = "report.html", "evaluation.json"

_FILES = (PAGE, *(f"{name}.csv" for name in TABLES))
_CAMERA_AT = {1: "top", 2: "bottom", 3: "left", 4: "right"}
_LEAST_TO_CORRELATE = 5
_OPTIONAL = {
    "ablations": "`ablations` trains the network without its face and without its grid.",
    "growth": "`growth` trains it on fewer people and on fewer samples.",
    "transfer": "`carry_to` fits its fc1 features to another data set.",
}


def _is_listed(path: Path) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        listed = parse_json(path.with_name(RECORD).read_bytes())["files"]
        return path.name in (RECORD, *listed) and came_with(path.with_name(RECORD), path)
    return False


def claim_evaluation(outputs: Outputs, folder: str | Path | ResultFolder) -> ResultFolder:
    if isinstance(folder, ResultFolder):
        return folder
    files = outputs.folder(folder, Kind("evaluation of a gaze network", recognises=_is_listed))
    for name in (RECORD, *_FILES):
        files.claim(name)
    return files


def write_evaluation(
    found: Evaluation,
    folder: str | Path | ResultFolder,
    *,
    notice: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the page and each table. No table of an earlier evaluation there is left behind.

    Args:
        found: A result of `gazelab.itracker.evaluate`.
        folder: Where they go.
        notice: A line above everything, as for simulated data.
        overwrite: Also replace a file that is not gazelab's own result of this kind.

    Returns:
        The page's path.
    """
    folder = claim_evaluation(Outputs(overwrite=overwrite), folder)
    sections = evaluation_sections(found)
    folder.remove(_FILES)
    units = {"unit": found.unit, "transfer_unit": found.transfer_unit}
    files = [PAGE, *(f"{name}.csv" for name in found.tables)]
    record = {**found.provenance, **units, "notes": found.notes, "files": files}
    with write_result(folder.claim(RECORD)) as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    for name, table in found.tables.items():
        unit = found.transfer_unit if name == "transfer" else found.unit
        measured = table.with_columns(unit=pl.lit(unit)) if "error" in table else table
        save_table(measured, folder.claim(f"{name}.csv"), found.provenance)
    write_page(
        folder.claim(PAGE), "Gaze network", sections, notice=notice, provenance=found.provenance
    )
    return folder.path / PAGE


def evaluation_sections(found: Evaluation) -> list[Section]:
    parts = {
        "Error": _overview,
        "Calibration": _calibration,
        "People and devices": _groups,
        "Where it errs": _places,
        "Inputs and data": _experiments,
        "What it has learnt": _inside,
        "Method": _method,
    }
    sections = (Section(name, list(blocks(found))) for name, blocks in parts.items())
    return [section for section in sections if section.blocks]


def _scores(
    found: Evaluation, name: str, keys: Mapping[str, str], caption: str, *, centre: bool = True
) -> Table:
    table = found.tables[name]
    unit = found.transfer_unit if name == "transfer" else found.unit
    if "orientation" in table:
        table = table.with_columns(pl.col("orientation").replace_strict(_CAMERA_AT))
    figures = {"error": f"Error ({unit})", "low": "From", "high": "To", "x_error": "In x"}
    figures |= {"y_error": "In y", "error_deg": "Degrees", "dot_error": "Dot error"}
    figures |= {"centre_error": "Centre"} if centre else {}
    columns = {key: (heading, AS_IS) for key, heading in keys.items()}
    columns |= {key: (heading, NUMBER) for key, heading in figures.items()}
    if "method" not in keys and "fewer" not in keys:
        columns["n_frames"] = ("Frames", AS_IS)
    return table_block(table, columns, caption, f"{name}.csv")


def _overview(found: Evaluation) -> Iterator[Block]:
    unit, scores = found.unit, found.tables["scores"]
    own = scores.filter(method=NETWORK).row(0, named=True)
    people = f"{own['n_people']:,} {'person' if own['n_people'] == 1 else 'people'}"
    headlines = [
        Headline(f"{rounded(own['error'])} {unit}", "Error", "single frames, no calibration"),
        Headline(f"{rounded(own['centre_error'])} {unit}", "Screen's centre", "the baseline"),
    ]
    if (table := found.tables.get("calibration")) is not None:
        error = rounded(table["error"][-1])
        headlines.append(Headline(f"{error} {unit}", "Calibrated", "13 dots, scored on others"))
    yield Headlines([*headlines, Headline(people, "Scored", count(own["n_frames"], "frame"))])
    notes = list(found.notes)
    if (
        best := scores.filter(pl.col("method").str.contains(r"\+ SVR$|^screen's centre$")).sort(
            "error"
        )
    )["error"][0] <= own["error"]:
        notes.insert(0, f"The network does no better than the baseline '{best['method'][0]}'.")
    if notes:
        yield Findings(notes)
    interval = "" if own["low"] is None else " The 95% intervals come from resampling people."
    yield Picture.of(
        plots.method_errors(scores, unit),
        f"The mean distance from the target, with baselines in grey.{interval}",
        "svg",
    )
    yield _scores(
        found,
        "scores",
        {"method": "Method"},
        "Points off the screen are moved to its edge first. Dot error is that of the mean "
        f"prediction for each dot.{interval}",
        centre=False,
    )
    if (blinks := found.tables.get("blinks")) is not None:
        _, closed, called, both = blinks.row(0)
        yield Text(
            f"The lids' landmarks show closed eyes in {count(closed, 'frame')}. The blink "
            f"output finds {both:,} of those, and calls {called - both:,} others closed."
        )


def _calibration(found: Evaluation) -> Iterator[Block]:
    if "calibration" in found.tables:
        overall, people = found.tables["calibration"], found.tables["calibration_people"]
        yield Picture.of(
            plots.calibration(overall, people, found.unit),
            "Support vector regression on fc1, fitted to each person. Grey lines are people.",
            "svg",
        )
        caption = "Every row is scored on the same frames, of dots that are none of the 13."
        yield _scores(found, "calibration", {"dots": "Dots"}, caption)


def _groups(found: Evaluation) -> Iterator[Block]:
    people = found.tables["people"]
    low, middle, high = (rounded(people["error"].quantile(q, "linear")) for q in (0, 0.5, 1))
    spread = f" Their errors run from {low} to {high} {found.unit}, with a median of {middle}."
    caption = "By person, with no calibration." + spread * (len(people) > 1)
    yield _scores(found, "people", {"person": "Person", "device": "Device"}, caption)
    yield _scores(found, "devices", {"device": "Device", "n_people": "People"}, "By device.")
    keys = {"device_kind": "Kind", "orientation": "Camera", "n_people": "People"}
    yield _scores(found, "orientations", keys, "By kind of device, and where its camera was.")
    if len(moving := people.drop_nulls("head_motion")) > 1:
        rho = moving.select(pl.corr("head_motion", "error", method="spearman")).item()
        rank = f" The rank correlation is {rho:.2f}." * (len(moving) >= _LEAST_TO_CORRELATE)
        yield Picture.of(
            plots.head_motion(moving, found.unit),
            f"Each person's error against the mean variance of their head's yaw and pitch.{rank}",
            "svg",
        )


def _places(found: Evaluation) -> Iterator[Block]:
    tables, unit = found.tables, found.unit
    camera = " The triangle is the camera." * (unit == "cm")
    yield Picture.of(
        plots.error_map(tables["error_map"], unit), f"By where the target was.{camera}", "svg"
    )
    yield Picture.of(
        plots.dot_misses(tables["frames"], tables["people"], unit),
        "Targets in black, and the mean prediction for each in orange.",
        "svg",
    )
    caption = "The frames with the least and the most error, one to a dot."
    if found.faces:
        yield Picture.of(plots.sample_faces(tables["samples"], found.faces, unit), caption, "webp")
    else:
        caption += " `faces` adds their pictures to this page."
    keys = {"kind": "Sample", "person": "Person", "frame": "Frame", "file": "File"}
    columns = {key: (name, AS_IS) for key, name in (keys | {"closed": "Eyes closed"}).items()}
    yield table_block(tables["samples"], columns | {"error": (f"Error ({unit})", NUMBER)}, caption)


def _experiments(found: Evaluation) -> Iterator[Block]:
    once = "Each network was trained once, so small differences may be the seed's."
    if "ablations" in found.tables:
        yield _scores(found, "ablations", {"method": "Trained with"}, f"Ablations. {once}")
    if "growth" in found.tables:
        yield Picture.of(
            plots.growth(found.tables["growth"], found.unit),
            "Where orange lies below blue, people count for more than samples. All make the same "
            "passes, so less data is also fewer steps: compare the lines, and not their slopes.",
            "svg",
        )
        keys = {"fewer": "Fewer", "train_people": "People", "train_frames": "Frames"}
        yield _scores(found, "growth", keys, once, centre=False)


def _inside(found: Evaluation) -> Iterator[Block]:
    yield Picture.of(
        plots.activations(found.activations),
        "An early and a late layer of the eye tower. Each channel is shown for the left eye that "
        "excites it most.",
    )
    if "transfer" in found.tables:
        own = found.tables["transfer"].row(0, named=True)
        caption = (
            "Features carried to another data set: each regression is fitted to its split 'train' "
            f"and scored on the {count(own['n_frames'], 'frame')} of its split 'test'."
        )
        yield _scores(found, "transfer", {"method": "Method"}, caption, centre=False)


def _method(found: Evaluation) -> Iterator[Block]:
    used, closed = found.tables["frames_used"], int(found.tables["frames"]["closed"].sum())
    yield Text(
        f"The split '{found.provenance['parameters']['split']}' has {used['frames'].sum():,} "
        f"frames. {used['used'].sum():,} are scored, {closed:,} of them with closed eyes; "
        "frames_used.csv says why any others are not. The other tables beside this page hold its "
        "figures unrounded."
    )
    if missing := [words for name, words in _OPTIONAL.items() if name not in found.tables]:
        yield Text(f"Not run: {' '.join(missing)}")
    yield Folded("How this was made", [Text(json.dumps(found.provenance))])
