"""A centre on loopback, and laptops that push to it. None has workers: tests say what the model finds."""

import secrets
from contextlib import ExitStack, closing

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.client import forgetting, pushing
from retinaq.services.client.exchanging import Report
from retinaq.services.client.server import Server
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.domain import Status
from tests.support.camps import served
from tests.support.clinics import Clinic, graded, review
from tests.support.jobs import finish_job, rows


class Installation(Clinic):
    def case_of(self, patient):
        found = self.admin.get("/worklist", params={"search": patient, "state": "any"}).json()["items"]
        [case] = [item["id"] for item in found if item["patient"] == patient]
        return self.case(case)

    def read(self, patient, left=0, right=0, by=None, **fields):
        review(by or self.admin, self.case_of(patient)["id"], left, right, **fields).raise_for_status()

    def end_referral(self, patient, outcome):
        referral = [one for one in self.case_of(patient)["referrals"] if one["outcome"] != "withdrawn"][-1]
        self.admin.patch(f"/referrals/{referral['id']}", json={"outcome": outcome}).raise_for_status()

    def decision(self, patient):
        """The tier, what the slip advises, and the outcome of the referral that counts."""
        case = self.case_of(patient)
        slip = self.admin.get(f"/cases/{case['id']}/slip").raise_for_status().json()
        outcomes = [one["outcome"] for one in case["referrals"] if one["outcome"] != "withdrawn"]
        return case["tier"], slip["action"], outcomes[-1] if outcomes else None


class Centre(Installation):
    url = None

    def grade(self, **grades):
        """Finish what has arrived: as healthy, but for the patients who are given a grade."""
        for job in rows(self.backend, jobs, jobs.c.status == Status.QUEUED):
            patient = self.admin.get(f"/jobs/{job.id}").json()["patient"]
            finish_job(self.backend, job.id, graded(grades.get(patient, 0)))

    def token(self, role):
        user = self.user(f"{role}-{secrets.token_hex(3)}", role, site="North")
        return user.headers["Authorization"].removeprefix("Bearer ")


class Laptop(Installation):
    url = token = None

    def push(self):
        report = Report()
        with closing(Server(self.url, self.token, patience=30)) as remote:
            list(pushing.push(self.backend, remote, pushing.gather(self.backend, None, leave_out="Demo"), report))
        return report

    def forget(self):
        """Each patient, with the reason why they had to stay."""
        with self.backend.database.read() as connection:
            records = forgetting.all_patients(connection, "Demo")
        with closing(Server(self.url, self.token, patience=1)) as remote:
            consignment = pushing.gather(self.backend, None, leave_out="Demo")
            outcomes = forgetting.forget(self.backend, remote, consignment, records, Report())
            return {record.identifier: reason for record, reason in outcomes}


class Programme(ExitStack):
    def __init__(self, new_backend):
        super().__init__()
        self._new_backend = new_backend
        self.centre = self._install(Centre)
        self.centre.url = self.enter_context(served(self.centre.app))

    def laptop(self, role="uploader"):
        laptop = self._install(Laptop)
        laptop.url, laptop.token = self.centre.url, self.centre.token(role)
        return laptop

    def _install(self, kind):
        backend, token = self.enter_context(self._new_backend()), secrets.token_hex(32)
        with backend.database.write() as connection:
            ensure_administrator(connection, token)
        return kind(create_app(backend), backend, token)
