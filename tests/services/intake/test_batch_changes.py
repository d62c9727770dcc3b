"""Renaming, moving and withdrawing a batch, with no reading, referral or alarm lost."""

import hashlib

import pytest

from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.runtime.store import ORIGINALS
from tests.support.camps import SEVERE, Camp, photograph
from tests.support.clinics import review
from tests.support.jobs import HEALTHY, finish_job, rows


def screen(camp, backend, patient, result=HEALTHY, folder="", **details):
    for job_id in camp.send(f"{folder}{patient}_L", f"{folder}{patient}_R", **details):
        finish_job(backend, job_id, result)
    return camp.visits()[patient]["episode"]


def change(camp, **changes):
    return camp.api.patch(f"/batches/{camp.id}", json=changes)


def withdraw(camp):
    return camp.api.post(f"/batches/{camp.id}/withdrawal").raise_for_status().json()["summary"]


def cases(clinic):
    found = [clinic.case(row.id) for row in rows(clinic.backend, episodes)]
    return sorted((case["site"] or "", case["patient"], case["name"] or "", case["tier"]) for case in found)


def referred(clinic):
    return sorted(clinic.listed("/calls", show="open"))


@pytest.mark.portable
def test_a_moved_batch_takes_its_readings_and_meets_the_sites_patients(clinic, backend):
    theni, astray = clinic.camp("Theni"), Camp(clinic.admin)
    screen(theni, backend, "1", folder="old/", name="Asha")
    screen(theni, backend, "2", folder="old/", name="Ravi")
    review(clinic.admin, screen(astray, backend, "1"), left=4).raise_for_status()
    screen(astray, backend, "2", name="Meena")
    review(clinic.admin, screen(astray, backend, "3"), left=2).raise_for_status()
    astray.apply("patient,sudden loss\n4,yes")
    for _ in range(2):
        change(astray, site="theni").raise_for_status()
    assert cases(clinic) == [
        ("Theni", "1", "Asha", "urgent"),
        ("Theni", "2", "Meena", "clear"),
        ("Theni", "2", "Ravi", "clear"),
        ("Theni", "3", "", "refer"),
        ("Theni", "4", "", "urgent"),
    ]
    assert (referred(clinic), len(rows(backend, patients))) == (["1", "3"], 5)
    assert astray.problems()[0]["kind"] == "identity_conflict"


@pytest.mark.portable
def test_a_batch_that_went_to_the_wrong_site_leaves_that_sites_patient_as_they_were(clinic, backend):
    screen(clinic.camp("Theni"), backend, "1", folder="old/", name="Asha")
    astray = Camp(clinic.admin, site="Theni")
    screen(astray, backend, "1", SEVERE, pregnant=True)
    change(astray, site="Melur").raise_for_status()
    assert cases(clinic) == [("Melur", "1", "", "urgent"), ("Theni", "1", "Asha", "clear")]
    assert [row.pregnant for row in rows(backend, episodes)] == [False, True]


def test_the_same_command_resumes_a_batch_that_was_renamed_and_moved(api):
    camp = Camp(api, name="DCIM")
    camp.send("1_L", "1_R")
    change(camp, name="Monday", site="Melur").raise_for_status()
    resume = [{"file": name, "sha256": hashlib.sha256(photograph(name)).hexdigest()} for name in ("1_L", "1_R")]
    assert (
        Camp(api, name="DCIM", resume=resume).id == Camp(api, name="Monday", site="Melur", resume=resume).id == camp.id
    )
    withdraw(camp)
    assert api.post("/batches/lookups", json={"resume": resume}).json() == {"batch": None}
    assert Camp(api, name="DCIM", resume=resume).id != camp.id


def test_a_change_is_refused_when_stale_or_to_a_site_that_is_not_ones_own(clinic):
    camp = clinic.camp("Theni")
    change(camp, name="Monday").raise_for_status()
    assert change(camp, name="Tuesday", was={"name": "camp"}).status_code == 409
    local = clinic.user("local", "coordinator", site="Theni")
    assert [local.patch(f"/batches/{camp.id}", json={"site": site}).status_code for site in ("Melur", "")] == [403] * 2
    assert (camp.get()["name"], camp.get()["site"]) == ("Monday", "Theni")


@pytest.mark.portable
def test_a_withdrawn_batch_leaves_only_what_would_be_lost(clinic, backend):
    first, second = clinic.camp("Theni"), Camp(clinic.admin)
    for camp in (first, second):
        screen(camp, backend, "1")
        screen(camp, backend, "2", SEVERE, sudden_loss=True)
        read = screen(camp, backend, "3")
        screen(camp, backend, "4", sudden_loss=camp is second)
    review(clinic.admin, read, left=3).raise_for_status()
    screen(second, backend, "5", SEVERE)
    [waiting] = second.send("6_L")
    second.apply("patient,sudden loss\n7,yes\n8,no")
    assert withdraw(second) == "The batch is withdrawn. Of its 8 screenings, 4 had to stay on the lists."
    assert [(patient, tier) for site, patient, _, tier in cases(clinic) if site != "Theni"] == [
        (p, "urgent") for p in "3457"
    ]
    assert (referred(clinic), len(first.visits())) == (["3"], 4)
    assert clinic.admin.post(f"/batches/{second.id}/retry").json() == {"jobs": 0}
    assert "withdrawn" in clinic.admin.get(f"/jobs/{waiting}").json()["reason"]
    stored = len(list(backend.store.list(ORIGINALS)))
    assert second.post([("file", ("9_L", photograph(9)))]).status_code == 409
    assert len(list(backend.store.list(ORIGINALS))) == stored


def test_an_erasure_reaches_withdrawn_photographs(camp, backend):
    screen(camp, backend, "1", name="Asha")
    withdraw(camp)
    assert erase_patient(backend, rows(backend, patients)[0].id) == 2
    assert (rows(backend, jobs), list(backend.store.list(ORIGINALS))) == ([], [])
