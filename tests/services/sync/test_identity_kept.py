"""What a laptop holds in doubt is not settled by the order in which a push arrives."""

from tests.support.camps import photograph
from tests.support.clinics import ungradable
from tests.support.jobs import finish_job


def test_the_centre_takes_the_same_files_for_copies(centre, laptop):
    for patient in "12":
        parts = [("file", (f"{patient}_{side}.jpg", photograph(side))) for side in "LR"]
        for job in laptop.camp().post(parts).json()["jobs"]:
            finish_job(laptop.backend, job["id"])
    laptop.push()
    centre.grade()
    assert [centre.case_of(patient)["tier"] for patient in "12"] == ["clear", "ungradable"]


def test_a_nameless_retake_under_a_shared_id_is_nobodys_at_the_centre_either(centre, laptop):
    for name in ("Asha", "Ravi"):
        laptop.photograph(name, ungradable(), patient="7", name=name, eye="left")
    laptop.photograph("7_L.jpg", 2)
    laptop.push()
    centre.grade()
    cases = centre.admin.get("/worklist").json()["items"]
    assert sorted(case["name"] or "" for case in cases) == ["", "Asha", "Ravi"]
