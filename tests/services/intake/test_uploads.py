import hashlib
import json

import pytest

from retinaq.services.intake.results_csv import COLUMNS
from retinaq.services.web.app import create_app
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Laterality
from retinaq.shared.jobs.backlog import EXPRESS_LANE
from retinaq.shared.photographs import limits
from retinaq.shared.runtime.store import ORIGINALS
from tests.support.camps import BLURRED, SEVERE, Camp, api_client, photograph, read_csv, zipped
from tests.support.clinics import Clinic
from tests.support.jobs import HEALTHY, finish_job, job, rows
from tests.support.photograph_files import dicom, retina


def originals(backend):
    return [stored.key for stored in backend.store.list(ORIGINALS)]


@pytest.mark.portable
def test_every_part_gets_one_job_and_a_bad_one_spoils_nothing(camp, backend, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    files = {"Rao/1_left.jpg": photograph(1), "empty.jpg": b"", "notes.jpg": b"words", "big.jpg": bytes(2**20 + 1)}
    parts = [("file", item) for item in files.items()]
    answer = camp.post(parts)
    assert answer.status_code == 202
    assert [(job["file"], job["status"]) for job in answer.json()["jobs"]] == [
        ("Rao/1_left.jpg", "queued"),
        *((name, "rejected") for name in list(files)[1:]),
    ]
    reasons = [job["reason"] for job in camp.jobs().values()]
    assert all(
        words in reason for words, reason in zip(["", "empty", "not a photograph", "limit"], reasons, strict=True)
    )
    assert camp.post(parts).json() == answer.json()
    [key] = originals(backend)
    assert backend.store.get(key) == photograph(1)
    assert "Rao" not in key
    status = camp.get()
    assert (status["total"], status["finished"], status["counts"]["rejected"]) == (4, 3, 3)
    assert len(rows(backend, episodes)) == 1


def test_a_job_is_one_name_with_one_content(camp):
    parts = [("a.jpg", photograph(1)), ("a.jpg", photograph(2)), ("b.jpg", photograph(1)), ("a.jpg", photograph(1))]
    ids = [job["id"] for job in camp.post([("file", part) for part in parts]).json()["jobs"]]
    assert len(set(ids)) == 3
    assert ids[0] == ids[3]


@pytest.mark.parametrize("manifest_first", [True, False])
def test_an_archive_and_its_manifest_in_one_call(camp, manifest_first):
    files = {f"day/{n}.jpg": photograph(n) for n in range(40)} | {"../../up.jpg": photograph("up"), "Thumbs.db": b"-"}
    manifest = "file;patient\n" + "".join(f"{n}.JPG;{n // 2:03}\n" for n in range(40))
    parts = [("manifest", ("m.csv", manifest)), ("file", ("export.zip", zipped(files)))]
    answer = camp.post(parts if manifest_first else parts[::-1]).json()
    assert (len(answer["jobs"]), answer["skipped"]) == (41, 1)
    assert [problem["kind"] for problem in answer["problems"]] == ["file_without_row"]
    assert camp.who() == {f"day/{n}.jpg": (f"{n // 2:03}", None) for n in range(40)} | {"up.jpg": (None, None)}
    assert len(camp.get("/patients")["items"]) == 21


def test_the_manifest_outranks_dicom_which_outranks_the_name(camp):
    def header(patient):
        return dicom(retina(32, 32), PatientID=patient, PatientName="Rao^Asha", ImageLaterality="R")

    files = {"1_left": header("D1"), "2_left": header("D2"), "3_left": header("ANONYMOUS"), "4_left.jpg": photograph(4)}
    camp.post([("manifest", ("m.csv", "file,patient\n1_left,M1")), *(("file", item) for item in files.items())])
    assert list(camp.who().values()) == [("M1", "right"), ("D2", "right"), ("3", "right"), ("4", "left")]
    assert {patient: visit["name"] for patient, visit in camp.visits().items() if visit["name"]} == {"D2": "Asha Rao"}


def test_a_bad_request_says_why_and_leaves_nothing(camp, backend):
    file = ("file", ("a.jpg", photograph(1)))
    for parts, words in [
        ([("image", ("a.jpg", photograph(1)))], "named `file`"),
        ([file, ("manifest", ("m.csv", "file,patient,dob\na.jpg,1,01/02/1960"))], "ambiguous"),
        ([("descriptions", (None, '[{"file": "a", "details": {"eye": "third"}}]')), file], "details.eye"),
    ]:
        answer = camp.post(parts)
        assert answer.status_code == 422
        assert words in answer.json()["message"]
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n' + photograph(1)
    cut = camp.api.post(
        f"/batches/{camp.id}/images", content=body, headers={"Content-Type": "multipart/form-data; boundary=b"}
    )
    assert "cut short" in cut.json()["message"]
    assert (camp.get()["total"], originals(backend)) == (0, [])


def test_only_the_whole_requests_size_gives_413(backend, admin_token):
    app = create_app(backend)
    app.config["MAX_CONTENT_LENGTH"] = 4096
    answer = Camp(api_client(app, admin_token)).post([("file", ("a.jpg", bytes(5000)))])
    assert answer.status_code == 413
    assert answer.json()["message"]


def test_a_single_photograph_goes_ahead_unless_it_says_it_is_bulk(camp, backend):
    camp.send("a.jpg", "b.jpg")
    camp.post([("bulk", (None, "true")), ("file", ("c.jpg", photograph("c")))])
    camp.send("retake.jpg")
    assert [row.path for row in rows(backend, jobs) if row.lane == EXPRESS_LANE] == ["retake.jpg"]


@pytest.mark.portable
def test_results_come_most_urgent_first_and_run_no_formula(camp, backend):
    def moderate(dme, severity):
        return Assessment(status="graded", grade=2, dme=dme, severity=severity, referable=True, eye="right")

    outcomes = {"=healthy.jpg": HEALTHY, "blurred.jpg": BLURRED, "worse.jpg": moderate(0, 2.4)}
    outcomes |= {"oedema.jpg": moderate(2, 2.0), "moderate.jpg": moderate(1, 2.1), "007_left.jpg": SEVERE}
    ids = camp.send(*outcomes, "waiting.jpg")
    for job_id, outcome in zip(ids, outcomes.values(), strict=False):
        finish_job(backend, job_id, outcome)
    table = read_csv(camp.api.get(f"/batches/{camp.id}/results.csv").text)
    assert [row["file"].removesuffix(".jpg") for row in table] == [
        "007_left", "oedema", "worse", "moderate", "blurred", "waiting", "'=healthy",
    ]  # fmt: skip
    severe, oedema, _, _, blurred, waiting, _ = table
    assert [severe[name] for name in ("patient", "eye", "grade", "flagged", "reason")] == [
        "007",
        "left",
        "3",
        "true",
        "",
    ]
    assert (oedema["eye"], oedema["dme"], oedema["method"]) == ("right", "2", "default")
    assert (blurred["status"], blurred["grade"], blurred["reason"]) == ("ungradable", "", "out of focus")
    assert (waiting["status"], waiting["referable"]) == ("queued", "")
    assert set(COLUMNS) <= set(camp.api.get(f"/jobs/{ids[0]}").json()["result"])
    assert camp.api.get(f"/jobs/{ids[-1]}").json()["result"] is None


def test_jobs_are_paged_filtered_cancelled_and_retried(camp, backend):
    ids = camp.send(*(f"{n}.jpg" for n in range(5)))
    assert camp.get()["seconds_left"] is None
    for job_id in ids[:2]:
        with backend.database.write() as connection:
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(stage="grading"))
        finish_job(backend, job_id)
    assert camp.get()["seconds_left"] is not None
    assert camp.post(None, "cancel").json() == {"jobs": 3}
    first = camp.get("/jobs?status=failed&limit=2")
    second = camp.get(f"/jobs?status=failed&limit=2&cursor={first['next']}")
    assert [item["id"] for item in first["items"] + second["items"]] == ids[2:]
    assert second["next"] is None
    assert camp.post(None, "retry").json() == {"jobs": 3}
    assert camp.get()["counts"]["queued"] == 3


@pytest.mark.portable
def test_the_live_list_says_what_to_do_next(camp, backend):
    eyes = {"1_L": HEALTHY, "1_R": HEALTHY, "2_L": BLURRED, "2_R": HEALTHY, "3_L": HEALTHY, "4_L": SEVERE}
    eyes |= {"5_L": HEALTHY.model_copy(update={"eye": Laterality.RIGHT, "eye_confident": True}), "5_R": HEALTHY}
    for job_id, outcome in zip(camp.send(*eyes, "6_L"), eyes.values(), strict=False):
        finish_job(backend, job_id, outcome)
    advice = [visit["advice"] for visit in camp.visits().values()]
    assert advice == ["wait", "check side", "refer", "eye missing", "retake", "done"]
    assert camp.visits()["2"]["reason"] == "left eye: poor photograph (out of focus)"
    assert [problem["kind"] for problem in camp.problems()] == ["side_conflict"]
    finish_job(backend, *camp.send("2_L_2"))
    assert next(iter(camp.visits().items()))[1]["advice"] == "done"


def fingerprints(contents):
    return [{"file": name, "sha256": hashlib.sha256(photograph(seed)).hexdigest()} for name, seed in contents.items()]


@pytest.mark.portable
def test_a_batch_is_resumed_for_the_same_photographs_and_no_others(api, backend):
    first = Camp(api)
    [job_id, *_] = first.send("1_L", "1_R", "sample")
    same = fingerprints({"1_L": "1_L", "1_R": "1_R", "2_L": "2_L"})
    assert Camp(api, resume=same).id == first.id
    for other in (
        {"resume": fingerprints({"1_L": "new", "1_R": "newer", "sample": "sample"})},
        {"resume": fingerprints({"9_L": "9_L", "sample": "sample"})},
        {"resume": same, "site": "Madurai"},
        {"resume": same, "method": "dfir"},
        {},
    ):
        assert Camp(api, **other).id != first.id
    finish_job(backend, job_id)
    assert Camp(api, resume=same, masks=True).get()["masks"]
    assert job(backend, job_id).status == "queued"
    assert Camp(api, key="k" * 16).id == Camp(api, key="k" * 16).id


def test_a_plan_shows_the_matches_and_stores_nothing(api, backend):
    files = json.dumps(["a.jpg", "7/OD.jpg", "Thumbs.db"])
    parts = {"files": (None, files), "pattern": (None, "{patient}/{eye}"), "manifest": ("m.csv", "file,patient\na,1")}
    planned = api.post("/plans", files=parts).json()["files"]
    assert [file and (file["patient"], file["eye"]) for file in planned] == [("1", None), ("7", "right"), None]
    assert rows(backend, jobs) == []


def test_a_user_of_one_site_reaches_no_other(app, backend, admin_token):
    clinic = Clinic(app, backend, admin_token)
    south = clinic.camp("South")
    [job_id] = south.send("1_L")
    api = clinic.user("north", "coordinator", site="North")
    for options in ({}, {"site": "South"}, {"site": "New"}, {"site": "North", "method": "dfir"}):
        assert api.post("/batches", json={"name": "camp", **options}).status_code == 403
    assert {batch["site"] for batch in api.get("/batches").json()["items"]} == {"North"}
    answers = [
        api.get(f"/batches/{south.id}/results.csv"),
        api.get(f"/jobs/{job_id}"),
        api.post(f"/batches/{south.id}/images", files={"file": ("a", photograph(1))}),
        api.patch(f"/jobs/{job_id}", json={"eye": "right"}),
        api.patch(f"/episodes/{south.jobs()['1_L']['episode']}/patient", json={"patient": "2"}),
    ]
    assert {answer.status_code for answer in answers} == {404}


def test_the_openapi_document_describes_the_upload(api):
    body = api.get("/openapi.json").json()["paths"]["/api/v1/batches/{batch_id}/images"]["post"]["requestBody"]
    assert "file" in body["content"]["multipart/form-data"]["schema"]["properties"]
