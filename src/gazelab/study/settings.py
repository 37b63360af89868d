"""A study's settings, from `study.toml`. Keys are named like the options of the other commands."""

import ast
import json
import re
import tomllib
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from gazelab.core.errors import InputError
from gazelab.core.outputs import Kind, claim, write_result
from gazelab.core.pairs import parse_pair, parse_pixels
from gazelab.formats.source import Source

FILE_NAME = "study.toml"
TEXT_FILES = ("texts", "font", "line_corrections", "regions")
SURFACE_FILES = ("references", "tags", "lens")
_MAX_BYTES = 2**20
_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")
_LISTS_OF_NAMES = ("exclude", "stimulus_conditions", "keep", "roles", "levels", "periods")
_USUAL_NAMES = {
    "stimuli": r"stimuli",
    "aois": r"aois(\.(csv|tsv|ias|json))?",
    "participants": r"participants\.(csv|tsv)",
    "line_corrections": r"line_corrections\.(csv|tsv)",
    "regions": "",
    "texts": "",
    **dict.fromkeys(SURFACE_FILES, ""),
    "checks": r"checks\.(csv|tsv)",
}


def _compiled(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from error
    return pattern


def _size(value: object) -> object:
    return "x".join(map(str, value)) if isinstance(value, list | tuple) else value


def _without_reasons(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(map(str, names), "") if isinstance(names, list) else value


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if not span[0] < span[1]:
        raise ValueError("it must end after it starts")
    return span


def _period(edges: tuple[float | str, float | str]) -> tuple[float | str, float | str]:
    start, end = edges
    return edges if isinstance(start, str) or isinstance(end, str) else _rising((start, end))


def _labels(value: object) -> object:
    values = value if isinstance(value, list) else [value]
    return [str(one).lower() if isinstance(one, bool) else one for one in values]


_Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Number = BeforeValidator(lambda v: v.replace(",", ".") if isinstance(v, str) else v)
Pattern = Annotated[str, AfterValidator(_compiled)]
Size = Annotated[str, BeforeValidator(_size)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _Number]
Share = Annotated[float, Field(ge=0, le=1), _Number]
Labels = Annotated[list[str], BeforeValidator(_labels), Field(min_length=1)]
Moment = Annotated[float, Field(allow_inf_nan=False)]
Span = Annotated[tuple[Moment, Moment], AfterValidator(_rising)]
Period = Annotated[tuple[Moment | str, Moment | str], AfterValidator(_period)]


class Settings(BaseModel):
    """`gazelab init` writes a file that explains each. Here, paths are absolute."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    folder: Path
    ignore: Names = []
    names: Pattern | None = None
    participants: Path | None = None

    screen: Size | None = None
    screen_cm: Size | None = None
    distance_cm: Positive | None = None
    px_per_degree: Positive | None = None

    columns: dict[str, str] = {}
    time_unit: str | None = None
    rate: Positive | None = None
    unit: str | None = None
    origin: Annotated[str, _Lower] | None = None
    select: str | None = None

    camera_at: Size | None = None
    fov: Positive | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    fps: Positive | None = None
    model: str | None = None

    references: Path | None = None
    tags: Path | None = None
    lens: Path | None = None
    scene_fov: Positive | None = None

    trials: Pattern | None = None
    trial_end: Pattern | None = None
    stimuli: Path | None = None
    placement: Annotated[Literal["centre", "fit", "fill"], _Lower] | None = None
    aois: Path | None = None
    aois_move_with_head: bool = False
    relative_to: str | None = None
    roles: dict[str, Labels] = {}
    looks: Annotated[Literal["fixations", "samples"], _Lower] | None = None

    texts: Path | None = None
    text_at: Size | None = None
    line_px: Positive | None = None
    font: str | None = None
    font_px: Positive | None = None
    character_px: Positive | None = None
    wrap_px: Positive | None = None
    lines: bool | None = None
    line_corrections: Path | None = None
    merge_ms: Positive | None = None
    regions: Path | None = None

    trial_table: Path | None = None
    keep: dict[str, Labels] = {}
    levels: dict[str, str] = {}
    conditions: Names | None = None
    stimulus_conditions: dict[str, Names] = {}

    align: str | None = None
    message_variables: Annotated[list[Pattern], BeforeValidator(_labels)] = []
    epoch_ms: Span | None = None
    bin_ms: Annotated[Positive, Field(ge=1)] | None = None
    periods: dict[str, Period] = {}
    baseline_ms: Span | None = None
    baseline: Annotated[Literal["percent", "difference"], _Lower] | None = None
    max_interpolated: Share = 0.5
    pupil_gaze_correction: bool = False
    permutations: Annotated[int, Field(ge=100, le=200_000)] = 10_000

    drift: Annotated[Literal["checks", "saliency"], _Lower] | None = None
    checks: Path | None = None
    method: Annotated[str, _Lower] | None = None
    perclos: bool = True
    definition: str | None = None
    window: Positive = 60
    step: Positive = 10
    saliency: bool = False
    saliency_model: str = "dinov2"
    pages: Annotated[Literal["brief", "full", "none"], _Lower] = "brief"

    max_loss: Share = 0.5
    max_trial_loss: Share = 0.5
    max_error_deg: Positive | None = None
    exclude: Annotated[dict[str, str], BeforeValidator(_without_reasons)] = {}

    @property
    def geometry(self) -> dict[str, Any]:
        """The keywords of `Recording.with_geometry`."""
        return {
            "screen_px": self.screen and parse_pixels(self.screen),
            "screen_cm": self.screen_cm and parse_pair(self.screen_cm, "screen_cm", "34.4x19.4"),
            "distance_cm": self.distance_cm,
            "px_per_degree": self.px_per_degree,
        }

    @property
    def reading(self) -> dict[str, Any]:
        """The other keywords of `gazelab.read`."""
        return self.some("columns", "time_unit", "unit", "origin", "select") | {
            "rate_hz": self.rate
        }

    @property
    def maps_gaze(self) -> bool:
        return bool(self.references or self.tags)

    @property
    def has_time_courses(self) -> bool:
        spans = self.some("epoch_ms", "bin_ms", "baseline_ms", "baseline")
        has_epochs = self.align or self.message_variables or self.pupil_gaze_correction
        return any(spans.values()) or bool(has_epochs and not self.periods)

    @property
    def epoch_table(self) -> Path | None:
        is_table = self.align and re.search(r"(?i)\.(csv|tsv)$", self.align)
        return Path(self.align or "") if is_table else None

    @property
    def parameters(self) -> dict[str, Any]:
        """For provenance: without the folders above, which say who ran it and where."""
        plain = self.model_dump()
        names = ("folder", "stimuli", "aois", "participants", "checks", "model", "saliency_model")
        plain |= {"align": self.epoch_table.name} if self.epoch_table else {}
        paths = (*names, "trial_table", *SURFACE_FILES, *TEXT_FILES)
        return plain | {key: Path(plain[key]).name for key in paths if plain[key]}

    def some(self, *keys: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys}


def load_settings(study: str | Path, **overrides: Any) -> Settings:
    """The settings of a folder, or of a TOML file. `overrides` replace the file's, by key."""
    study = Path(study).absolute()
    if not study.exists():
        raise InputError(f"{study} does not exist. Give a folder of recordings, or its study.toml.")
    if not study.is_dir() and study.suffix.lower() != ".toml":
        raise InputError(f"{study} is one file. Give its folder, or use gazelab report.")
    file = _settings_file(study) if study.is_dir() else study
    typed = _read(file) if file.is_file() else {}
    settings = _validated(file, {"folder": "."} | typed | overrides)
    folder = _existing(file, "folder", settings.folder)
    if not folder.is_dir():
        raise InputError(f"{file}: folder is {folder}, which is a file. Give the folder above it.")
    paths: dict[str, Any] = {"folder": folder}
    for key, usual in _USUAL_NAMES.items():
        near = (p for above in (file.parent, folder) for p in sorted(above.iterdir()))
        path = getattr(settings, key) or next(
            (p for p in near if re.fullmatch(usual, p.name, re.IGNORECASE)), None
        )
        paths[key] = path and _existing(file, key, path)
    if paths["references"] and not paths["references"].is_dir():
        raise InputError(f"{file}: references is a file. Give the folder that holds the pictures.")
    paths["stimuli"] = paths["stimuli"] or paths["references"]
    if settings.trial_table:
        paths["trial_table"] = _existing(file, "trial_table", settings.trial_table)
    if settings.epoch_table:
        paths["align"] = str(_existing(file, "align", settings.epoch_table))
    for key in ("model", "saliency_model", "font"):
        if (name := getattr(settings, key)) and (file.parent / name).exists():
            paths[key] = str((file.parent / name).resolve())
    if settings.saliency and settings.drift == "saliency":
        raise InputError(
            f"{file}: saliency is never scored on gaze that it corrected. Leave out one of "
            "saliency and drift."
        )
    if (settings.saliency or settings.drift == "saliency") and not paths["stimuli"]:
        raise InputError(f"{file}: saliency needs the images. Name their folder in stimuli.")
    return settings.model_copy(update=paths)


def write_settings_template(folder: str | Path = ".", *, overwrite: bool = False) -> Path:
    """Write a commented `study.toml`, which explains every key and changes none.

    Args:
        folder: The study's folder.
        overwrite: Also replace one that was edited.

    Returns:
        The file's path.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     write_settings_template(folder).name
        'study.toml'
    """
    template = files(__package__).joinpath(FILE_NAME).read_bytes()
    kind = Kind("template", (), lambda file: file.read_bytes() == template, describes_itself=True)
    output = claim(Path(folder, FILE_NAME), kind, overwrite=overwrite)
    with write_result(output) as scratch:
        scratch.write_bytes(template)
    return output.path


def in_keys(message: str) -> str:
    """A message of the library's, with the Python arguments that it names as keys of study.toml."""
    for number, match in enumerate(m for m in [*_ARGUMENT.finditer(message)][::-1] if _key(m[1])):
        setting = f"{_key(match[1])}" + (f" = {_as_toml(match[2])}" if match[2] else "")
        place = f" in {FILE_NAME}" * (number == 0 and FILE_NAME not in message)
        message = message[: match.start()] + setting + place + message[match.end() :]
    return message


def _key(argument: str) -> str | None:
    argument = {"reference": "references", "fov_deg": "scene_fov"}.get(argument, argument)
    names = (argument, re.sub("_(s|hz|px|deg)$", "", argument))
    return next((name for name in names if name in Settings.model_fields), None)


def _as_toml(literal: str) -> str:
    try:
        value = ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        return literal
    if isinstance(value, dict):
        pairs = (f"{key} = {json.dumps(name, ensure_ascii=False)}" for key, name in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(_size(value) if isinstance(value, tuple) else value, ensure_ascii=False)


def _settings_file(folder: Path) -> Path:
    """Notepad adds .txt unasked, and settings that go unread would change every result."""
    saved = folder.glob("[Ss][Tt][Uu][Dd][Yy].[Tt][Oo][Mm][Ll]*")
    alike = (file for file in sorted(saved) if file.name.lower().removesuffix(".txt") == FILE_NAME)
    return folder / FILE_NAME if (folder / FILE_NAME).exists() else next(alike, folder / FILE_NAME)


def _read(file: Path) -> dict[str, Any]:
    try:
        typed = tomllib.loads(Source(file).text(_MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{file}: {error}. Put text in straight quotes, and text with a \\ in single ones. "
            "Write numbers with a point, and true and false in small letters."
        ) from error
    if "consent" in typed:
        raise InputError(f"{file} is for gazelab capture. Give the folder that its export wrote.")
    spelled = {key.lower().replace("-", "_"): value for key, value in typed.items()}
    if len(spelled) < len(typed):
        raise InputError(f"{file} has one key in two spellings. Remove one of them.")
    # TOML puts every line below a heading under it, where a setting would pass for a name.
    for heading, below in spelled.items():
        is_list_of_names = heading in _LISTS_OF_NAMES and isinstance(below, dict)
        for key, value in below.items() if is_list_of_names else ():
            is_number = isinstance(value, int | float) and heading != "keep"
            if key in Settings.model_fields and ("_" in key or is_number):
                raise InputError(f"{file}: {key} stands under [{heading}]. Move it to the top.")
    return spelled


def _validated(file: Path, typed: dict[str, Any]) -> Settings:
    try:
        return Settings(**typed)
    except ValidationError as error:
        problem = error.errors()[0]
    key, value = str(problem["loc"][0]), problem["input"]
    if problem["type"] != "extra_forbidden" and not _is_section(value):
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{file}: {key} is {value!r:.80}. {reason[0].upper()}{reason[1:]}.")
    if _is_section(value):
        raise InputError(f"{file}: settings stand under no heading. Remove the line [{key}].")
    nearest = get_close_matches(key, Settings.model_fields, n=1, cutoff=0)[0]
    raise InputError(f"{file}: there is no key '{key}'. The nearest is '{nearest}'.")


def _is_section(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & Settings.model_fields.keys())


def _existing(file: Path, key: str, path: Path) -> Path:
    if not (whole := (file.parent / path.expanduser()).resolve()).exists():
        raise InputError(f"{file}: {key} is {whole}, which does not exist. Check the name.")
    return whole
