"""The one way to say no to a request or a command. `services/http/errors.py` gives each kind its HTTP status."""

from typing import Self

from retinaq.shared.errors import OperatorError

_FAULTS_SHOWN = 10


class Refusal(OperatorError):
    """Its text says why, and what to do. A command prints it, and the API answers 422 with it."""

    @classmethod
    def listing(cls, faults: list[str]) -> Self:
        """The first few faults, a line each, and how many more there are."""
        more = [f"... and {len(faults) - _FAULTS_SHOWN} more."] if len(faults) > _FAULTS_SHOWN else []
        return cls("\n".join(faults[:_FAULTS_SHOWN] + more))


class BadRequest(Refusal):
    """The request did not come the way that it must."""


class NotSignedIn(Refusal):
    """There is no live token or session."""


class Forbidden(Refusal):
    """The caller's role does not allow it."""


class NotFound(Refusal):
    """It does not exist, or belongs to a site that the caller may not see."""


class Conflict(Refusal):
    """It would have been accepted, but for what someone has done already."""


class TooManyTries(Refusal):
    """The same call will be considered again later."""
