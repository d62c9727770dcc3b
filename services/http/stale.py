"""Refusing a change that was made on a page which no longer shows the truth."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from retinaq.services.http.fields import Body
from retinaq.shared.refusal import Conflict


class Change(Body):
    """A body that may say what its sender saw. A form with `data-was` does."""

    was: dict[str, Any] = Field(
        default_factory=dict,
        exclude=True,
        description="Fields as you last saw them. If one has changed since, the answer is 409 and nothing is saved.",
    )

    def refuse_if_stale(self, stored: Mapping[str, Any]) -> None:
        """`stored` is as JSON would give it, and read under the lock of the transaction that makes the change."""
        wanted = self.model_dump(mode="json", exclude_unset=True)
        for name, seen in self.was.items():
            if name in stored and stored[name] not in (seen, wanted.get(name, seen)):
                raise Conflict(
                    f"Someone has changed “{name.replace('_', ' ')}” to “{_shown(stored[name])}” since you opened this "
                    "page, so nothing was saved. Reload it to see their change: what you typed is kept."
                )


def _shown(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
