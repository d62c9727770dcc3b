"""Lowering a camera's thresholds with nobody asked, when readers have found that they miss too many."""

import logging

from sqlalchemy import insert, select

from retinaq.shared.database.access import audit_log
from retinaq.shared.database.calibrations import Cause
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.engine import Database
from retinaq.shared.thresholds import changes
from retinaq.shared.thresholds.proposal import lowered
from retinaq.shared.thresholds.records import load_records
from retinaq.shared.thresholds.triage_again import triage_again
from retinaq.shared.triage.episode import load_rules

log = logging.getLogger(__name__)


def lower_if_missing(database: Database, camera_id: int) -> None:
    with database.read() as connection:
        records, rules = load_records(connection, camera_id), load_rules(connection)
    if not records or not (proposal := lowered(records.patients(), records.model_thresholds, rules)):
        return
    with database.write() as connection:
        settings = changes.lock_settings(connection, camera_id)
        camera = connection.execute(select(cameras).where(cameras.c.id == camera_id)).one()
        if camera.merged_into or records.in_force_by(settings) != records.in_force:
            return  # someone else got there first, and the next look starts from what they left
        change = changes.record(connection, camera_id, records.model, Cause.MISSES, proposal)
        changes.activate(connection, change)
        detail = {"camera": camera_id, "calibration": change.id}
        connection.execute(insert(audit_log).values(action="lower-thresholds", site_id=camera.site_id, detail=detail))
    log.warning("Camera %d missed too many patients, and its thresholds were lowered.", camera_id)
    triage_again(database, change.id)
