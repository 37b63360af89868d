"""The keys of `Recording.metadata`. All are optional, and all values are plain JSON data."""

from typing import Any, TypedDict


class Clock(TypedDict, total=False):
    """The source's own clock."""

    origin: float
    """Its exact stamp at time 0."""
    unit: str
    """s, ms, us or ns."""
    date: str | None
    """The date in the source's own words."""


class Metadata(TypedDict, total=False):
    """What a recording knows of its origin and of what was done to it."""

    format: str
    """The reader's name for the layout, such as `eyelink_asc`."""
    source: Any
    """The file's name. For tracked footage, a mapping with its `kind` and `name`."""
    clock: Clock
    manufacturer: str
    model: str
    """The tracker, as its file names it."""
    device: str
    """Which of Pupil Labs' glasses."""
    declared_rate_hz: float
    """What the file states. `Recording.rate_hz` is what its stamps show."""
    pupil_unit: str
    """Such as mm or px."""
    openness_unit: str
    head_mounted: bool
    """Whether gaze counts from a scene camera's frame or from the head, not from a screen."""
    notes: list[str]
    """The warnings that reading gave."""
    read_by: str
    """The version of gazelab that read the file."""
    complete: bool
    """False if tracking or recording was cut short."""
    exclusion: str
    """Why the experiment itself turned the participant away."""
    crosses_learnt: int
    """At how many fixation crosses the browser's tracker took out its own drift."""
    gazelab: str
    """With `parameters` and `models`, the provenance of gaze that gazelab tracked."""
    parameters: dict[str, Any]
    models: dict[str, str]
    """Each model's SHA-256, by name."""
    calibration: Any
    """The calibration's summary, with its expected error."""
    smoothed_ms: float
    drift_correction: dict[str, Any]
    """The provenance of `correct_drift`. Its parameters list the shifts."""
    pupil_cleaning: dict[str, Any]
    """The provenance of `clean_pupil`."""
    offsets: list[dict[str, Any]]
    """The shifts of `wearable.correct_offsets`."""
    gaze_lag_s: float
    """By how much gaze trailed the scene video when head motion was taken out."""
    surface: dict[str, Any]
    """For gaze that was mapped onto a surface: its `name`, the shares of the time that it was
    `found` and `looked_at`, the median `fit_error` in its unit, the `lens` and `scene_px`."""
    eye_frame_size: list[int] | None
    scene_files: list[str]
    """The scene videos, as seen from the stored recording."""
    on_video_clock: bool
    """Whether time 0 is the scene video's first frame."""
    video_start_stamp: int | None
    """When Pupil Labs' glasses began to record, on the source's clock."""
    start_stamps: dict[str, float | None]
    """When Pupil Core began to record, on its `synced` and its `system` clock."""
