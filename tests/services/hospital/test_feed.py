"""An EMR that knows only what the feed has told it."""

import random

import pytest
from sqlalchemy import select, update

from retinaq.services.operations.backup import back_up, restore
from retinaq.services.operations.erasure import erase_patient
from retinaq.services.web.app import create_app
from retinaq.shared.database.hospital import case_changes
from retinaq.shared.database.register import episodes
from tests.support.camps import api_client, read_csv
from tests.support.clinics import review
from tests.support.jobs import rows

pytestmark = pytest.mark.portable


class Emr:
    def __init__(self, api, **query):
        self.api, self.query = api, query
        self.cases, self.resources, self.bundles = {}, {}, []

    def poll(self):
        """What it is told, as (change, case)."""
        told, more = [], True
        while more:
            page = self.api.get("/exports/changes", params=self.query).raise_for_status().json()
            for item in page["items"]:
                told.append((item["change"], item["case"]))
                self.cases[item["case"]] = item["screening"]
            urls = [entry["request"]["url"] for entry in page["fhir"].get("entry", [])]
            assert len(urls) == len(set(urls))  # or a server refuses the transaction
            for entry in page["fhir"].get("entry", []):
                self.resources[entry["request"]["url"]] = entry.get("resource")
            self.query["cursor"], more, self.last = page["cursor"], page["more"], page["items"]
        return told

    def agrees(self):
        """With the full exports."""
        self.poll()
        site = {"site": self.query.get("site")}
        table = read_csv(self.api.get("/exports/screenings.csv", params=site).text.removeprefix("\ufeff"))
        columns = ("site", "patient", "name", "started_on", "tier", "state", "action", "due_on", "outcome")
        held = {case: [row[name] or "" for name in columns] for case, row in self.cases.items() if row}
        assert held == {int(row["case"]): [row[name] for name in columns] for row in table}
        bundle = self.api.get("/exports/fhir.json", params=site).json()
        whole = {
            f"{e['resource']['resourceType']}/{e['resource']['id']}": e["resource"] for e in bundle.get("entry", [])
        }
        assert {url: self.resources.get(url) for url in whole} == whole
        assert all(url in whole or url.startswith("Patient") for url, resource in self.resources.items() if resource)
        return True


def test_a_late_reading_comes_after_the_cursor_and_nothing_else_does(clinic):
    old, other = clinic.screen("P1", left=2, captured_on="2020-01-01"), clinic.screen("P2")
    emr = Emr(clinic.admin, limit=1)
    assert emr.poll() == [("changed", old), ("changed", other)]
    clinic.admin.put(f"/cases/{old}/claim").raise_for_status()
    assert emr.poll() == []

    before = emr.query["cursor"]
    review(clinic.admin, old, left=3).raise_for_status()
    assert emr.poll() == Emr(clinic.admin, cursor=before).poll() == [("changed", old)]
    assert (emr.cases[old]["state"], emr.cases[old]["left_grade"]) == ("reviewed", 3)
    assert len(rows(clinic.backend, case_changes)) == 2


def test_it_tells_what_becomes_of_a_referral_and_of_its_patient(clinic):
    case, emr = clinic.screen("P1", left=2), Emr(clinic.admin)
    review(clinic.admin, case, left=2).raise_for_status()
    emr.poll()
    for method, path, said, column, value in (
        ("PATCH", "/referrals/1", "hospital", "hospital", "City Eye"),
        ("PATCH", "/referrals/1", "treatment", "treatment", "laser"),
        ("PUT", f"/cases/{case}/status", "status", "patient_status", "dead"),
    ):
        clinic.admin.request(method, path, json={said: value}).raise_for_status()
        assert emr.poll() == [("changed", case)] and emr.cases[case][column] == value


def test_it_tells_of_a_merge_its_undoing_and_an_erasure(clinic):
    first, second = clinic.screen("P1", left=2, name="Asha"), clinic.screen("P2", name="Asha")
    emr = Emr(clinic.admin)
    emr.poll()
    clinic.admin.patch(f"/episodes/{first}/patient", json={"patient": "P2"}).raise_for_status()
    assert ("merged", first) in emr.poll() and emr.agrees()
    assert emr.cases[first] is None
    assert [c.merged_into for c in rows(clinic.backend, case_changes) if c.kind == "merged"] == [second]

    clinic.admin.post("/corrections/1/undo").raise_for_status()
    assert emr.agrees() and emr.cases[first]["patient"] == "P1"

    for record in (1, 2):
        erase_patient(clinic.backend, record)
    assert emr.poll() == [("erased", first), ("erased", None), ("erased", second), ("erased", None)]
    assert emr.agrees() and "Asha" not in str([emr.cases, emr.resources])


def test_a_case_that_moves_to_another_site_leaves_that_sites_feed_and_says_no_more(clinic):
    case = clinic.screen("P1", left=2)
    north, south = (Emr(clinic.user(site.lower(), "coordinator", site)) for site in ("North", "South"))
    everywhere, chosen = Emr(clinic.admin), Emr(clinic.admin, site=clinic.site_id("North"))
    assert [emr.poll() for emr in (north, south, chosen)] == [[("changed", case)], [], [("changed", case)]]
    clinic.admin.patch(f"/batches/{clinic.camp().id}", json={"site": "South"}).raise_for_status()
    assert ("moved", case) in north.poll()
    assert all(emr.agrees() for emr in (north, south, everywhere, chosen))
    assert (north.cases[case], chosen.cases[case], south.cases[case]["site"]) == (None, None, "South")


@pytest.mark.parametrize("seed", [1, 2])
def test_whatever_is_done_the_emr_ends_with_what_the_exports_hold(clinic, seed):
    chance, api, emr = random.Random(seed), clinic.admin, Emr(clinic.admin, limit=3)

    def act(step):
        cases = rows(clinic.backend, episodes)
        case, patient = chance.choice(cases) if cases else None, f"P{chance.randrange(4)}"
        acts = [
            lambda: clinic.photograph(
                f"{step}.jpg", chance.randrange(5), patient=patient, eye=chance.choice(["left", "right"])
            ),
            lambda: review(api, case.id, left=chance.randrange(5)),
            lambda: api.patch(f"/episodes/{case.id}/patient", json={"patient": patient}),
            lambda: api.patch(f"/jobs/{chance.randint(1, 5)}", json={"patient": patient}),
            lambda: api.delete(f"/jobs/{chance.randint(1, 5)}/patient"),
            lambda: api.post(f"/corrections/{chance.randint(1, 4)}/undo"),
            lambda: api.patch(f"/referrals/{case.referral_id or 1}", json={"outcome": "declined"}),
            lambda: api.put(f"/cases/{case.id}/programme-id", json={"programme_id": f"94347659{step}"}),
            lambda: clinic.rules(recall_months=step + 1, programme_id_system=f"urn:oid:1.2.{step}"),
            lambda: api.patch("/sites/1", json={"identifier_system": f"urn:oid:1.3.{step}"}).raise_for_status(),
            lambda: case.patient_id and erase_patient(clinic.backend, case.patient_id),
        ]
        (acts[0] if len(cases) < 3 else chance.choice(acts))()

    for step in range(40):
        act(step)
        assert step % 2 or emr.agrees()


def test_a_change_that_commits_after_a_later_one_is_not_missed(clinic):
    if clinic.backend.database.is_sqlite:
        pytest.skip("SQLite has one writer")
    slow, quick = clinic.screen("P1"), clinic.screen("P2", site="South")
    emr = Emr(clinic.admin)
    emr.poll()
    with clinic.backend.database.write() as connection:
        connection.execute(update(episodes).where(episodes.c.id == slow).values(acuity_left=0.5))
        noted = connection.scalar(select(case_changes.c.id).order_by(case_changes.c.id.desc()))
        review(clinic.admin, quick, left=3).raise_for_status()
        assert emr.poll() == [("changed", quick)]
        assert rows(clinic.backend, case_changes)[-1].id > noted
    assert emr.poll() == [("changed", slow)]


def test_a_cursor_from_before_a_restore_is_refused(clinic, new_backend, admin_token, tmp_path):
    case, emr = clinic.screen("P1"), Emr(clinic.admin)
    emr.poll()
    assert clinic.admin.get("/exports/changes", params={"cursor": "7"}).status_code == 422
    back_up(clinic.backend, tmp_path / "backup")
    with new_backend() as restored:
        restore(restored, tmp_path / "backup")
        api = api_client(create_app(restored), admin_token)
        assert api.get("/exports/changes", params=emr.query).status_code == 409
        assert Emr(api).poll() == [("changed", case)]
