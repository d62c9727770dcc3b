"""Alembic's entry point. `retinaq.shared.database.schema` gives it the connection."""

from typing import Literal

from alembic import context
from sqlalchemy import Enum

from retinaq.shared.database.columns import UtcDateTime


def _render(kind: str, item: object, _context: object) -> str | Literal[False]:
    """Write our column types as the plain ones that they are stored as, so that no revision imports ours."""
    if kind == "type" and isinstance(item, UtcDateTime):
        return "sa.DateTime()"
    if kind == "type" and isinstance(item, Enum):
        return f"sa.String(length={item.length})"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes["metadata"],
    render_item=_render,
    transactional_ddl=True,
)
context.run_migrations()
