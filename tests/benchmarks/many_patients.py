"""A programme's records, written straight into the tables.

There are ten sites with a camera each, a camp of 500 every other day, and two graded photographs a patient. Three in
four of those who need an eye doctor have been read and referred. Nobody else is read, which leaves a long worklist.
"""

import random
from datetime import timedelta
from functools import cache
from itertools import count

from sqlalchemy import insert

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.clinic import calls, papers, referrals, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.database.results import SUMMARY_FIELDS, results
from retinaq.shared.domain import Laterality, Stage, Status, Tier
from retinaq.shared.register.details import Details, Identity
from retinaq.shared.triage.decision import decide
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.facts import Facts, Referral
from retinaq.shared.triage.reading import Action, EyeReading, Reading, Seen
from retinaq.shared.triage.tiers import RANKS, REVIEWED_RANK
from tests.support.clinics import graded
from tests.support.jobs import add_row, new_batch

CAMP = 500
SHARES = {Tier.URGENT: 3, Tier.REFER: 10, Tier.UNGRADABLE: 7, Tier.AUDIT: 8, Tier.CLEAR: 72}
OUTCOMES = {"open": 30, "seen": 30, "treated": 25, "declined": 10, "unreachable": 5}
FINDING = graded(3, dme=2)
RESULT = {name: getattr(FINDING, name) for name in SUMMARY_FIELDS} | {"assessment": FINDING.model_dump_json()}
EYE = EyeReading(grade=3, dme=2)
READING = Reading(left=EYE, right=EYE, action=Action.IMMEDIATE, seen=Seen(sides={})).model_dump_json()
REVIEW = {"user_id": 1, "read_round": 1, "step": "unread", "reading": READING, "late": False}
REVIEW |= dict.fromkeys(("referable", "model_referable"), True)


def store_programme(backend, size, camp=CAMP):
    """The tables must be empty, but for one user, since rows are known by the ids that they are going to get."""
    places, chance = [add_row(backend, sites, name=f"Site {number}") for number in range(10)], random.Random(0)
    for site in places:  # so a camera has its site's id
        add_row(backend, cameras, site_id=site, name="Camera", model="Camera", width=512, height=512)
    referral_ids = count(1)
    for number in range(size // camp):
        site, day = places[number % len(places)], now() - timedelta(days=2 * number)
        rows = {table: [] for table in (patients, episodes, jobs, results, papers, reviews, referrals, calls)}
        batch = new_batch(backend, site)
        for person in range(number * camp + 1, (number + 1) * camp + 1):
            [tier] = chance.choices(list(SHARES), SHARES.values())
            _add_screening(rows, person, site, batch, day, tier, chance)
            if tier in (Tier.URGENT, Tier.REFER) and chance.random() < 0.75:
                _add_referral(rows, person, next(referral_ids), day, chance)
        with backend.database.write(durable=False) as connection:
            for table, values in rows.items():
                connection.execute(insert(table), values)


@cache
def _decision(day):
    taken = [Photograph(eye, Status.GRADED, stated_eye=eye, macula_visible=True, grade=0, dme=0) for eye in Laterality]
    return decide(Facts(taken, day, day))


def _add_screening(rows, person, site, batch, day, tier, chance):
    identifier, number = f"P{person}", str(10**9 + person)
    rows[patients].append(
        {"site_id": site, "identifier": identifier, "name": f"Name {person}", "phone": str(person)}
        | {"programme_id": number, "link": f"{number}/{person}"}
    )
    rows[episodes].append(
        {"site_id": site, "patient_id": person, "started_on": day.date(), "waiting_since": day, "reason": "stored"}
        | {"tier": tier, "rank": RANKS[tier][-1], "severity": chance.random(), "grade": chance.randrange(5)}
        | {"decision": _decision(day.date()).model_dump_json(exclude_defaults=True), "advice": "recall"}
        | {"state": "unread", "decision_id": None, "referral_id": None}
    )
    rows[papers].append({"episode_id": person, "advice": "recall"})
    for job, eye in enumerate(Laterality, 2 * person - 1):
        identity = Identity(stated=Details(patient=identifier, eye=eye, captured_on=day.date())).dump()
        rows[jobs].append(
            {"batch_id": batch, "episode_id": person, "result_id": job, "eye": eye, "path": f"{job}.jpg"}
            | {"sha256": f"{job:064x}", "status": Status.GRADED, "stage": Stage.GRADING, "identity": identity}
            | {"captured_on": day.date(), "camera": "Camera", "camera_id": site}
        )
        rows[results].append({"job_id": job, "attempt": 1, **RESULT})


def _add_referral(rows, person, referral_id, day, chance):
    episode, [outcome] = rows[episodes][-1], chance.choices(list(OUTCOMES), OUTCOMES.values())
    grades = {f"{who}{side}_grade": chance.randrange(5) for who in ("", "model_") for side in Laterality}
    rows[reviews].append(REVIEW | grades | {"episode_id": person, "tier": episode["tier"], "waited_hours": person % 99})
    referral = {"episode_id": person, "review_id": referral_id, "due_on": day.date(), "outcome": outcome}
    referral |= {"action": "immediate" if episode["tier"] is Tier.URGENT else "routine", "hospital": "General"}
    referral |= {"closed_at": None if outcome == "open" else day}
    rows[referrals].append(referral)
    rows[calls].append({"episode_id": person, "user_id": 1, "note": "No answer"})
    decision = _decision(day.date()).model_copy(update={"referral": Referral(id=referral_id, **referral)})
    episode |= {"state": "reviewed", "rank": episode["rank"] + REVIEWED_RANK, "decision": decision.model_dump_json()}
    episode |= {"decision_id": referral_id, "referral_id": referral_id}
