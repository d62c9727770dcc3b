"""A laptop that was used with version 0.1.0, and then upgraded, brings all of its work to the centre."""

import tarfile
from contextlib import closing
from pathlib import Path

from retinaq.services.client import pushing
from retinaq.services.client.server import Server
from retinaq.services.stack.attach import open_backend
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls, reviews
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status
from retinaq.shared.triage.episode import decision_of
from tests.support.jobs import finish_job, rows
from tests.support.laptops import Programme


def decisions(backend):
    names = {record.id: (record.identifier, record.name) for record in rows(backend, patients)}
    decided = {
        (names[row.patient_id], row.started_on): decision_of(row) for row in rows(backend, episodes) if row.patient_id
    }
    return {case: (one.tier, one.action, one.referral and one.referral.outcome) for case, one in decided.items()}


def test_its_readings_referrals_and_calls_arrive_and_none_is_lost_on_the_laptop(tmp_path, new_backend):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with Programme(new_backend) as programme:
        centre = programme.centre
        token = centre.user("doctor").headers["Authorization"].removeprefix("Bearer ")
        with open_backend(tmp_path / "data") as laptop, closing(Server(centre.url, token)) as remote:

            def push():
                list(pushing.push(laptop, remote, pushing.gather(laptop, None, leave_out="Demo")))

            before = decisions(laptop)
            push()
            assessments = {row.id: row.assessment for row in rows(laptop, results)}
            found = {(job.path, job.sha256): assessments.get(job.result_id) for job in rows(laptop, jobs)}
            for job in rows(centre.backend, jobs, jobs.c.status == Status.QUEUED):
                if assessment := found[job.path, job.sha256]:
                    finish_job(centre.backend, job.id, Assessment.model_validate_json(assessment))
            push()
            # Its two readers disagree. A referral that one of them called for opens at once.
            [disputed] = [case for case in before if case[0][0] == "disputed"]
            after = before | {disputed: ("refer", "routine", "open")}
            assert decisions(centre.backend) == after
            assert decisions(laptop) == after
            for table in (reviews, calls):
                assert len(rows(centre.backend, table)) == len(rows(laptop, table)) > 0
