"""Collecting gaze data from a crowd: Krafka's GazeCapture app as a web page, and its server."""

from gazelab.core.errors import require

require("Collecting gaze data", "fastapi", "uvicorn", "sqlalchemy", "alembic")

from gazelab.capture.crowd.erasure import erase_person, find_person  # noqa: E402
from gazelab.capture.crowd.export import Export, export_study  # noqa: E402
from gazelab.capture.crowd.folder import new_code, read_codes  # noqa: E402
from gazelab.capture.crowd.roster import code_table  # noqa: E402
from gazelab.capture.crowd.server import Running, create_app, serve  # noqa: E402
from gazelab.capture.crowd.store import Store  # noqa: E402
from gazelab.capture.crowd.study import Study, read_study  # noqa: E402

__all__ = [
    "Export",
    "Running",
    "Store",
    "Study",
    "code_table",
    "create_app",
    "erase_person",
    "export_study",
    "find_person",
    "new_code",
    "read_codes",
    "read_study",
    "serve",
]
