"""The unit and the origin of a table's positions, and their way to the top left, y down."""

from enum import StrEnum

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.screen import Screen
from gazelab.core.units import Unit, convert
from gazelab.formats.source import Source

LENGTHS = {
    "px": "px|pix|pixels?",
    "deg": "deg|degrees?|dva",
    "cm": "cm",
    "mm": "mm",
    "fraction": "norm|normali[sz]ed|fraction",
    "percent": "percent|pct",
}
UNITS = ("px", "deg", "cm", "fraction", "norm", "height")
"""What a user may call a table's unit. The last two are PsychoPy's, and count from the centre."""

_SCALED = {"mm": (Unit.CM, 10), "percent": (Unit.FRACTION, 100), "norm": (Unit.FRACTION, 2)}
_X, _Y = (pl.col(f"^((left|right|start|end)_)?{axis}$") for axis in "xy")
_FEWEST_POINTS = 20
_MOST_OFF_SCREEN = 0.2
_LARGEST_DEGREES = 45


class Origin(StrEnum):
    """Where a table's (0, 0) lies. From the last two, y points up."""

    TOP_LEFT = "top-left"
    CENTRE = "centre"
    BOTTOM_LEFT = "bottom-left"


def from_top_left(
    source: Source,
    tables: dict[str, pl.DataFrame],
    unit: str | None = None,
    origin: str | None = None,
    screen: Screen | None = None,
) -> tuple[Unit, dict[str, pl.DataFrame]]:
    """The tables in one of gazelab's units. The first, which has no marks of loss, is evidence.

    `unit`, `origin` and `screen` are what the file states. The user's word overrules them.
    """
    options, points = source.options, _points(next(iter(tables.values())))
    source.found.obeyed.update(("unit", "origin"))
    screen = options.screen(screen)
    unit, origin = options.unit or unit, options.origin or origin
    if unit in ("norm", "height"):
        if origin not in (None, Origin.CENTRE):
            raise InputError(f"The unit {unit} counts from the centre, and the origin is {origin}.")
        origin = Origin.CENTRE
    if origin is None and unit != "deg":
        _refuse_if_centred(source, points, unit, screen)
    unit = unit or _unit_by_size(source, points, origin)
    own, divisor = _SCALED.get(unit) or (Unit(unit), 1)
    x, y = (_X, _Y) if divisor == 1 else (_X / divisor, _Y / divisor)
    if origin in (Origin.CENTRE, Origin.BOTTOM_LEFT):
        own, x, y = _turned(source, own, Origin(origin), screen, x, y)
    moved = x.name.keep(), y.name.keep()
    return own, {name: table.with_columns(moved) for name, table in tables.items()}


def _turned(
    source: Source, unit: Unit, origin: Origin, screen: Screen | None, x: pl.Expr, y: pl.Expr
) -> tuple[Unit, pl.Expr, pl.Expr]:
    if unit == Unit.DEG:
        return unit, x, y * -1
    if screen is None and origin == Origin.CENTRE and unit in (Unit.PX, Unit.HEIGHT):
        # Events need no screen. Whatever needs a place on it will ask for its size.
        return Unit.CENTRED_PX if unit == Unit.PX else unit, x, y * -1
    if screen and origin == Origin.CENTRE and unit in (Unit.HEIGHT, Unit.FRACTION):
        across = screen.height_px if unit == Unit.HEIGHT else screen.width_px
        unit, x, y = Unit.PX, x * across, y * screen.height_px
    if unit != Unit.FRACTION and (screen is None or (unit == Unit.CM and not screen.width_cm)):
        needed = "`screen_px=(1920, 1080)`" + " and `screen_cm=(53.1, 29.9)`" * (unit == Unit.CM)
        raise InputError(
            f"{source.path} counts its positions from the {origin}, y up, and does not say how "
            f"large the screen was. Give that, as in {needed}."
        )
    width, height = convert([1, 1], Unit.FRACTION, unit, screen).tolist()
    if origin == Origin.CENTRE:
        return unit, x + width / 2, y * -1 + height / 2
    return unit, x, y * -1 + height


def _points(table: pl.DataFrame) -> pl.DataFrame:
    some = table.gather_every(len(table) // 100_000 + 1)
    pairs = [
        some.select(x=f"{eye}x", y=f"{eye}y").drop_nulls()
        for eye in ("", "left_", "right_")
        if f"{eye}x" in some and f"{eye}y" in some
    ]
    return pl.concat([pl.DataFrame(schema={"x": pl.Float64, "y": pl.Float64}), *pairs])


def _share_within(points: pl.DataFrame, low: tuple[float, ...], high: tuple[float, ...]) -> float:
    inside = points["x"].is_between(low[0], high[0]) & points["y"].is_between(low[1], high[1])
    return int(inside.sum()) / len(points)


def _is_within(points: pl.DataFrame, reach: float) -> bool:
    return bool(len(points)) and _share_within(points, (-reach, -reach), (reach, reach)) >= 0.95


def _refuse_if_centred(
    source: Source, points: pl.DataFrame, unit: str | None, screen: Screen | None
) -> None:
    negative = ((points["x"] < 0) | (points["y"] < 0)).sum() / max(len(points), 1)
    if negative <= _MOST_OFF_SCREEN or len(points) <= _FEWEST_POINTS:
        return
    if screen and unit in (None, "px") and not _is_within(points, 2):
        width, height = screen.centre_px
        centred = _share_within(points, (-width, -height), (width, height))
        if centred <= _share_within(points, (0, 0), (2 * width, 2 * height)):
            return
    raise InputError(
        f"{source.path}: {negative:.0%} of its positions are negative, so they seem to count from "
        "the screen's centre. If so give `origin='centre'`, or a `unit` of norm, height or deg. "
        "If not, give `origin='top-left'`."
    )


def _unit_by_size(source: Source, points: pl.DataFrame, origin: str | None) -> str:
    """Pixels, unless the positions are too small for that."""
    is_centred = origin == Origin.CENTRE
    values = pl.concat([points["x"], points["y"]])
    if not _is_within(points, _LARGEST_DEGREES if is_centred else 2):
        return "px"
    # However few they are, positions are not all inside the corner's pixel.
    if len(points) <= _FEWEST_POINTS and not values.is_between(0, 1, "none").all():
        return "px"
    if is_centred or values.is_between(0, 1).sum() < 0.8 * len(values):
        raise InputError(
            f"{source.path} does not state the unit of its positions, and they are too small to "
            f"be surely pixels. Give `unit`, one of: {', '.join(UNITS)}."
        )
    source.note("its positions lie between 0 and 1, and are read as fractions of the screen.")
    return "fraction"
