"""Writing results: each with its provenance, and never over what gazelab cannot make again.

A command claims its files before the work, and writes them after it:

    outputs = Outputs(*inputs, overwrite=overwrite)
    output = outputs.claim(path, Kind("table of codes", (".csv", ".parquet")))
    ...
    with write_result(output, provenance) as scratch:  # or save_table(table, output, provenance)
        scratch.write_text(...)

A claim holds if the name is free, or has gazelab's own result of that kind just as it was written.
Anything else needs `overwrite`, and an input is refused even then.

`outputs.folder(path, kind)` is for many files in one folder. It claims them by name, and can remove
what earlier runs left.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazelab.core.errors import OutputError
from gazelab.core.outputs import record as result_record
from gazelab.core.outputs.atomic import atomic_write, check_writable, spare_name

RECORDS = ".gazelab-records"
"""In a folder of results, it holds each file's record."""


@dataclass(frozen=True)
class Kind:
    """A kind of result. Its `name` is stored with each one, and so must never change.

    `recognises` tells a file of this kind that has no record, by what is in it. A kind that
    `describes_itself` holds its own provenance, and gets no record. `doubt` words the refusal.
    """

    name: str
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Path], bool] = lambda _: False
    describes_itself: bool = False
    doubt: str = ""


@dataclass(frozen=True)
class Output:
    """A file that a command has claimed. `record` is set for one in a folder of results."""

    path: Path
    kind: Kind
    record: Path | None = None
    overwrite: bool = False
    stamp: tuple[int, int] | None = None
    """The size and time of what was there at the claim."""

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def spare(self) -> "Output":
        """For part of a result, which never replaces a whole one."""
        return Output(spare_name(self.path), self.kind)

    @property
    def record_file(self) -> Path | None:
        is_inside = self.kind.describes_itself or result_record.fits_inside(self.path)
        return self.record or (None if is_inside else result_record.sidecar(self.path))

    def objection(self) -> str | None:
        """Why what is there may not be replaced unasked, if it may not."""
        file = self.record_file
        if file and not self.record and _holds_data(file) and result_record.read(file) is None:
            return f"{file} is there already, and gazelab did not write it"
        if not _holds_data(self.path):
            return None
        beside = result_record.read(file) if file else None
        record = beside or result_record.read_inside(self.path)
        if not record or "kind" not in record:
            with suppress(OSError):
                if self.kind.recognises(self.path):
                    return None
            doubt = self.kind.doubt or f"is not known as gazelab's {self.kind.name}"
            return f"{self.path} is there already, and {doubt}"
        if not result_record.matches(record, self.path, is_inside=not beside):
            return f"{self.path} has changed since gazelab wrote it"
        if record["kind"] != self.kind.name:
            return f"{self.path} holds gazelab's {record['kind']}, not its {self.kind.name}"
        return None


Destination = str | Path | Output
"""A public writer takes a name and claims it, or what its caller has claimed."""


class Outputs:
    """The files of one command. A folder among the `inputs` stands for all that is in it."""

    def __init__(self, *inputs: str | Path | None, overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self.inputs = [Path(path) for path in inputs if path is not None]
        self._read = {_identity(path) for path in self.inputs} - {None}
        self._taken = {path.resolve() for path in self.inputs}
        self._overwritten: list[Path] = []

    def claim(self, path: Destination, kind: Kind, record: Path | None = None) -> Output:
        """Fail now, rather than after long work, if the result may not or cannot go there."""
        if isinstance(path, Output):
            self._spare_inputs(path.path)
            return path
        path = Path(path)
        if kind.suffixes and path.suffix.lower() not in kind.suffixes:
            *others, last = kind.suffixes
            choices = f"{', '.join(others)} or {last}" if others else last
            raise OutputError(f"{path}: end the name in {choices} to hold the {kind.name}.")
        check_writable(path)
        output = Output(path, kind, record, self.overwrite, _stamp(path))
        files = [path, *filter(None, [output.record_file])]
        for file in files:
            self._spare_inputs(file)
        if objection := output.objection():
            above = map(_identity, path.resolve().parents)
            if path.exists() and not self._read.isdisjoint(above):
                raise OutputError(
                    f"{objection}. It lies in a folder that this command reads, so choose "
                    "another name."
                )
            if not self.overwrite:
                raise OutputError(f"{objection}. Choose another name, or give `overwrite=True`.")
            self._overwritten.append(path)
        self._taken.update(file.resolve() for file in files)
        return output

    def optional(self, path: Destination | None, kind: Kind) -> Output | None:
        return None if path is None else self.claim(path, kind)

    def folder(self, path: str | Path, kind: Kind) -> "ResultFolder":
        return ResultFolder(self, Path(path), kind)

    def spare(self, *inputs: Path) -> None:
        """Fail if inputs that came to light after the claims would be overwritten."""
        for path in self._overwritten:
            if _identity(path) in set(map(_identity, inputs)) - {None}:
                raise OutputError(f"{path} is read by this command. Choose another name.")

    def uses(self, path: Path) -> bool:
        """Whether it is an input or is claimed, under this name or another."""
        return path.resolve() in self._taken or _identity(path) in self._read

    def _spare_inputs(self, path: Path) -> None:
        if self.uses(path):
            raise OutputError(f"{path} is already used by this command. Choose another name.")


class ResultFolder:
    """A folder that a command fills, and in which the user may keep other files."""

    def __init__(self, outputs: Outputs, path: Path, kind: Kind) -> None:
        if path.exists() and not path.is_dir():
            raise OutputError(f"{path} is a file. Give a folder for the results.")
        self.path, self.kind, self._outputs = path, kind, outputs
        self._claimed: dict[str, Output] = {}

    def claim(self, name: str) -> Output:
        """`name` may lead through folders, as in "key_frames/1.jpg". It may be claimed again."""
        if name not in self._claimed:
            self._claimed[name] = self._outputs.claim(
                self.path / name, self.kind, self._record(name)
            )
        return self._claimed[name]

    def is_free(self, name: str) -> bool:
        """Whether the name has nothing, or an unchanged earlier result that is no input."""
        output = Output(self.path / name, self.kind, self._record(name))
        if output.path.is_dir() or (name not in self._claimed and self._outputs.uses(output.path)):
            return False
        return output.objection() is None

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of these files that are unchanged results, or were claimed."""
        for name in names:
            claimed, path = self._claimed.get(name), self.path / name
            if (claimed and claimed.stamp == _stamp(path)) or self.is_free(name):
                path.unlink(missing_ok=True)
                self._record(name).unlink(missing_ok=True)

    def remove_unclaimed(self) -> None:
        """What earlier runs left would pass for this one's. A file that was edited stays."""
        records = self.path / RECORDS
        names = (
            f.relative_to(records).as_posix()[: -len(".json")] for f in records.rglob("*.json")
        )
        self.remove([name for name in names if name not in self._claimed])

    def _record(self, name: str) -> Path:
        return self.path / RECORDS / f"{name}.json"


def claim(
    path: Destination, kind: Kind, *inputs: str | Path | None, overwrite: bool = False
) -> Output:
    """For a command with one result."""
    return Outputs(*inputs, overwrite=overwrite).claim(path, kind)


@contextmanager
def write_result(
    output: Output,
    provenance: Mapping[str, Any] | None = None,
    is_partial: Callable[[], bool] = lambda: False,
    afterwards: Callable[[Path], None] | None = None,
) -> Iterator[Path]:
    """Yield a scratch path that becomes the result, with its record, if the block ends well.

    The record is the `provenance`, the kind and the SHA-256. It goes at the end of a page or a
    video, and beside any other file as `NAME.provenance.json`. A result that `is_partial` takes a
    spare name. So does one whose name has been taken since the claim, and that is an error.
    `afterwards` is given the name that the result took.
    """
    final, objection = output, None
    # The record's scratch file is complete before the result moves in, and follows it at once.
    with ExitStack() as records, atomic_write(output.path, lambda: final.path) as scratch:
        yield scratch
        if not output.overwrite and _stamp(output.path) != output.stamp:
            objection = output.objection()
        if objection or is_partial():
            final = output.spare()
        if final.path == output.path:
            final = output
        if not final.record_file and not final.kind.describes_itself:
            result_record.append(scratch, final.kind.name, provenance)
        if file := final.record_file:
            text = result_record.as_text(scratch, final.kind.name, provenance)
            records.enter_context(atomic_write(file)).write_text(text, encoding="utf-8")
    if final.kind.describes_itself and result_record.read(result_record.sidecar(final.path)):
        result_record.sidecar(final.path).unlink()  # It told of what has just been replaced.
    if afterwards:
        afterwards(final.path)
    if objection:
        raise OutputError(f"{objection}. It came during the work, so the result is in {final}.")


def _holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _stamp(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.is_file() else None


def _identity(path: Path) -> tuple[int, int] | None:
    """The same under every name of a file: links, and another letter case on macOS and Windows."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None
