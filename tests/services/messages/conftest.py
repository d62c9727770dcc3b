"""The courier's work, done step by step in the test's own process."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from retinaq.services.messages import sending, watches
from retinaq.services.messages.pacs.queueing import follow_changes
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import batch_arrivals, deliveries
from tests.support.listeners import MailServer, Webhook


class Courier:
    def __init__(self, clinic):
        self.admin, self.backend, self.database = clinic.admin, clinic.backend, clinic.backend.database

    def subscribe(self, url, *events, **options):
        answer = self.admin.post("/subscriptions", json={"url": url, "events": events, **options})
        assert answer.status_code == 201, answer.text
        return answer.json()

    def change(self, table, **values):
        with self.database.write() as connection:
            connection.execute(update(table).values(values))

    def go(self, *, later=True):
        """One round. If it is `later`, uploads have gone quiet and every pause is over."""
        if later:
            self.change(batch_arrivals, created_at=now() - 2 * watches.QUIET)
            self.change(deliveries, next_try_at=now() - timedelta(seconds=1))
        watches.announce_finished_batches(self.database)
        watches.announce_deadlines(self.database)
        watches.announce_recalls(self.database)
        follow_changes(self.database)
        with self.database.read() as connection:
            due = sending.with_work(connection)
        for subscription_id in due:
            sending.send_due(self.backend, subscription_id)

    def log(self, **query):
        """The oldest first."""
        return self.admin.get("/deliveries", params=query).raise_for_status().json()["items"][::-1]


@pytest.fixture
def courier(clinic):
    return Courier(clinic)


@pytest.fixture
def courier_of():
    """For a test with several installations."""
    return Courier


@pytest.fixture
def hook():
    with Webhook() as webhook:
        yield webhook.start()


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server.start()
