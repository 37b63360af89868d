"""From gaze in the scene and a surface's track, to a recording on that surface."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Integers
from gazelab.core.recording import Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.wearable.surfaces.track import Track

_AT_ONCE = 2**14
_FARTHEST = 50  # In the surface's own sizes. Nearer to its horizon, a position means nothing.
_OF_THE_SCENE = ("raw_x", "raw_y", "azimuth", "elevation")
_OF_THE_VIDEO = ("scene_files", "on_video_clock", "calibration", "offsets")


def on_surface(
    recording: Recording, track: Track, made: dict[str, Any], *, nearest: bool = False
) -> Recording:
    """`recording` is in the scene's pixels and on the track's clock. `made` is the provenance."""
    surface, samples = track.surface, recording.samples.drop(_OF_THE_SCENE, strict=False)
    in_pixels = bool(surface.size.min() > 1)
    parts = [
        _mapped(samples.slice(start, _AT_ONCE), track, nearest)
        for start in range(0, len(samples), _AT_ONCE)
    ]
    samples = pl.concat(parts).fill_nan(None)
    scale = None
    if recording.px_per_degree and in_pixels:
        samples, scale = _with_angles(samples, track, recording.px_per_degree)
    seen = track.times[track.found]
    found = samples.filter("surface_found")
    facts = {
        "name": surface.name,
        "found": float(len(found) / len(samples)),
        "looked_at": float(found["on_surface"].sum() / len(samples)),
        "frames_found": len(seen),
        "fit_error": found["fit_error"].median(),
        "scene_px": [*track.camera.size],
        "lens": "calibrated" if track.camera.lens else "estimated",
    }
    metadata = {name: v for name, v in recording.metadata.items() if name not in _OF_THE_VIDEO}
    metadata |= {"head_mounted": False, "surface": facts, **made}
    blinks = recording.vendor_events.filter(kind="blink")
    return replace(
        recording,
        samples=samples,
        unit=Unit.PX if in_pixels else Unit.FRACTION,
        screen=Screen(int(surface.size[0]), int(surface.size[1])) if in_pixels else None,
        px_per_degree=scale,
        metadata=cast(Metadata, metadata),
        vendor_events=blinks,
        trials=_trials(
            recording, found["time"], surface.image.name if surface.image else surface.name
        ),
        interest_areas=recording.interest_areas.clear(),
    )


def _mapped(samples: pl.DataFrame, track: Track, nearest: bool) -> pl.DataFrame:
    before, after, share, found = track.frames_at(samples["time"].to_numpy(), nearest)
    size, columns = track.surface.size, dict[str, Floats]()
    for eye in (eye for eye in ("", "left_", "right_") if f"{eye}x" in samples):
        gaze = samples.select(f"{eye}x", f"{eye}y").cast(pl.Float64).to_numpy()
        first, second = (track.pose(frames).to_surface(gaze) for frames in (before, after))
        placed = first + share[:, None] * (second - first)
        placed[~found | (np.abs(placed) > _FARTHEST * size.max()).any(axis=1)] = np.nan
        columns |= {f"{eye}x": placed[:, 0], f"{eye}y": placed[:, 1]}
    errors = np.where(found, np.maximum(track.errors[before], track.errors[after]), np.nan)
    inside = pl.col("x").is_between(0, size[0]) & pl.col("y").is_between(0, size[1])
    return samples.with_columns(
        scene_x="x", scene_y="y", surface_found=found, fit_error=errors, **columns
    ).with_columns(
        on_surface=pl.when(pl.col("surface_found") & pl.col("scene_x").is_not_null()).then(inside)
    )


def _with_angles(
    samples: pl.DataFrame, track: Track, px_per_degree: tuple[float, float]
) -> tuple[pl.DataFrame, tuple[float, float] | None]:
    """With `steady_x`, `steady_y`: degrees that add up the gaze's steps over the surface, each as
    the wearer saw it from where they stood. And the surface's usual pixels per degree."""
    rows = np.flatnonzero(samples["x"].is_not_null().to_numpy())
    if not len(rows):
        return samples, None
    points = samples.select("x", "y").to_numpy()[rows]
    frames = track.frames_at(samples["time"].to_numpy()[rows], nearest=True)[0]
    previous = np.concatenate([points[:1], points[:-1]])
    steps = np.concatenate(
        [
            _turn(track, frames[part], previous[part], points[part], px_per_degree)
            for part in np.array_split(np.arange(len(rows)), len(rows) // _AT_ONCE + 1)
        ]
    )
    steady = np.full((len(samples), 2), np.nan)
    steady[rows] = np.nan_to_num(steps).cumsum(axis=0)
    looked = np.flatnonzero(samples["on_surface"].to_numpy()[rows] == 1)
    some = (looked if len(looked) else np.arange(len(rows)))[:: len(looked) // 2000 + 1][:4000]
    here = points[some].clip(0, track.surface.size)
    turns = (_turn(track, frames[some], here, here + step, px_per_degree) for step in np.eye(2))
    across, down = (pl.Series(1 / np.hypot(*turn.T), nan_to_null=True).median() for turn in turns)
    samples = samples.with_columns(steady_x=steady[:, 0], steady_y=steady[:, 1]).fill_nan(None)
    return samples, cast(tuple[float, float], (across, down)) if across and down else None


def _turn(
    track: Track, frames: Integers, start: Floats, end: Floats, px_per_degree: tuple[float, float]
) -> Floats:
    """The degrees right and down between two points of the surface, as seen in those frames."""
    pose, lens = track.pose(frames), track.camera.lens
    if lens is None:
        return np.asarray((pose.to_frame(end) - pose.to_frame(start)) / px_per_degree)
    rays = []
    for points in (start, end):
        ray = np.einsum("nij,nj->ni", pose.matrix, np.c_[points, np.ones(len(points))])
        shifted = ray[:, :2] * track.camera.reach + ray[:, 2:] * (track.camera.centre - lens.centre)
        x, y = (shifted / lens.focal).T
        rays.append(np.stack([np.arctan2(x, ray[:, 2]), np.arctan2(y, np.hypot(x, ray[:, 2]))], 1))
    turn = np.degrees(rays[1] - rays[0])
    turn[:, 0] *= np.cos((rays[0][:, 1] + rays[1][:, 1]) / 2)
    return np.asarray(turn)


def _trials(recording: Recording, found: pl.Series, stimulus: str) -> pl.DataFrame:
    """The recording's own trials, or else one from when the surface is first found to when last."""
    if len(trials := recording.trials):
        return trials.with_columns(pl.col("stimulus").fill_null(stimulus))
    if found.is_empty():
        return trials
    end = found[-1] + 1 / (recording.rate_hz or 1000)
    name = stimulus.rpartition(".")[0] or stimulus
    return pl.DataFrame({"trial": name, "onset": found[0], "offset": end, "stimulus": stimulus})
