from dataclasses import replace

import pytest

from retinaq.services.operations.erasure import erase_patient
from retinaq.services.stack.threshold_watch import ThresholdWatch
from retinaq.services.web.app import create_app
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.calibrations import calibrations
from retinaq.shared.database.register import episodes
from retinaq.shared.thresholds import lowering
from retinaq.shared.thresholds.records import load_records
from tests.support.camps import api_client
from tests.support.clinics import pictures, review, ungradable
from tests.support.jobs import finish_job, rows
from tests.support.scored_cameras import ScoredCamera, scored


@pytest.fixture
def camera(clinic):
    return ScoredCamera(clinic)


def test_a_raise_takes_an_administrators_click_clears_nobody_who_waits_and_can_be_undone(clinic, camera):
    waiting = camera.run_high().screen(0.14)
    check = camera.check()
    assert check["verdict"] == "better"
    assert check["after"]["per_hundred"]["needlessly_referred"] < check["before"]["per_hundred"]["needlessly_referred"]
    ThresholdWatch(clinic.backend.database).look()
    assert camera.press("activate", check, camera.reader).status_code == 403
    assert camera.tier(camera.screen(0.14)) == "refer"

    assert camera.press("activate", check).json() == camera.press("activate", check).json()
    later = camera.screen(0.14)
    camera.regrade(waiting, 0.14)
    assert (camera.tier(waiting), camera.tier(later)) == ("refer", "clear")
    result = clinic.case(later)["photographs"][1]["assessment"]
    assert (result["camera_thresholds"], result["camera_profile"]) == (check["after"]["thresholds"], "camera 1 v1")
    assert camera.tier(camera.screen(0.14, dme=1)) == "refer"
    assert camera.tier(ScoredCamera(clinic, "South").screen(0.14)) == "refer"

    assert camera.press("undo", check).json()["raised_patients"] == 1
    assert (camera.tier(later), camera.tier(camera.screen(0.14))) == ("refer", "refer")
    assert (camera.press("undo", check).status_code, camera.press("activate", check).status_code) == (200, 409)
    acts = [row.action for row in rows(clinic.backend, audit_log) if "thresholds" in row.action]
    assert acts == ["activate-thresholds", "undo-thresholds"]


def test_a_raise_is_refused_once_its_grounds_have_changed(clinic, camera):
    check = camera.run_high().check()
    missed = camera.screen(0.14, read_as=2)
    assert "another patient whom it would miss" in camera.press("activate", check).json()["message"]
    review(camera.reader, missed).raise_for_status()
    camera.screen(0.14, model="second")
    assert "Another model" in camera.press("activate", check).json()["message"]
    assert camera.check()["verdict"] == "too few"
    camera.screen(0.14)
    assert camera.press("activate", check).status_code == 200

    assert camera.tier(camera.screen(0.14)) == "clear"
    assert camera.tier(camera.screen(0.14, model="second")) == "refer"
    assert camera.get("figures")["fitted_for_another_model"]


@pytest.mark.portable
def test_misses_lower_the_threshold_by_itself_and_bring_back_the_unread(clinic, camera):
    sick = camera.screen(0.08, pictures=pictures())
    well, read = camera.screen(0.0001), camera.screen(0.08, read_as=0)
    clinic.app.test_client().get(f"/cases/{sick}/slip", headers=dict(clinic.admin.headers))
    check, watch = camera.run_low().check(), ThresholdWatch(clinic.backend.database)
    watch.look()
    watch.look()

    assert [camera.tier(case) for case in (sick, well, read)] == ["refer", "clear", "clear"]
    change, _ = camera.get("calibrations")["items"]
    assert (change["cause"], change["raised_patients"]) == ("misses", 1)
    assert camera.tier(camera.screen(0.08)) == "refer"
    assert clinic.listed("/calls", show="changed") == [clinic.case(sick)["patient"]]
    assert clinic.admin.get(clinic.case(sick)["photographs"][1]["preview"].removeprefix("/api/v1")).status_code == 200
    assert "lower-thresholds" in [row.action for row in rows(clinic.backend, audit_log)]
    assert "miss too many" in camera.press("undo", change).json()["message"]

    camera.give(1e-4)
    assert camera.press("activate", check).status_code == 200
    assert camera.get("figures")["camera_thresholds"]["referable"] == 1e-4

    erase_patient(clinic.backend, rows(clinic.backend, episodes, episodes.c.id == sick)[0].patient_id)
    assert not list(clinic.backend.store.list("pictures/"))


def test_a_triage_that_was_cut_short_is_finished(clinic, camera, monkeypatch):
    sick = camera.screen(0.08)
    camera.run_low()
    monkeypatch.setattr(lowering, "triage_again", lambda *_: None)
    lowering.lower_if_missing(clinic.backend.database, camera.id)
    assert camera.tier(sick) == "clear"
    ThresholdWatch(clinic.backend.database).look()
    assert camera.tier(sick) == "refer"
    assert not rows(clinic.backend, calibrations, calibrations.c.owes_triage)


@pytest.mark.portable
def test_merged_cameras_take_the_lower_thresholds(clinic, camera):
    other = ScoredCamera(clinic, width=640)
    cleared = camera.screen(0.08)
    other.screen(0.9)
    camera.give(0.3)
    other.give(0.05)
    clinic.admin.post(f"/cameras/{other.id}/merge", json={"into": camera.id}).raise_for_status()
    ThresholdWatch(clinic.backend.database).look()
    assert [camera.tier(case) for case in (cleared, camera.screen(0.08), other.screen(0.08))] == ["refer"] * 3
    assert camera.get("calibrations")["items"][0]["cause"] == "merge"


def test_with_learning_off_the_model_decides_alone(clinic, camera, admin_token):
    camera.screen(0.9)
    check = camera.check()
    settings = clinic.backend.settings.replace(learn_cameras=False)
    alone = api_client(create_app(replace(clinic.backend, settings=settings)), admin_token)
    assert "RETINAQ_LEARN_CAMERAS" in camera.press("activate", check, alone).json()["message"]
    camera.give(0.3)
    [job] = clinic.camp().send("alone_left.jpg")
    finish_job(clinic.backend, job, scored(0.14), learning=False)
    assert clinic.admin.get(f"/jobs/{job}").json()["result"]["referable"]


def test_too_few_readings_activate_nothing_and_other_sites_see_nothing(clinic, camera):
    camera.screen(0.9, read_as=2)
    check = clinic.admin.post(f"/cameras/{camera.id}/calibrations", json={}).json()
    assert (check["verdict"], check["before"]) == ("too few", check["after"])
    assert [camera.press(button, check).status_code for button in ("activate", "undo")] == [409, 409]
    elsewhere = ScoredCamera(clinic, "South")
    elsewhere.screen(0.9)
    assert elsewhere.press("activate", check).status_code == 404
    outsider = clinic.user("outsider", site="South")
    assert outsider.post(f"/cameras/{camera.id}/calibrations").status_code == 404
    assert outsider.get(f"/cameras/{camera.id}/figures").status_code == 404


@pytest.mark.portable
def test_a_fit_knows_why_each_patient_was_read_and_which_eye(clinic, camera):
    clinic.rules(audit_percent=100)
    camera.screen(0.01, read_as=2)
    camera.screen(0.02, read_as=0, other_disease="suspected glaucoma")
    camera.screen(0.03)
    camera.screen(0.04, read_as=3, model="earlier")
    half_seen = clinic.screen("half", left=ungradable(), right=scored(0.05))
    review(camera.reader, half_seen, left=3, right=0).raise_for_status()
    with clinic.backend.database.read() as connection:
        people = load_records(connection, camera.id).people
    assert sorted((each.p_referable, each.referable, each.needed_reader) for each in people) == [
        (0.01, True, False),
        (0.02, False, True),
        (0.03, None, False),
        (0.05, False, True),
    ]
