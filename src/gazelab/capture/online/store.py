"""An online experiment's data: a file of jsPsych's rows for each participant, one row a line.

Rows are flushed before participant.json counts them, and a request is answered after that. So
whatever lies past the counted bytes was never acknowledged: it is cut off, and comes again.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.capture.crowd.folder import DataFolder, writing
from gazelab.capture.crowd.limits import Conflict
from gazelab.capture.crowd.roster import summaries, with_unused_codes
from gazelab.capture.crowd.store import Sittings
from gazelab.capture.crowd.study import Enrolment, read_settings

MAX_PARTICIPANT_BYTES = 256 * 2**20
MAX_PAGE_LOADS = 200


class OnlineFolder(DataFolder):
    COMMAND, TEMPLATE, HAS_DASHBOARD = "online", Path(__file__).with_name("online.toml"), False

    def rows_file(self, number: int) -> Path:
        return self.of(number) / "trials.jsonl"


class OnlineStore(Sittings):
    """The folder that `serve` fills, with its participants and codes.

    Args:
        data: The folder.
        database: A PostgreSQL URL. By default the one that the folder remembers, or else SQLite.
        create: Make the folder if it is not there.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder, OnlineStore(folder, create=True) as store:
        ...     added = store.codes.add(["S-1041"])
        ...     store.code_table().select("code", "status").rows()
        [('S-1041', 'unused')]
    """

    FOLDER = OnlineFolder
    folder: OnlineFolder

    def settings(self) -> Enrolment:
        """What online.toml says."""
        return read_settings(Enrolment, OnlineFolder.TEMPLATE, self.folder.study_file)

    def code_table(self) -> pl.DataFrame:
        """What is needed to pay people.

        Returns:
            A row for each participant and each unused code: `code`, `status` (unused, joined,
            recording or finished), `participant`, `platform_id`, `completion_code`, `trials` (the
            rows stored) and `erasure_asked`.
        """
        rows = list(summaries(self, self.folder.numbers()))
        for row in rows:
            row["trials"] = self.folder.details(row["participant"])["rows"]
            if row["trials"] and row["status"] == "joined":
                row["status"] = "recording"
        columns: dict[str, Any] = {"code": pl.String, "status": pl.String, "participant": pl.Int64}
        columns |= {"platform_id": pl.String, "completion_code": pl.String}
        columns |= {"trials": pl.Int64, "erasure_asked": pl.Boolean}
        return with_unused_codes(self, rows, columns)

    def join(self, token: str, browser: str, platform_id: str | None) -> None:
        self.enrol(token, {"rows": 0, "bytes": 0, "next_rows": {}}, browser, platform_id)

    def add_rows(self, number: int, page_load: int, first: int, lines: Sequence[bytes]) -> None:
        """Durable when it returns. A page load's rows come in order, and repeats change nothing."""
        with self._holding(number):
            details, file = self.folder.details(number), self.folder.rows_file(number)
            next_rows = details["next_rows"]
            if not (new := lines[max(next_rows.get(str(page_load), 0) - first, 0) :]):
                return
            next_rows[str(page_load)] = first + len(lines)
            content = b"".join(line + b"\n" for line in new)
            if len(next_rows) > MAX_PAGE_LOADS:
                raise Conflict(f"The experiment may be started {MAX_PAGE_LOADS} times.")
            if details["bytes"] + len(content) > MAX_PARTICIPANT_BYTES:
                raise Conflict(f"A participant may have {MAX_PARTICIPANT_BYTES // 2**20} MB.")
            self._check_room()
            with writing(file), file.open("ab") as rows:
                kept = rows.truncate(min(rows.tell(), details["bytes"]))
                rows.write(content)
                rows.flush()
                os.fsync(rows.fileno())
            counts = {"rows": details["rows"] + len(new), "bytes": kept + len(content)}
            self.folder.save_details(number, details | counts)

    def finish(self, number: int, page_load: int, n_rows: int, settings: Enrolment) -> None:
        """Give the completion code, once the page load's `n_rows` have all come."""

        def check_whole(_: object) -> int:
            details = self.folder.details(number)
            count = details["next_rows"].get(str(page_load), 0)
            if not 0 < n_rows == count:
                raise Conflict(f"The server lacks trials: the page has {n_rows}, and sent {count}.")
            return int(details["rows"])

        self._finish(number, settings, check_whole)
