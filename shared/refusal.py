"""Input that cannot be used at all."""

from retinaq.shared.errors import OperatorError


class Refusal(OperatorError):
    """Its text says why, and what to do. A command prints it, and the API answers 422 with it."""
