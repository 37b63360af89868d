"""The page of `gazelab attention describe`: a timeline, key frames and dwell."""

from contextlib import suppress
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazelab.attention.results import PAGE_FILE, Description, key_frame
from gazelab.attention.scene.vocabulary import HUMAN_ACTIONS, WEARER, phrase
from gazelab.core.outputs import claim
from gazelab.core.outputs.kinds import DESCRIPTION_PAGE
from gazelab.media.images import UNREADABLE, read_still
from gazelab.report.formatting import AS_IS, PERCENT, SECONDS, percent, span, table_block
from gazelab.report.page import (
    Block,
    Findings,
    Headline,
    Headlines,
    Picture,
    Section,
    Text,
    write_page,
)
from gazelab.report.plots import style
from gazelab.report.plots.aoi import plot_dwell

_MOST_LANES, _MOST_KEY_FRAMES, _MOST_CLAUSES = 10, 24, 3
_TRIPLET = ("subject", "relation", "object")


def write_description_page(
    description: Description, path: str | Path | None = None, *, overwrite: bool = False
) -> Path:
    """Write the page, by default into the description's folder, and return its path.

    Args:
        description: A result of `gazelab.attention.describe`.
        path: The HTML file.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
    path = Path(path or description.folder / PAGE_FILE)
    name = Path(description.facts["recording"] or description.facts["scene"][0]).name
    write_page(
        claim(path, DESCRIPTION_PAGE, overwrite=overwrite),
        f"What the wearer saw: {name}",
        description_sections(description),
        provenance=description.facts["provenance"],
    )
    return path


def description_sections(description: Description) -> list[Section]:
    return [
        Section("Overview", _overview(description)),
        Section("Attention sessions", _sessions(description)),
        Section("Dwell", _dwell(description)),
        Section("What people did", _actions(description)),
    ]


def _overview(description: Description) -> list[Block]:
    facts, sessions = description.facts, description.sessions
    looked = description.dwell.filter(pl.col("dwell") > 0)
    attending = float(sessions["duration"].sum())
    lost = description.frames["x"].null_count() / len(description.frames)
    headlines = [
        Headline(span(facts["duration_s"]), "of video", f"gaze lost in {percent(lost)}"),
        Headline(str(len(sessions)), "attention sessions", f"{facts['species']} profile"),
        Headline(percent(attending / facts["duration_s"]), "of the time attending"),
        Headline(looked["label"][0] if len(looked) else "nothing", "looked at most"),
    ]
    notes = [
        *facts["notes"],
        "Names come from a pretrained detector, and relations from rules on its boxes and on body "
        "poses. Check the key frames: a thing that the detector does not know is missed, or takes "
        "the name of what is behind it.",
    ]
    if facts["provenance"]["parameters"]["triplets"]:
        notes[-1] = "Objects and relations come from a table of another scene-graph generator."
    if facts["scale_assumed"]:
        notes.append(
            f"The scene camera is assumed to span {facts['size'][0] / facts['px_per_degree']:.0f}"
            "\u00b0 from side to side. `fov_deg` gives the true angle."
        )
    caption = "Sessions are shaded. Above, what the gaze rests on; below, what people do."
    return [
        Headlines(headlines),
        Findings(notes),
        Picture.of(_timeline(description), caption, "svg"),
    ]


def _timeline(description: Description) -> Figure:
    names = description.dwell.filter(pl.col("dwell") > 0)["label"].head(_MOST_LANES)
    looks = {name: description.looks.filter(label=name) for name in names}
    looks["something else"] = description.looks.filter(
        ~pl.col("label").is_in(names.to_list()).fill_null(False)
    )
    actions = _human_actions(description).with_columns(
        lane=pl.concat_str("relation", "object", separator=" ", ignore_nulls=True)
    )
    longest = actions.group_by("lane", maintain_order=True).agg(pl.sum("duration"))
    lanes = longest.sort("duration", descending=True, maintain_order=True)["lane"]
    doings = {lane: actions.filter(lane=lane) for lane in lanes.head(_MOST_LANES)}
    figure = style.new_figure(1.1 + 0.27 * (len(looks) + len(doings)))
    axes = figure.add_subplot()
    for onset, offset in description.sessions.select("onset", "offset").iter_rows():
        axes.axvspan(onset, offset, color=style.BLUE, alpha=0.1, linewidth=0)
    for row, spans in enumerate([*looks.values(), *doings.values()]):
        colour = style.BLUE if row < len(looks) else style.ORANGE
        _lane(axes, row, spans, style.MUTED if row == len(looks) - 1 else colour)
    labels = [*map(style.literal, [*looks, *doings])]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(0, description.facts["duration_s"]), ylim=(len(labels) - 0.4, -0.6))
    axes.set_xlabel("time in the scene video (s)")
    style.title(axes, "Timeline")
    style.tidy(axes)
    return figure


def _lane(axes: Axes, row: int, spans: pl.DataFrame, colour: str) -> None:
    bars = spans.select("onset", length=pl.col("offset") - pl.col("onset")).rows()
    axes.broken_barh(
        bars, (row - 0.32, 0.64), color=colour, linewidth=0, rasterized=len(bars) > 500
    )


def _human_actions(description: Description) -> pl.DataFrame:
    own = description.facts["provenance"]["parameters"]["vocabulary"]
    relations = [*HUMAN_ACTIONS, "approaching", *own["combined"], *own["rules"]]
    return description.episodes.filter(
        pl.col("relation").is_in(relations), pl.col("subject") != WEARER
    ).with_columns(duration=pl.col("offset") - pl.col("onset"))


def _sessions(description: Description) -> list[Block]:
    if description.sessions.is_empty():
        return [Text("The gaze never rested long enough on a thing that was detected.")]
    told = {
        session: "; ".join(phrase(*triplet) for triplet in rows.select(_TRIPLET).iter_rows())
        for (session,), rows in description.triplets.filter(pl.col("subject") != WEARER)
        .group_by("session", *_TRIPLET, maintain_order=True)
        .agg(weight=(pl.col("score") * (pl.col("offset") - pl.col("onset"))).sum())
        .sort("weight", descending=True, maintain_order=True)
        .group_by("session")
        .head(_MOST_CLAUSES)
        .partition_by("session", as_dict=True)
        .items()
    }
    sessions = description.sessions.with_columns(
        scene=pl.col("session").replace_strict(told, default=None, return_dtype=pl.String)
    )
    columns = {
        "session": ("Session", AS_IS),
        "onset": ("From", SECONDS),
        "offset": ("To", SECONDS),
        "looked_at": ("Looked at most", AS_IS),
        "scene": ("Near the gaze", AS_IS),
    }
    caption = "Each session, with the strongest of its triplets."
    return [*_key_frames(description), table_block(sessions, columns, caption, "sessions.csv")]


def _key_frames(description: Description) -> list[Block]:
    longest = description.sessions.top_k(_MOST_KEY_FRAMES, by="duration").sort("session")
    found = []
    for row in longest.iter_rows(named=True):
        if path := key_frame(description.folder, row["session"]):
            with suppress(*UNREADABLE):
                found.append((row, read_still(path, "RGB")))
    if not found:
        return []
    across = 2 if len(found) <= 6 else 3
    down = -(-len(found) // across)
    width, height = found[0][1].size
    figure = style.new_figure(down * (9.6 / across * height / width + 0.3))
    for place, (row, picture) in enumerate(found, 1):
        axes = figure.add_subplot(down, across, place)
        axes.imshow(picture)
        axes.set_axis_off()
        name = style.literal(row["looked_at"] or "")
        style.title(axes, f"{row['session']}: {row['onset']:.1f} to {row['offset']:.1f} s  {name}")
    caption = "A key frame of each session. The ring is the gaze, and the orange box what it is on."
    if not description.facts.get("faces", True):
        caption += " People are blurred, unless you set `faces`."
    if len(description.sessions) > _MOST_KEY_FRAMES:
        caption += f" These are the {_MOST_KEY_FRAMES} longest; the folder key_frames has all."
    return [Picture.of(figure, caption, "webp")]


def _dwell(description: Description) -> list[Block]:
    looked = description.dwell.filter(pl.col("dwell") > 0)
    if looked.is_empty():
        return [Text("No fixation or pursuit fell on a thing that was detected.")]
    most = looked.head(_MOST_LANES).rename({"label": "aoi"})
    figure = style.new_figure(1.0 + 0.3 * len(most))
    plot_dwell(axes := figure.add_subplot(), most)
    axes.set_xlabel("seconds")
    columns = {
        "label": ("Object", AS_IS),
        "in_view": ("In view", SECONDS),
        "dwell": ("Dwell", SECONDS),
        "dwell_share": ("Share of looking", PERCENT),
        "fixations": ("Fixations", AS_IS),
        "visits": ("Visits", AS_IS),
        "time_to_first_fixation": ("First look after", SECONDS),
    }
    caption = "Each kind of object. tracks.csv has the same for each single object."
    return [
        Picture.of(figure, "Time in fixation or pursuit on each kind of object.", "svg"),
        table_block(description.dwell, columns, caption, "dwell.csv"),
    ]


def _actions(description: Description) -> list[Block]:
    actions = _human_actions(description)
    if actions.is_empty():
        return [Text("Nobody was seen doing anything that the vocabulary names.")]
    said = pl.Series([phrase(*triplet) for triplet in actions.select(_TRIPLET).iter_rows()])
    columns = {
        "onset": ("From", SECONDS),
        "offset": ("To", SECONDS),
        "said": ("What happens", AS_IS),
        "subject_track": ("Track", AS_IS),
        "score": ("Confidence", PERCENT),
        "gaze_weight": ("Nearness of the gaze", PERCENT),
    }
    caption = "Every action in the video, whether or not the wearer attended to it."
    return [table_block(actions.with_columns(said=said), columns, caption, "episodes.csv")]
