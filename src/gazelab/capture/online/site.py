"""Writing the static folder of an online experiment."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import PIL.Image
import PIL.ImageDraw

from gazelab.camera.face.follower import FACE_MODELS
from gazelab.capture.online.method import method_files
from gazelab.core.outputs import Outputs, write_result
from gazelab.core.outputs.atomic import atomic_write
from gazelab.core.outputs.kinds import ONLINE_LIBRARY
from gazelab.core.provenance import provenance
from gazelab.models import CATALOG, ModelStore
from gazelab.models.browser import BROWSER_FILES, ONLINE_CATALOG

_STATIC = Path(__file__).parent / "static"
_SHARED = Path(__file__).parents[1] / "web" / "static"
_PAGE = "index.html"
_SHOWN_BY_BROWSERS = (".png", ".jpg", ".jpeg", ".webp")
_IMAGE_LIST = re.compile(r"(?<=const IMAGES = )\[.*?\](?=;)", re.DOTALL)


@dataclass(frozen=True)
class Site:
    """What `init` wrote. `page` was left as it was unless `page_is_new`."""

    folder: Path
    page: Path
    page_is_new: bool


def init(folder: str | Path, *, overwrite: bool = False) -> Site:
    """Write an online experiment that any static HTTPS host can serve, from any sub-folder.

    `gazelab/` gets the tracker, and is brought up to date by a later call. `index.html` is a whole
    experiment on the pictures in `images/`, or on three examples if there are none. A page that is
    there already is kept.

    Args:
        folder: A new folder, or that of an experiment which is to use the tracker.
        overwrite: Also replace `index.html`, and files in `gazelab/` that were edited.

    Returns:
        The folder and its page.
    """
    folder = Path(folder)
    outputs = Outputs(overwrite=overwrite)
    outputs.folder(folder, ONLINE_LIBRARY)  # refuses a file
    library = outputs.folder(folder / "gazelab", ONLINE_LIBRARY)
    files = dict(_library(ModelStore(catalog=CATALOG + ONLINE_CATALOG)))
    claimed = {name: library.claim(name) for name in files}
    for name, content in files.items():
        with write_result(claimed[name], provenance({}, FACE_MODELS)) as scratch:
            scratch.write_bytes(content)
    library.remove_unclaimed()

    page = folder / _PAGE
    if is_new := overwrite or not page.exists():
        # With "<" escaped, no file's name can end the script.
        names = json.dumps(_images(folder), indent=2).replace("<", r"\u003c")
        text = _IMAGE_LIST.sub(lambda _: names, (_STATIC / _PAGE).read_text("utf-8"))
        with atomic_write(page) as scratch:
            scratch.write_text(text, "utf-8")
    return Site(folder, page, is_new)


def _library(store: ModelStore) -> Iterator[tuple[str, bytes]]:
    for prefix, source in (("", _STATIC), ("web/", _SHARED)):
        for path in sorted(source.rglob("*.*")):
            if path.name != _PAGE:
                yield prefix + path.relative_to(source).as_posix(), path.read_bytes()
    for name, content in method_files(store).items():
        yield f"models/{name}", content
    for name, model in BROWSER_FILES.items():
        yield f"vendor/{name}", _for_a_static_host(store.load(model), name)


def _for_a_static_host(content: bytes, name: str) -> bytes:
    """NOTICES.txt lists these changes."""
    if name.endswith(".css"):  # Its fonts weigh as much as all but one of the models.
        return re.sub(rb"@font-face \{.*?\}|/\*.*?\*/", b"", content, flags=re.DOTALL).lstrip()
    if name.endswith(".js"):
        content = re.sub(rb"//# sourceMappingURL=\S+", b"", content)  # on another host
        return content.replace(b'from "@litertjs/wasm-utils"', b'from "./wasm-utils.js"')
    return content


def _images(folder: Path) -> list[str]:
    """The paths of the user's pictures, or of examples that are drawn now."""
    images = folder / "images"
    own = [
        path for path in sorted(images.glob("[!.]*")) if path.suffix.lower() in _SHOWN_BY_BROWSERS
    ]
    return [f"images/{path.name}" for path in own or _draw_examples(images)]


def _draw_examples(folder: Path) -> Iterator[Path]:
    """One shape in each picture differs from the rest."""
    for number, odd in enumerate([(0, 0), (3, 1), (1, 2)], 1):
        picture = PIL.Image.new("RGB", (1200, 800), "#eef1f5")
        pen = PIL.ImageDraw.Draw(picture)
        for column in range(4):
            for row in range(3):
                x, y = 180 + 280 * column, 150 + 250 * row
                is_odd = (column, row) == odd
                shape = pen.rectangle if is_odd else pen.ellipse
                shape((x - 60, y - 60, x + 60, y + 60), fill="#d9480f" if is_odd else "#4c7fb8")
        with atomic_write(path := folder / f"example-{number}.png") as scratch:
            picture.save(scratch)
        yield path
