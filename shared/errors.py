"""Troubles that are neither a bug nor a bad photograph."""


class OperatorError(Exception):
    """Something that the person running the command can put right. Its text says what."""


class Outage(Exception):
    """The database, the store or the broker does not answer. The same call may succeed later."""


class DiskFull(Outage):
    def __init__(self) -> None:
        super().__init__("The server's disk is full. Nothing already accepted is lost; free some space and try again.")


class RefusedObject(Outage):
    """The store works, but will not give or take this one object, as with an archived one. Waiting will not help."""
