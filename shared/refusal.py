"""Input that cannot be used at all."""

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
