"""Why a page's request is refused. Only these messages reach participants."""

from gazelab.core.errors import InputError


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
