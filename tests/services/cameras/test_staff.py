import pytest

from tests.support.camps import Camp
from tests.support.clinics import graded, review, ungradable
from tests.support.jobs import finish_job

pytestmark = pytest.mark.portable


def test_a_reader_is_compared_only_where_someone_else_read_too(clinic):
    asha, ben, cai = map(clinic.user, ("asha", "ben", "cai"))
    review(asha, clinic.screen("alone"), answer_hidden=True, left=2)
    clinic.rules(second_read=True)
    agreed, disputed, waiting = (clinic.screen(name, left=2) for name in ("agreed", "disputed", "waiting"))
    for reader, case, grade in [
        *((asha, agreed, 2), (ben, agreed, 2), (asha, waiting, 0)),
        *((asha, disputed, 0), (ben, disputed, 3), (cai, disputed, 2)),
    ]:
        review(reader, case, left=grade).raise_for_status()
    quality = clinic.admin.get("/staff-quality").json()
    shown = ("name", "cases", "compared", "same_referral", "same_grades", "missed")
    assert [[reader[name] for name in shown] for reader in quality["readers"]] == [
        ["Dr Asha", 3, 2, 1, 1, 1],
        ["Dr Ben", 2, 2, 2, 1, 0],
        ["Dr Cai", 1, 0, 0, 0, 0],
    ]
    assert quality["answer_hidden"] == {"readings": 1, "agreed": 0}
    assert quality["answer_shown"] == {"readings": 4, "agreed": 3}
    assert asha.get("/staff-quality").status_code == 403


def test_each_uploader_has_an_ungradable_rate_within_the_callers_sites(clinic):
    for name, site, found in (("uma", "North", [ungradable(), graded(0)]), ("vik", "South", [graded(0)])):
        camp = Camp(clinic.user(name, "uploader", site), site=site)
        for number, assessment in enumerate(found):
            finish_job(clinic.backend, *camp.send(f"{name}{number}_left.jpg"), assessment)
    uma, vik = clinic.admin.get("/staff-quality").json()["uploaders"]
    assert uma == {"name": "Dr Uma", "photographs": 2, "ungradable": 1}
    assert clinic.user("south", "coordinator", "South").get("/staff-quality").json()["uploaders"] == [vik]
