from datetime import timedelta

import pytest
from sqlalchemy import update

from retinaq.services.stack.dispatcher import Dispatcher
from retinaq.shared.cameras import schedule
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Stage
from tests.support.camps import Camp
from tests.support.clinics import clinic, graded
from tests.support.jobs import LEASE, finish_job, write

__all__ = ["clinic"]
pytestmark = pytest.mark.portable


def take(camp, backend, names):
    for job in camp.send(*names):
        finish_job(backend, job, graded(0))


def patients(first, count):
    return [f"p{number}_left.jpg" for number in range(first, first + count)]


def due(backend):
    return write(backend, schedule.admit, LEASE, 3)


def run_out(backend):
    with backend.database.write() as connection:
        connection.execute(update(cameras).values(learning_until=now() - timedelta(seconds=1)))


@pytest.fixture
def camp(clinic, backend):
    """One whose camera is due."""
    take(clinic.camp(), backend, patients(0, 30))
    return clinic.camp()


def test_it_takes_thirty_patients_and_not_thirty_photographs(clinic, backend):
    camp = clinic.camp()
    take(camp, backend, [*patients(0, 29), *(f"p0_right_{shot}.jpg" for shot in range(5))])
    assert (due(backend), camp.get()["finished"]) == ([], 34)
    take(camp, backend, patients(29, 1))
    assert (len(due(backend)), camp.get()["finished"], camp.get()["total"]) == (1, 34, 35)


def test_only_the_batches_of_that_camera_wait_and_only_until_the_look_ends(clinic, backend, camp):
    take(other := Camp(clinic.admin, site="South"), backend, patients(0, 2))
    [look] = due(backend)
    lesson = write(backend, schedule.claim, look, LEASE)
    assert write(backend, schedule.claim, look, LEASE) is None  # the message came twice
    assert (lesson, due(backend), camp.get()["finished"], other.get()["finished"]) == ((30, True), [], 29, 2)
    write(backend, schedule.end, look, lesson)
    assert (due(backend), camp.get()["finished"]) == ([], 30)


def test_a_look_waits_for_the_rest_of_a_batch(backend, camp):
    [job] = camp.send("p99_left.jpg")
    assert due(backend) == []
    finish_job(backend, job, graded(0))
    assert len(due(backend)) == 1


def test_a_lost_message_is_sent_again_and_a_look_that_keeps_failing_lets_its_batch_finish(backend, camp):
    [look] = due(backend)
    run_out(backend)
    assert due(backend) == [look]
    for attempts_left in (2, 1, 0):
        assert write(backend, schedule.claim, look, LEASE).is_first
        run_out(backend)
        again = due(backend)
        assert write(backend, schedule.renew, look, LEASE) is None
        assert len(again) == min(attempts_left, 1)
        look = again[0] if again else None
    assert camp.get()["finished"] == 30


@pytest.mark.parametrize(("learning", "sent", "finished"), [(True, 1, 29), (False, 0, 30)])
def test_the_dispatcher_sends_a_look_or_calls_it_off(backend, camp, learning, sent, finished):
    backend.broker.announce("a worker", list(Stage))
    settings = backend.settings.replace(learn_cameras=learning)
    Dispatcher(type(backend)(settings, backend.database, backend.store, backend.broker)).step()
    assert (backend.broker.waiting([Stage.ENHANCEMENT]), camp.get()["finished"]) == (sent, finished)
