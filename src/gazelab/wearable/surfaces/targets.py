"""The surfaces that a user names: pictures, marker layouts, or corners in a frame."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.markers import (
    DEFAULT_FAMILY,
    FAMILIES,
    MarkerLayout,
    family_named,
    read_layouts,
)
from gazelab.media import FrameSource, ImageFolder
from gazelab.media.images import read_stimulus
from gazelab.wearable.surfaces.markers import find_markers
from gazelab.wearable.surfaces.pose import Fitter, SceneCamera, corners_of
from gazelab.wearable.surfaces.track import Surface

Pictures = str | Path | Sequence[str | Path]
MOST_SURFACES = 200


@dataclass(frozen=True, eq=False)
class Targets:
    """What to look for. With `layouts`, the `pictures` only give surfaces their size and image.

    With `corners`, the one layout is still to be learnt from a frame, with markers of `family`.
    """

    pictures: list[Path]
    layouts: list[MarkerLayout]
    size: Floats | None = None
    corners: Floats | None = None
    family: str = DEFAULT_FAMILY

    @property
    def names(self) -> list[str]:
        if self.layouts:
            return [layout.name for layout in self.layouts]
        return [file.stem for file in self.pictures] or ["surface"]

    def marked(self, layout: MarkerLayout) -> tuple[MarkerLayout, Surface]:
        """The layout in the pixels of its picture, or at the size that was asked for."""
        own = [file for file in self.pictures if file.stem.casefold() == layout.name.casefold()]
        if not own and len(self.pictures) == 1 and len(self.layouts) <= 1:
            own = self.pictures
        size = layout.size if self.size is None else self.size
        if own:
            size = np.array(read_stimulus(own[0]).shape[1::-1], dtype=float)
        markers = {one: corners * size / layout.size for one, corners in layout.markers.items()}
        surface = Surface(layout.name, size, own[0] if own else None)
        return replace(layout, markers=markers, size=size), surface


def find_targets(
    reference: Pictures | None = None,
    tags: str | Path | None = None,
    corners: ArrayLike | None = None,
    size: tuple[int, int] | None = None,
) -> Targets:
    """These arguments of `map_gaze`, checked."""
    given = [reference] if isinstance(reference, str | Path) else [*(reference or ())]
    if missing := [path for path in given if not Path(path).exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the name.")
    pictures = [
        file
        for path in map(Path, given)
        for file in (ImageFolder(path).files if path.is_dir() else [path])
    ]
    if size is not None and (min(size) < 2 or pictures):
        raise InputError("Give a `size` of at least 2 x 2 pixels, and only without a `reference`.")
    targets = Targets(pictures, [], None if size is None else np.array(size, dtype=float))
    if corners is not None:
        if not (family := family_named(str(tags or DEFAULT_FAMILY))) or pictures[1:]:
            raise InputError(
                "With `corners`, give at most one `reference`, and as `tags` the markers' family: "
                f"{', '.join(FAMILIES)}."
            )
        targets = replace(targets, corners=_quadrilateral(corners), family=family)
    elif tags is not None:
        if not Path(tags).exists() and family_named(str(tags)):
            raise InputError(f"With only the family '{tags}', give the surface's `corners` too.")
        targets = replace(targets, layouts=read_layouts(Path(tags)))
    elif not pictures:
        raise InputError("Give a picture of the surface as `reference`, or its markers as `tags`.")
    counts = Counter(name.casefold() for name in targets.names)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Two surfaces are called {listing(twice)}. Give each a name of its own.")
    if len(counts) > MOST_SURFACES:
        raise InputError(f"There are {len(counts):,} surfaces. Give at most {MOST_SURFACES}.")
    return targets


def parse_corners(text: str) -> list[float]:
    """Eight numbers, whatever stands between them."""
    return [*map(float, re.findall(r"-?\d+(?:\.\d+)?", text))]


def layout_in_frame(
    targets: Targets, scene: FrameSource, frame: int, camera: SceneCamera
) -> MarkerLayout:
    """The markers that one frame shows, placed by the surface's corners in that frame."""
    found = find_markers(grey_frame(scene, frame), [targets.family])
    assert targets.corners is not None
    sides = np.linalg.norm(targets.corners - np.roll(targets.corners, -1, axis=0), axis=1)
    size = ((sides[:2] + sides[2:]) / 2).round().clip(2)
    fit = Fitter(camera)(corners_of(size), targets.corners, 1, robust=False)
    placed = {one: fit.pose.to_surface(corners) for one, corners in found.items()} if fit else {}
    # Those further off are on other things, which need not lie in this surface's plane.
    near = {one: at for one, at in placed.items() if (np.abs(at / size - 0.5) < 1).all()}
    if len(near) < 2:
        raise InputError(
            f"{scene.name}: frame {frame} shows {len(near)} {targets.family} markers at these "
            "corners, and 2 are needed. Choose a sharp `frame` that shows them all, or give their "
            "family as `tags`."
        )
    return MarkerLayout(targets.names[0], near, size)


def grey_frame(scene: FrameSource, index: int) -> Image:
    if 0 <= index < (scene.count or 0):
        with closing(iter(scene)) as frames:
            for frame in frames:
                if frame.index == index and frame.image is not None:
                    return np.asarray(cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), np.uint8)
    raise InputError(f"{scene.name} has no frame {index}. Give a `frame` below {scene.count}.")


def _quadrilateral(corners: ArrayLike) -> Floats:
    points = np.asarray(corners, dtype=float)
    if points.size == 8 and np.isfinite(points).all():
        sides = np.roll(points := points.reshape(4, 2), -1, axis=0) - points
        following = np.roll(sides, -1, axis=0)
        if (sides[:, 0] * following[:, 1] > sides[:, 1] * following[:, 0]).all():
            return points
    raise InputError(
        "Give as `corners` the x and y of the surface's top left, top right, bottom right and "
        "bottom left in that frame, in this order."
    )
