"""Finding, or making, the patient and the episode that a photograph belongs to."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.register.details import PARTICULARS, Details
from retinaq.shared.register.look_alikes import as_settled
from retinaq.shared.register.namesakes import single_out

EPISODE_SPAN = timedelta(days=30)

# These run for every photograph, so they are built once.
_NAMESAKES = (
    select(patients)
    .where(patients.c.site_id == bindparam("site"), patients.c.identifier == bindparam("identifier"))
    .order_by(patients.c.variant)
)
_NEAR = (
    select(*episodes.c["id", "started_on"])
    .where(episodes.c.patient_id == bindparam("patient"))
    .where(episodes.c.started_on.between(bindparam("earliest"), bindparam("latest")))
    .order_by(episodes.c.started_on, episodes.c.id)
)
_FILL_GAPS = update(patients).where(patients.c.id == bindparam("patient"))
_ADD_PATIENT = insert(patients).returning(patients.c.id)
_ADD_EPISODE = insert(episodes).returning(episodes.c.id)


def find_site(connection: Connection, name: str) -> int | None:
    """The site of this name, in whatever case it is typed."""
    named = connection.execute(select(*sites.c["id", "name"]).where(sites.c.name.is_not(None))).all()
    alike = [site for site in named if site.name.casefold() == name.casefold()]
    return min(alike, key=lambda site: site.name != name).id if alike else None


def add_site(connection: Connection, name: str | None) -> int:
    """A new register of patient IDs. One without a name serves a single batch."""
    adding = (
        upsert(connection, sites).values(name=name).on_conflict_do_update(index_elements=["name"], set_={"name": name})
    )
    site_id: int = connection.execute(adding.returning(sites.c.id)).scalar_one()
    return site_id


class Register:
    """One site's patients, locked until the transaction ends so that nobody is entered twice."""

    def __init__(self, connection: Connection, site_id: int) -> None:
        self.connection = connection
        self.site_id = site_id
        connection.execute(select(sites.c.id).where(sites.c.id == site_id).with_for_update(key_share=True))

    def enrol(self, details: Details, day: date) -> int:
        """The episode for a photograph taken on `day`. One with no patient gets an episode of its own."""
        patient_id = self.patient(as_settled(self.connection, self.site_id, details))
        return self.join_episode(patient_id, day) or self.start_episode(patient_id, day)

    def namesakes(self, identifier: str) -> Sequence[Row[Any]]:
        """Everyone under this ID: the established patient, then those who await a decision."""
        return self.connection.execute(_NAMESAKES, {"site": self.site_id, "identifier": identifier}).all()

    def patient(self, details: Details) -> int | None:
        """The record that these details single out, with its gaps filled. Failing that they get one of their own."""
        if not details.patient:
            return None
        particulars = details.said(*PARTICULARS, "folder")
        namesakes = self.namesakes(details.patient)
        known = single_out(namesakes, details)
        if known is None:
            variant = namesakes[-1].variant + 1 if namesakes else 0
            new = {"site_id": self.site_id, "identifier": details.patient, "variant": variant, **particulars}
            return self.connection.scalar(_ADD_PATIENT, new)
        self.fill_gaps(known, details)
        return int(known.id)

    def fill_gaps(self, known: Any, details: Details) -> dict[str, Any]:
        """Add to a record what it lacks, and return that. Of telephone numbers, the newest is the one to ring."""
        particulars = details.said(*PARTICULARS, "folder")
        news = {name: value for name, value in particulars.items() if name == "phone" or not getattr(known, name)}
        if any(getattr(known, name) != value for name, value in news.items()):
            self.connection.execute(_FILL_GAPS, {"patient": known.id, **news})
        return news

    def join_episode(self, patient_id: int | None, day: date) -> int | None:
        """The patient's episode that spans this day, if any."""
        if patient_id is None:
            return None
        window = {"patient": patient_id, "earliest": _shifted(day, -1), "latest": _shifted(day, 1)}
        for episode in self.connection.execute(_NEAR, window).all():
            if day < episode.started_on and self._last_day(episode) - day > EPISODE_SPAN:
                continue
            if day < episode.started_on:
                self.connection.execute(update(episodes).where(episodes.c.id == episode.id).values(started_on=day))
            return int(episode.id)
        return None

    def start_episode(self, patient_id: int | None, day: date) -> int:
        new = {"site_id": self.site_id, "patient_id": patient_id, "started_on": day}
        return int(self.connection.execute(_ADD_EPISODE, new).scalar_one())

    def _last_day(self, episode: Row[Any]) -> date:
        own = select(*jobs.c["captured_on", "created_at"]).where(jobs.c.episode_id == episode.id)
        return max((day_of(job) for job in self.connection.execute(own)), default=episode.started_on)


def day_of(job: Row[*tuple[Any, ...]]) -> date:
    """When a photograph was taken or, failing that, uploaded."""
    day: date = job.captured_on or job.created_at.date()
    return day


def _shifted(day: date, spans: int) -> date:
    return date.fromordinal(min(max(day.toordinal() + spans * EPISODE_SPAN.days, 1), date.max.toordinal()))
