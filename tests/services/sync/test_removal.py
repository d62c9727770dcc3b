"""Patients and batches that must not arrive, and those that may leave a laptop."""

from contextlib import closing, nullcontext

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from retinaq.services.cli.main import app as command
from retinaq.services.client import pushing
from retinaq.services.client.server import Server
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.schema import all_tables
from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.store import ORIGINALS
from tests.support.jobs import rows


def erase(installation, identifier):
    [record] = rows(installation.backend, patients, patients.c.identifier == identifier)
    erase_patient(installation.backend, record.id)


def everything(installation):
    with installation.backend.database.read() as connection:
        return str([connection.execute(select(table)).all() for table in all_tables().sorted_tables])


def known(installation):
    return sorted(record.identifier for record in rows(installation.backend, patients))


@pytest.mark.portable
def test_no_push_restores_an_erased_patient(programme, centre, laptop):
    other = programme.laptop()
    laptop.screen("gone", name="Asha Devi")
    laptop.screen("stays")
    laptop.camp().apply("patient,name,pregnant\nlisted,Meena,yes")
    other.photograph("other.jpg", 4, patient="gone", name="Devi, Asha")
    laptop.push()
    erase(centre, "gone")
    erase(centre, "listed")
    laptop.read("gone", left=4)
    laptop.photograph("retake.jpg", 0, patient="gone")
    assert (len(laptop.push().erased), len(other.push().erased)) == (2, 1)
    assert (known(centre), len(rows(centre.backend, jobs))) == (["stays"], 2)
    assert not any(trace in everything(centre) for trace in ("gone", "Asha", "Meena"))


def test_an_erasure_bars_neither_a_namesake_nor_a_later_screening(programme, centre, laptop):
    other, later = programme.laptop(), programme.laptop()
    laptop.screen("7", name="Asha Devi")
    laptop.screen("8")
    other.photograph("other.jpg", 4, patient="7", name="Ravi Kumar")
    laptop.push()
    erase(centre, "7")
    erase(centre, "8")
    later.photograph("later.jpg", 0, patient="8")
    assert other.push().erased == later.push().erased == set()
    assert [(one.identifier, one.name) for one in rows(centre.backend, patients)] == [("7", "Ravi Kumar"), ("8", None)]
    assert len(laptop.push().erased) == 2
    assert len(rows(centre.backend, jobs)) == 2


def test_a_sender_that_does_not_ask_cannot_restore_them_either(centre):
    """As a laptop of version 0.1.0 does not."""
    sent = {"patient": "gone", "name": "Asha Devi"}
    centre.camp().send("gone_left.jpg", **sent)
    erase(centre, "gone")
    assert centre.camp().send("gone_left.jpg", **sent) == centre.camp().send("gone_left.jpg", **sent)
    [job] = centre.camp().jobs().values()
    assert (job["status"], job["patient"], job["episode"]) == ("rejected", None, None)
    assert "erased" in job["reason"]
    assert not any(trace in everything(centre) for trace in ("gone", "Asha"))
    assert list(centre.backend.store.list(ORIGINALS)) == []


def test_a_mistyped_site_holds_up_no_other_batch_and_its_remedy_works(centre, laptop):
    laptop.screen("P1", left=4, site="Nroth")
    laptop.screen("P2")
    laptop.read("P1", left=4)
    with pytest.raises(OperatorError, match=r"camp was not sent.*site Nroth.*North.*/batches/1\)"):
        laptop.push()
    assert known(centre) == ["P2"]
    laptop.admin.patch("/batches/1", json={"site": "North"}).raise_for_status()
    laptop.push()
    assert centre.listed("/calls") == ["P1"]


def test_a_laptop_forgets_only_whom_the_centre_confirms(centre, laptop):
    case = laptop.screen("sent", name="Asha Devi", phone="98765")
    laptop.screen("refused", site="Nroth")
    laptop.read("sent", left=4)
    laptop.admin.post(f"/cases/{case}/calls", json={"note": "No answer"}).raise_for_status()
    laptop.end_referral("sent", "seen")
    assert laptop.forget() == {"sent": None, "refused": "the server does not have all of their case"}
    assert not any(trace in everything(laptop) for trace in ("Asha", "98765", "No answer"))
    assert (known(laptop), len(list(laptop.backend.store.list(ORIGINALS)))) == (["refused"], 2)
    there = centre.case_of("sent")
    assert [len(there[part]) for part in ("photographs", "reviews", "referrals", "calls", "proposals")] == [
        2,
        1,
        1,
        1,
        1,
    ]


def test_a_laptop_keeps_a_patient_whose_original_the_centre_lacks_or_if_it_is_away(centre, laptop):
    laptop.screen("P1")
    laptop.backend.store.delete(rows(laptop.backend, jobs)[0].original_key)
    laptop.read("P1", left=4)
    assert laptop.forget() == {"P1": "the server has not kept one of their photographs"}
    assert centre.listed("/calls") == ["P1"]
    laptop.token = "revoked"
    with pytest.raises(OperatorError, match="does not accept this token"):
        laptop.forget()
    assert known(laptop) == ["P1"]


def test_another_sites_token_learns_and_changes_nothing(centre, laptop):
    laptop.screen("P1")
    laptop.push()
    laptop.read("P1", left=4)
    cases = list(pushing.gather(laptop.backend, None, leave_out="Demo").cases.values())
    token = centre.user("south", "uploader", site="South").headers["Authorization"].removeprefix("Bearer ")
    with closing(Server(centre.url, token)) as remote:
        for call in (remote.exchange, remote.erased):
            with pytest.raises(OperatorError, match="no such batch"):
                call(cases)
    assert rows(centre.backend, episodes)[0].decision_id is None


def test_the_commands_say_what_waits_and_whom_they_removed(centre, laptop, monkeypatch):
    monkeypatch.setattr("retinaq.services.stack.attach.open_backend", lambda data_dir: nullcontext(laptop.backend))

    def run(*arguments, **options):
        return CliRunner().invoke(command, [*arguments, "--server", centre.url, "--token", laptop.token], **options)

    laptop.screen("P1")
    laptop.screen("P2")
    laptop.read("P1", left=4)
    laptop.end_referral("P1", "seen")
    pushed = run("push").output
    assert "has all 4 files" in pushed and "Waiting for a clinician at the server: P1." in pushed
    assert "No patient here has the ID P3" in str(run("forget", "P1", "P3", "--yes").exception)
    assert run("forget", "P1", input="n\n").exit_code == 1
    assert known(laptop) == ["P1", "P2"]
    assert "Removed 1 of 1 patients" in run("forget", "P1", input="y\n").output
    assert known(laptop) == ["P2"]
