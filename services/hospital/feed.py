"""Changes to cases, for an EMR that follows them with a cursor. Each comes with its case as it is now."""

import re
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.http.fields import Query, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.programme.exports.fhir import Naming, fhir_transaction
from retinaq.services.programme.exports.table import screening_of
from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.reports import load_reports
from retinaq.shared.changes import changes_after, feed_state, has_unplaced
from retinaq.shared.database.hospital import ChangeKind, case_changes
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.refusal import Conflict, Refusal

_CURSOR = re.compile(r"([0-9a-f]{16})-([0-9]{1,18})")


class ChangeQuery(Query):
    cursor: str | None = Field(None, description="That of the last answer. Without it, every case from the first.")
    site: RowId | None = None
    limit: int = Field(100, ge=1, le=500)


class Change(BaseModel):
    change: ChangeKind
    case: int | None = Field(description="Null where it is a patient's record that has ended")
    merged_into: int | None
    patient_record: int | None
    screening: dict[str, Any] | None = Field(
        description="The case's row of screenings.csv, as it is now. Null if it is gone, or at a site beyond this feed."
    )


class ChangePage(BaseModel):
    items: list[Change]
    fhir: dict[str, Any] = Field(description="The same changes as a FHIR R4 transaction bundle")
    cursor: str = Field(description="Keep it once this page is stored, and give it to the next call")
    more: bool = Field(description="Whether to call again at once")


def read_changes(connection: Connection, caller: Caller, query: ChangeQuery, naming: Naming) -> ChangePage:
    """Call `place_changes` first."""

    def followed(site_id: Any) -> list[Any]:
        return [caller.site_filter(site_id), *([site_id == query.site] if query.site else [])]

    state = feed_state(connection)
    assert state
    rows, position = changes_after(
        connection, _position(query.cursor, state), query.limit, *followed(case_changes.c.site_id)
    )
    cases = EPISODES.where(episodes.c.id.in_({row.episode_id for row in rows}), *followed(episodes.c.site_id + 0))
    reports = {report.episode.id: report for report in load_reports(connection, connection.execute(cases).all())}
    ended = {row.patient_id for row in rows if row.patient_id}
    ended -= set(connection.scalars(select(patients.c.id).where(patients.c.id.in_(ended))))  # an undo brings one back

    def item(row: Row[Any]) -> Change:
        report = reports.get(row.episode_id)
        return Change(
            change=row.kind,
            case=row.episode_id,
            merged_into=row.merged_into,
            patient_record=report.episode.patient_id if report else row.patient_id,
            screening=screening_of(report) if report else None,
        )

    identified = {case for case, report in reports.items() if report.episode.patient_id}
    withdrawn = {row.episode_id for row in rows if row.episode_id and row.kind is not ChangeKind.CHANGED} - identified
    return ChangePage(
        items=[item(row) for row in rows if row.episode_id or row.patient_id in ended],
        fhir=fhir_transaction(reports.values(), sorted(withdrawn), sorted(ended), naming),
        cursor=f"{state.key}-{position}",
        more=position < state.last_position or has_unplaced(connection),
    )


def _position(cursor: str | None, state: Row[Any]) -> int:
    if cursor is None:
        return 0
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise Refusal("This is not a cursor that this call gave.")
    if parts[1] != state.key or int(parts[2]) > state.last_position:
        raise Conflict(
            "This cursor is from another database, or from before a restore. "
            "Set aside what you have from this feed, and start again without a cursor."
        )
    return int(parts[2])
