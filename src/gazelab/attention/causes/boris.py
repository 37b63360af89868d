"""Sessions and actions out to BORIS, and back once a person has corrected them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.causes.coding import OWN_CATEGORY, SESSIONS_CATEGORY
from gazelab.attention.causes.pooling import PARTS
from gazelab.attention.causes.recordings import Described
from gazelab.attention.playlist import Playlist
from gazelab.attention.results import FACTS_FILE, TABLE_FILES, is_description, key_frame
from gazelab.attention.scene.graph import FAINTEST
from gazelab.attention.scene.vocabulary import HUMAN_ACTIONS, WEARER
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError, listing
from gazelab.core.intervals import covered, cut_at, merged
from gazelab.core.outputs import Kind, Outputs, claim, write_result
from gazelab.core.outputs.kinds import BORIS_PROJECT, came_with
from gazelab.core.provenance import provenance
from gazelab.formats.annotations.behaviour import read_coding
from gazelab.formats.annotations.boris import Observation, write_project
from gazelab.formats.annotations.triplets import read_triplets
from gazelab.formats.tables.output import save_table
from gazelab.media import Video

ATTENTION = "attention"
_ACTIONS = f"{OWN_CATEGORY} actions"
_IS_ACTION = pl.col("relation").is_in(HUMAN_ACTIONS) & (pl.col("subject") != WEARER)
_STEP_S, _ROUNDING_S = 0.5, 0.002  # BORIS keeps milliseconds.


def to_boris(described: Described, path: str | Path, *, overwrite: bool = False) -> None:
    """A BORIS project with an observation for each recording, to correct and to code in."""
    output = claim(path, BORIS_PROJECT, *described.files, overwrite=overwrite)
    observations = []
    for facts in described.recordings.iter_rows(named=True):
        sessions = _sessions_of(described, facts).select(
            "onset",
            "offset",
            subject=pl.lit(facts["wearer"] or WEARER),
            behaviour=pl.lit(ATTENTION),
        )
        actions = merged(_seen(described, facts).filter(_IS_ACTION), PARTS, _ROUNDING_S)
        actions = actions.rename({"relation": "behaviour", "object": "modifier"})
        bouts = Playlist.of(facts).played(pl.concat([sessions, actions], how="diagonal"))
        bouts = bouts.filter(pl.col("offset") > pl.col("onset"))
        observations.append(Observation(facts["recording"], bouts, _media(facts)))
    objects = sorted(set(described.triplets["object"].drop_nulls()))
    objects = sorted({*objects, *(m for one in observations for m in one.bouts["modifier"] if m)})
    ethogram = pl.DataFrame(
        [
            (ATTENTION, SESSIONS_CATEGORY, []),
            *((action, _ACTIONS, objects) for action in HUMAN_ACTIONS),
        ],
        {"behaviour": pl.String, "category": pl.String, "modifiers": pl.List(pl.String)},
        orient="row",
    )
    write_project(output, observations, ethogram)


def from_boris(
    described: Described, project: str | Path, folder: str | Path, *, overwrite: bool = False
) -> list[Path]:
    """Write each recording in the project, or in its export, as a corrected folder in `folder`."""
    coding = read_coding(project)
    names = described.resolve({*coding.observations, *coding.table["recording"]})
    if coding.by_session or not names:
        raise InputError(
            f"{project} has no observation named {listing(described.recordings['recording'], 4)}. "
            "Give the project that 'gazelab attention to-boris' made of these folders."
        )
    if len(set(names.values())) < len(names):
        raise InputError(f"{project} has two observations of one recording. Keep one of each.")
    outputs, results = Outputs(project, *described.files, overwrite=overwrite), []
    for observation, name in sorted(names.items()):
        facts = described.recordings.row(by_predicate=pl.col("recording") == name, named=True)
        bouts = Playlist.of(facts).recorded(coding.table.filter(recording=observation))
        bouts = bouts.filter(pl.col("category").str.starts_with(OWN_CATEGORY))
        if len(endless := bouts.filter(pl.col("offset").is_null())):
            raise InputError(
                f"{project}: in '{observation}', '{endless['behaviour'][0]}' starts at "
                f"{endless['onset'][0]:g} s and never stops. Pair its starts and stops in BORIS."
            )
        target = Path(folder) / "/".join(part for part in name.split("/") if part.strip("."))
        sessions, triplets = _corrected(described, facts, bouts)
        copies = _taken_along(facts["folder"], sessions["session"])
        files = outputs.folder(target, _CORRECTED)
        for file in ("sessions.csv", "triplets.csv", *copies):
            files.claim(file)
        results.append((files, copies, sessions, triplets))
    if all(sessions.is_empty() for *_, sessions, _ in results):
        raise InputError(
            f"{project} has no '{ATTENTION}' in the category '{SESSIONS_CATEGORY}' to bring back."
        )
    made = provenance({"project": Path(project).name}, {})
    for files, copies, sessions, triplets in results:
        save_table(sessions, files.claim("sessions.csv"), made)
        save_table(triplets, files.claim("triplets.csv"), made)
        for file, source in copies.items():
            with write_result(files.claim(file)) as scratch:
                shutil.copyfile(source, scratch)
        files.remove_unclaimed()
    return [files.path for files, *_ in results]


def _sessions_of(described: Described, facts: dict[str, Any]) -> pl.DataFrame:
    sessions = described.sessions.filter(recording=facts["recording"]).sort("onset")
    overlap = sessions["onset"].shift(-1) < sessions["offset"] - _ROUNDING_S
    if sessions["onset"].has_nulls() or overlap.any():
        raise InputError(
            f"The sessions of {facts['recording']} overlap or have no times, so they are not of "
            "one video. Give the triplets onset, offset and a column 'recording'."
        )
    return sessions


def _seen(described: Described, facts: dict[str, Any]) -> pl.DataFrame:
    """The sessions' triplets, and between the sessions whatever else `describe` found."""
    triplets = described.triplets.filter(recording=facts["recording"]).drop("recording", "session")
    if (
        not facts["folder"]
        or not (path := Path(facts["folder"]) / TABLE_FILES["episodes"]).is_file()
    ):
        return triplets
    sessions = _sessions_of(described, facts)
    # An episode's score is not yet weighted by the gaze.
    episodes = read_triplets(path).select(
        *("onset", "offset", *PARTS, "gaze_weight"),
        confidence="score",
        score=pl.col("score") * pl.col("gaze_weight"),
    )
    episodes = episodes.filter(pl.col("score") >= FAINTEST)
    between = _in_steps(cut_at(episodes, _edges(sessions)))
    return pl.concat([triplets, between.filter(~covered(between, sessions))], how="diagonal")


def _media(facts: dict[str, Any]) -> dict[Path, tuple[float, float]]:
    media = {}
    for path in map(Path, facts["scene"] or ()):
        times = Video(path).times()
        step = sampling_interval(times)
        media[path] = (round(float(times[-1]) + step, 3), round(1 / step, 3))
    return media


def _corrected(
    described: Described, facts: dict[str, Any], bouts: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    before, seen = _sessions_of(described, facts), _seen(described, facts)
    bouts = _snapped(bouts, _edges(before, seen))
    sessions = _numbered(bouts.filter(behaviour=ATTENTION).select("onset", "offset"), before)
    actions = bouts.filter(pl.col("behaviour") != ATTENTION).select(
        "onset",
        "offset",
        pl.col("subject").fill_null("person").str.to_lowercase(),
        relation=pl.col("behaviour").str.to_lowercase(),
        object=pl.col("modifier").str.to_lowercase(),
    )
    found = seen.filter(_IS_ACTION)
    kept = cut_at(found, _edges(actions))
    kept = kept.filter(covered(kept, actions, PARTS))
    runs = merged(found, PARTS, _ROUNDING_S)
    added = cut_at(actions, _edges(runs))
    added = _in_steps(added.filter(~covered(added, runs, PARTS)))
    certain = [name for name in ("score", "confidence", "gaze_weight") if name in seen.columns]
    added = added.with_columns(pl.lit(1.0).alias(name) for name in certain)
    rows = pl.concat([seen.filter(~_IS_ACTION), kept, added], how="diagonal")
    rows = cut_at(rows, _edges(sessions)).sort("onset", *PARTS)
    rows = rows.filter(covered(rows, sessions))
    rows = rows.join_asof(sessions.select("session", "onset"), on="onset")
    return sessions, rows.select("session", pl.exclude("session"))


def _edges(*tables: pl.DataFrame) -> pl.Series:
    return (
        pl.concat([table[edge] for table in tables for edge in ("onset", "offset")]).unique().sort()
    )


def _snapped(bouts: pl.DataFrame, edges: pl.Series) -> pl.DataFrame:
    """With the times that BORIS only rounded put back."""
    for edge in ("onset", "offset"):
        near = bouts.sort(edge).join_asof(
            edges.to_frame("exact"),
            left_on=edge,
            right_on="exact",
            strategy="nearest",
            tolerance=_ROUNDING_S,
        )
        bouts = near.with_columns(pl.coalesce("exact", edge).alias(edge)).drop("exact")
    return bouts.filter(pl.col("offset") > pl.col("onset")).sort("onset")


def _in_steps(rows: pl.DataFrame) -> pl.DataFrame:
    """Short rows, since one that outlasts the response is dropped whole."""
    last = rows.select(pl.col("offset").max()).item() or 0
    return cut_at(rows, pl.Series(np.arange(0, last, _STEP_S)))


def _numbered(sessions: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """A session keeps its name, and so its coding and key frame, if it is most of what it was."""
    taken = [int(name) for name in before["session"] if name.isdecimal()]
    fresh, names = max(taken, default=0), list[str]()
    for onset, offset in sessions.rows():
        shared = before["offset"].clip(upper_bound=offset) - before["onset"].clip(onset)
        same = before.filter(shared > (before["offset"] - before["onset"]) / 2)["session"]
        if same.is_empty():
            fresh += 1
        names.append(same[0] if len(same) else str(fresh))
    return sessions.insert_column(0, pl.Series("session", names, pl.String))


def _taken_along(folder: str | None, sessions: pl.Series) -> dict[str, Path]:
    """What else `explain` and `dataset` read from a folder, by its name there."""
    if not folder:
        return {}
    frames = filter(None, (key_frame(folder, session) for session in sessions))
    kept = (FACTS_FILE, TABLE_FILES["episodes"], TABLE_FILES["frames"])
    files = (*(Path(folder, name) for name in kept), *frames)
    return {file.relative_to(folder).as_posix(): file for file in files if file.is_file()}


def _is_corrected(path: Path) -> bool:
    folder = path.parents[path.suffix == ".jpg"]
    has_facts_alone = is_description(folder) and not (folder / TABLE_FILES["scores"]).exists()
    return has_facts_alone and came_with(folder / FACTS_FILE, path)


_CORRECTED = Kind("corrected description", recognises=_is_corrected)
