"""A case's programme-wide ID, and what a user may learn through it of the patient's other records."""

from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body
from retinaq.services.http.roles import Caller
from retinaq.services.http.stale import Change
from retinaq.services.worklist.episodes import SITE_NAME, lock_case
from retinaq.services.worklist.referrals import IS_CURRENT
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.refusal import Conflict, Forbidden
from retinaq.shared.register import links
from retinaq.shared.register.details import Details, Identity, ProgrammeId, year_of_birth
from retinaq.shared.triage.episode import retriage_patients
from retinaq.shared.triage.unmet import IS_UNDER_WAY


class NewProgrammeId(Change):
    programme_id: Annotated[ProgrammeId | None, BLANK_IS_NONE] = Field(description="Null takes it away")


class OnePerson(Body):
    records: list[int] = Field(max_length=links.MOST_RECORDS, description="All the `holders` that you were shown")


class Holder(BaseModel):
    record: int
    site: str
    patient: str
    name: str | None
    sex: str | None
    born: str | None


class Linking(BaseModel):
    programme_id: str | None = None
    referral_open_elsewhere: bool = Field(False, description="At a site that you may not see")
    link_in_doubt: bool = Field(False, description="Whether a record at your sites has the number, and is not linked")
    holders: list[Holder] = Field([], description="While it is in doubt, the records with that number at your sites")
    may_confirm_link: bool = Field(False, description="It takes a user who sees every site")


def of_same_person(episode: Row[Any]) -> ColumnElement[bool]:
    """Holds for every episode of the patient of this row of `EPISODES`, at any site."""
    own = episodes.c.patient_id == episode.patient_id
    records = patients.alias()
    return (
        episodes.c.patient_id.in_(select(records.c.id).where(records.c.link == episode.link)) if episode.link else own
    )


def load_linking(connection: Connection, caller: Caller, episode: Row[Any]) -> Linking:
    if not episode.programme_id:
        return Linking()
    referred_at = select(episodes.c.site_id).join(referrals, IS_CURRENT).where(of_same_person(episode), IS_UNDER_WAY)
    group = links.holders(connection, episode.programme_id) if episode.link_in_doubt else []
    visible = [record for record in group if caller.may_see(record.site_id)]
    in_doubt = any(record.link != episode.link for record in visible)
    return Linking(
        programme_id=episode.programme_id,
        referral_open_elsewhere=not all(map(caller.may_see, connection.scalars(referred_at).all())),
        link_in_doubt=in_doubt,
        holders=[_holder(connection, record) for record in visible if in_doubt],
        may_confirm_link=in_doubt and caller.all_sites and len(group) <= links.MOST_RECORDS,
    )


def set_programme_id(connection: Connection, caller: Caller, episode_id: int, new: NewProgrammeId) -> None:
    """It is kept as a correction of each photograph, so that neither a manifest sent again nor a push undoes it."""
    episode = lock_case(connection, caller, episode_id)
    if episode.patient_id is None:
        raise Conflict("Give these photographs their patient first.")
    new.refuse_if_stale({"programme_id": episode.programme_id})
    said = Details(programme_id=new.programme_id, unknown=() if new.programme_id else ("programme_id",))
    theirs = select(*jobs.c["id", "identity"]).join(episodes).where(episodes.c.patient_id == episode.patient_id)
    for job in connection.execute(theirs).all():
        identity = Identity.load(job.identity)
        corrected = identity.changed(corrected=said.over(identity.corrected))
        connection.execute(update(jobs).where(jobs.c.id == job.id).values(identity=corrected.dump()))
    connection.execute(
        update(patients).where(patients.c.id == episode.patient_id).values(programme_id=new.programme_id)
    )
    retriage_patients(connection, [episode.patient_id], [])
    audit.record(connection, "set-programme-id", episode_id=episode_id, site_id=episode.site_id)


def confirm_one_person(connection: Connection, caller: Caller, episode_id: int, seen: OnePerson) -> None:
    """Link records whose particulars differ, as two spellings of a name do. Each keeps its own."""
    episode = lock_case(connection, caller, episode_id)
    linking = load_linking(connection, caller, episode)
    if not linking.link_in_doubt or set(seen.records) != {holder.record for holder in linking.holders}:
        raise Conflict("The records with this number have changed since you opened this page. Reload it.")
    if not linking.may_confirm_link:
        raise Forbidden("Only someone who sees every site can say that these records are one person's.")
    confirming = update(patients).where(patients.c.id.in_(seen.records))
    connection.execute(confirming.values(confirmed_programme_id=episode.programme_id))
    retriage_patients(connection, seen.records, [])
    detail = {"records": sorted(seen.records)}
    audit.record(connection, "confirm-link", episode_id=episode_id, site_id=episode.site_id, detail=detail)


def _holder(connection: Connection, record: Row[Any]) -> Holder:
    site = connection.execute(select(SITE_NAME).select_from(sites).where(sites.c.id == record.site_id)).scalar_one()
    born = record.birth_date or year_of_birth(record)
    return Holder(
        record=record.id,
        site=site,
        patient=record.identifier,
        name=record.name,
        sex=record.sex,
        born=str(born) if born else None,
    )
