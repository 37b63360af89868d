"""What the server accepts, and how it refuses the rest. Only refusals reach participants.

Each limit is well above what the task sends.
"""

from gazelab.core.errors import InputError

MAX_DOT_BYTES = 16 * 2**20
MAX_FRAMES_A_DOT = 150
MAX_MOTION_SAMPLES_A_DOT = 1_000
MAX_MISSES_A_DOT = 100
MAX_JSON_BYTES = 256 * 2**10
MAX_PARTICIPANT_BYTES = 2 * 2**30
MAX_PARTICIPANTS = 99_999  # GazeCapture's folders have five digits
MAX_CODES = 100_000
MAX_CODE_LENGTH = 100
MAX_ANSWER_LENGTH = 2_000
MAX_SITTINGS_A_DEVICE = 2_000

# Of all requests together. Past this, pages are asked to wait, so memory stays bounded.
MAX_UPLOAD_BYTES_IN_FLIGHT = 80 * 2**20
MAX_OTHER_BYTES_IN_FLIGHT = 24 * 2**20
# A body must come at least this fast after a time of grace, so that idlers cannot hold memory.
MIN_BYTES_A_SECOND, BODY_GRACE_S = 4_000, 30
# Uploads stop here, which leaves the database room to record codes and erasures.
MIN_FREE_BYTES = 200 * 2**20

# Only joining goes by address, as a whole campus may share one.
JOINS_AN_HOUR_AN_ADDRESS = 3_000
# Counts a minute.
REQUESTS_A_PARTICIPANT = 3_000
LOOKS_A_PARTICIPANT = 600
CODES_A_PARTICIPANT = 10
WITHDRAWALS_A_PARTICIPANT = 10


class Refusal(InputError):
    """The request is malformed."""

    status = 422


class Conflict(Refusal):
    """The request is sound, and does not fit what is stored."""

    status = 409


class CodeNeeded(Refusal):
    """The study requires a code, and the participant has none that holds."""

    status = 403


class Unknown(Refusal):
    """There is no such participant, or no longer."""

    status = 401
