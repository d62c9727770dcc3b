"""Every route, with every role and with none. A new route fails here until it is given a line below."""

import re

import pytest

EVERYONE = {"uploader", "coordinator", "clinician", "administrator"}
STAFF = EVERYONE - {"uploader"}
PUBLIC = r"GET /(healthz|readyz|static/.*)|(GET|POST) /sign-in"
OWN_TOKEN = "GET /metrics"

# The first pattern that matches a route, without its /api/v1, says who may call it.
ALLOWED = {
    r"\w+ /(users|audit)\b.*|POST /sites|PATCH /programme|(PUT|DELETE) /wordings/.*|PAGE /programme": {"administrator"},
    r"\w+ /exports.*": {"coordinator", "administrator"},
    r"\w+ /worklist/next|\w+ /cases/1/(claim|reviews|recommendation)": {"clinician"},
    r"\w+ /cases/1/slip|GET /(wordings.*|sites|openapi.json)|\w+ /(me|tokens|account|sign-out)\b.*|PAGE /": EVERYONE,
    r"\w+ /(worklist|cases|photographs|calls|referrals|dashboard|programme)\b.*": STAFF,
    r"PATCH /(jobs|episodes)/.*|POST /patient-records/.*": STAFF,
    r"\w+ /(batches|jobs|plans|upload|live)\b.*": EVERYONE,
}


def routes(app, row_id=1):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<int:\w+>", str(row_id), rule.rule)
        path = re.sub(r"<any.*>", "original", path).replace("<language>", "en")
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


@pytest.mark.parametrize("role", ["clinician", "coordinator"])
def test_nothing_of_another_site_is_shown(app, client, clinic, role):
    clinic.screen("hidden-patient", left=3, name="Hidden Name", site="Hidden Site", captured_on="2020-01-01")
    headers = {"Authorization": clinic.user("someone", role, site="South").headers["Authorization"]}
    for method, path in guarded(app):
        answer = client.open(path, method=method, headers=headers, json={}, query_string={"show": "recall"})
        assert b"hidden-patient" not in answer.data and b"Hidden" not in answer.data, path
        if re.search(r"/1\b", path) and method != "DELETE":
            assert answer.status_code >= 400, (method, path)


def test_an_id_too_large_for_the_database_is_not_found(app, client, admin_token):
    for method, path in routes(app, row_id=2**63):
        if str(2**63) in path and method == "GET":
            assert client.get(path, headers={"Authorization": f"Bearer {admin_token}"}).status_code == 404
