"""Every route, with every role and with none. A new route fails here until it is given a line below."""

import hashlib
import re

import pytest
from sqlalchemy import update

from retinaq.shared.database.batches import batches
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.domain import Layer, Picture, mask_name
from tests.support.camps import photograph
from tests.support.clinics import eye, graded, pictures, review
from tests.support.jobs import add_row, finish_job

EVERYONE = {"uploader", "coordinator", "clinician", "administrator"}
STAFF = EVERYONE - {"uploader"}
PUBLIC = r"GET /(healthz|readyz|static/.*)|(GET|POST) /sign-in"
OWN_TOKEN = "GET /metrics"
PIECE = photograph("in one piece")
PIECE_SHA256 = hashlib.sha256(PIECE).hexdigest()

# The first pattern that matches a route, without its /api/v1, says who may call it.
ALLOWED = {
    r"\w+ /(users|audit)\b.*|(POST|PATCH) /(sites|programme).*|(PUT|PATCH|DELETE) /wordings/.*|PAGE /programme": {
        "administrator"
    },
    r"\w+ /(subscriptions|deliveries|messages|dicom-senders|hospital)\b.*": {"administrator"},
    r"POST /cameras/1/(merge|calibrations/1/.*)": {"administrator"},
    r"\w+ /exports.*|GET /staff-quality|PAGE /cameras/staff": {"coordinator", "administrator"},
    r"GET /cameras(/1|/1/dust.png)?": EVERYONE,
    r"\w+ /cameras.*": STAFF,
    r"\w+ /worklist/next|\w+ /cases/1/(claim|reviews|recommendation|recall)": {"clinician"},
    r"POST /referrals/1/close-escalation": {"clinician"},
    r"POST /proposals/1/verdict": {"clinician"},
    r"\w+ /proposals": STAFF,
    r"POST /sync/.*": EVERYONE,
    r"\w+ /cases/1/slip|GET /(wordings.*|sites|openapi.json)|\w+ /(me|tokens|account|sign-out)\b.*|PAGE /": EVERYONE,
    r"\w+ /(worklist|cases|photographs|calls|referrals|dashboard|programme)\b.*": STAFF,
    r"(PATCH|DELETE) /(jobs|episodes)/.*|POST /(patient-records|corrections)/.*": STAFF,
    r"PATCH /batches/1|POST /batches/1/withdrawal": STAFF,
    r"\w+ /(batches|jobs|plans|upload|live)\b.*": EVERYONE,
}


def routes(app, row_id=1):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<int:\w+>", str(row_id), rule.rule)
        path = re.sub(r"<any.*>", "original", path).replace("<language>", "en").replace("<sha256>", PIECE_SHA256)
        yield from ((method, re.sub("<.*?>", "ma", path)) for method in rule.methods - {"HEAD", "OPTIONS"})


def allowed_roles(method, path):
    route = f"{'PAGE' if method == 'GET' and not path.startswith('/api/') else method} {path.removeprefix('/api/v1')}"
    return next((roles for pattern, roles in ALLOWED.items() if re.fullmatch(pattern, route)), f"nobody listed {route}")


def guarded(app, **options):
    return [route for route in routes(app, **options) if not re.fullmatch(f"{PUBLIC}|{OWN_TOKEN}", " ".join(route))]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}])
def test_without_a_login_the_api_says_401_and_pages_ask_to_sign_in(app, client, headers):
    assert len(guarded(app)) > 60
    for method, path in guarded(app):
        answer = client.open(path, method=method, headers=headers)
        if path.startswith("/api/"):
            assert (answer.status_code, bool(answer.json["message"])) == (401, True), path
        else:
            assert (answer.status_code, answer.location[:8]) == (303, "/sign-in"), path
    assert client.get("/metrics", headers=headers).status_code == 401


@pytest.mark.parametrize("role", sorted(EVERYONE))
def test_each_role_reaches_its_own_routes_and_no_others(app, client, clinic, role):
    clinic.screen("P1", left=3)
    headers = {"Authorization": clinic.user("someone", role).headers["Authorization"]}
    for method, path in guarded(app):
        roles = allowed_roles(method, path)
        assert isinstance(roles, set), roles
        answer = client.open(path, method=method, headers=headers, json={}, buffered=True)
        assert answer.status_code not in (401, 500), (method, path)
        assert (answer.status_code != 403) == (role in roles), (method, path)


def test_a_view_that_names_no_permission_answers_nobody(app, client, admin_token):
    app.get("/api/v1/forgotten")(lambda: "secret")
    assert client.get("/api/v1/forgotten", headers={"Authorization": f"Bearer {admin_token}"}).status_code == 403


def valid_requests(clinic):
    """Makes a row 1 of every kind at one site. Gives what to send to each route that needs a body, by its route."""
    hidden = {"site": "Hidden Site", "name": "Hidden Name", "captured_on": "2020-01-01"}
    job = clinic.photograph("hidden-patient_left.jpg", None, patient="hidden-patient", eye="left", **hidden)
    finish_job(
        clinic.backend, job["id"], graded(3), pictures() | {mask_name(Layer.VESSELS): pictures()[Picture.OVERLAY]}
    )
    with clinic.backend.database.write() as connection:
        connection.execute(update(batches).values(keep_masks=True))
    review(clinic.admin, 1, left=3, right={"gradability": "ungradable"}).raise_for_status()
    clinic.admin.patch("/jobs/1", json={"eye": "left"}).raise_for_status()
    waiting = {"subject": "right", "value": "absent", "made_at": now(), "key": "k", "source": "s"}
    add_row(clinic.backend, proposals, episode_id=1, user_id=1, **waiting)
    eyes = {"left": eye(3), "right": {"gradability": "ungradable"}}
    return {
        "POST /cases/1/calls": {"json": {"note": "No answer"}},
        "POST /proposals/1/verdict": {"json": {"verdict": "decline"}},
        "POST /cases/1/consent": {"json": {"given": False}},
        "PUT /cases/1/programme-id": {"json": {"programme_id": "9434765919"}},
        "POST /cases/1/link": {"json": {"records": [1]}},
        "POST /cases/1/told": {"json": {"advice": "immediate"}},
        "DELETE /jobs/1/patient": {"params": {"preview": True}},
        "POST /cases/1/recommendation": {"json": eyes},
        "POST /cases/1/reviews": {"json": eyes | {"version": clinic.case(1)["version"]}},
        "PUT /cases/1/absent": {"json": {"left": False, "right": True}},
        "PATCH /referrals/1": {"json": {"outcome": "seen"}},
        "POST /referrals/1/close-escalation": {"json": {"note": "Three visits"}},
        "PUT /cases/1/status": {"json": {"status": "moved"}},
        "PUT /cases/1/recall": {"json": {"months": 6}},
        "PATCH /jobs/1": {"json": {"eye": "left"}},
        "PATCH /episodes/1/patient": {"json": {"patient": "hidden-patient"}},
        "POST /patient-records/1/decision": {"json": {"verdict": "same"}},
        f"PUT /batches/1/pieces/{PIECE_SHA256}": {"params": {"offset": 0}, "content": PIECE},
        f"POST /batches/1/pieces/{PIECE_SHA256}": {"json": {"file": "c.jpg"}},
        "POST /batches/1/files": {"json": {"files": [{"file": "a.jpg", "rejected": "it cannot be opened"}]}},
        "PATCH /batches/1": {"json": {"name": "renamed"}},
        "PATCH /cameras/1": {"json": {"name": "renamed"}},
        "PUT /jobs/1/eye": {"json": {"eye": "left"}},
        "POST /batches/1/rows": {"json": {"rows": [{"details": {"patient": "3"}}]}},
        "PUT /batches/1/warnings": {"json": {"items": []}},
        "POST /batches/1/images": {"files": {"file": ("b.jpg", photograph("b"))}},
        "POST /batches/1/manifest": {"files": {"manifest": ("m.csv", b"file,patient\nb.jpg,2\n")}},
    }


@pytest.mark.parametrize("role", ["clinician", "coordinator"])
def test_what_belongs_to_another_site_is_not_found_and_never_shown(app, clinic, role):
    """Each request is then sent by a user of that site, to show that nothing else was wrong with it."""
    bodies = valid_requests(clinic)
    outsider, insider = clinic.user("outsider", role, site="South"), clinic.user("insider", role, site="Hidden Site")

    def call(user, method, path):
        body = bodies.get(f"{method} {path.removeprefix('/api/v1')}", {})
        return user.request(method, f"http://localhost{path}", **{"params": {"show": "recall"}} | body)

    open_to_role = [route for route in guarded(app) if role in allowed_roles(*route) and "/tokens/" not in route[1]]
    of_one_row = [(method, path) for method, path in open_to_role if re.search(r"/1\b", path)]
    assert len(of_one_row) > 20
    for route in open_to_role:
        answer = call(outsider, *route)
        assert b"hidden-patient" not in answer.content and b"Hidden" not in answer.content, route
        assert answer.status_code == 404 or route not in of_one_row, route
    for route in sorted(of_one_row, key=lambda route: route[0] != "GET"):
        answer = call(insider, *route)
        assert answer.is_success or answer.status_code == 409, (route, answer.text)


def test_an_id_too_large_for_the_database_is_not_found(app, client, admin_token):
    for method, path in routes(app, row_id=2**63):
        if str(2**63) in path and method == "GET":
            assert client.get(path, headers={"Authorization": f"Bearer {admin_token}"}).status_code == 404
