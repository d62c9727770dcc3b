import re
from datetime import timedelta

import pytest
from sqlalchemy import delete, exc, update

from retinaq.services.access.bootstrap import ensure_administrator, is_revoked
from retinaq.services.access.passwords import reset_password
from retinaq.shared.database.access import audit_log, credentials, sign_in_attempts, users
from retinaq.shared.database.columns import now
from tests.support.camps import api_client
from tests.support.clinics import PASSWORD
from tests.support.jobs import rows


def csrf_token(browser):
    return re.search(r'name="csrf-token" content="(.*?)"', browser.get("/sign-in").text)[1]


def sign_in(browser, username="asha", password=PASSWORD, to="/sign-in"):
    return browser.post(to, data={"username": username, "password": password, "csrf_token": csrf_token(browser)})


def signed_in(browser, **headers):
    return browser.get("/api/v1/me", headers=headers).status_code == 200


def change(backend, table, **values):
    with backend.database.write() as connection:
        connection.execute(update(table).values(values))


@pytest.fixture
def asha(clinic):
    return clinic.user("asha")


def test_the_first_administrator_is_made_once_and_can_sign_in(backend, client):
    with backend.database.write() as connection:
        password, again = ensure_administrator(connection, "token"), ensure_administrator(connection, "token")
    assert again is None
    assert sign_in(client, " Admin ", password).status_code == 303
    assert client.get("/api/v1/me").json["roles"] == ["clinician", "administrator"]


def test_no_password_or_token_is_stored(backend, asha):
    stored = repr([rows(backend, table) for table in (users, credentials, audit_log)])
    assert "$argon2id$" in stored
    assert PASSWORD not in stored
    assert asha.headers["Authorization"].split()[1] not in stored


@pytest.mark.portable
@pytest.mark.parametrize("username", ["asha", "nobody\0"])
def test_wrong_passwords_are_throttled_whether_or_not_the_user_exists(backend, client, asha, username):
    assert [sign_in(client, username, "wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    assert sign_in(client, username).status_code == 429
    change(backend, sign_in_attempts, at=now() - timedelta(minutes=16))
    assert sign_in(client).status_code == 303


def test_a_reset_password_lifts_the_throttle(backend, client, asha):
    for _ in range(5):
        sign_in(client, password="wrong")
    with backend.database.write() as connection:
        password = reset_password(connection, "Asha")
    assert sign_in(client, password=password).status_code == 303


@pytest.mark.parametrize("ended", [{"used_at": timedelta(minutes=31)}, {"expires_at": timedelta(seconds=1)}])
def test_sessions_expire(backend, client, asha, ended):
    sign_in(client)
    assert signed_in(client)
    change(backend, credentials, **{column: now() - ago for column, ago in ended.items()})
    assert not signed_in(client)


def test_polling_does_not_keep_a_session_alive(backend, client, asha):
    sign_in(client)
    earlier = now() - timedelta(minutes=20)
    change(backend, credentials, used_at=earlier)
    assert signed_in(client, **{"X-Background": "1"})
    assert rows(backend, credentials)[-1].used_at == earlier
    assert signed_in(client)
    assert rows(backend, credentials)[-1].used_at > earlier


def test_signing_out_ends_the_session_on_the_server(client, asha):
    sign_in(client)
    cookie = client.get_cookie("retinaq")
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    client.post("/sign-out", data={"csrf_token": csrf_token(client)})
    client.set_cookie("retinaq", cookie.value)
    assert not signed_in(client)


def test_a_session_changes_nothing_without_its_csrf_token(app, client, asha):
    assert client.post("/sign-in", data={"username": "asha", "password": PASSWORD}).status_code == 400
    sign_in(client)
    tokens = {"": 400, csrf_token(app.test_client()): 400, csrf_token(client): 201}
    for token, status in tokens.items():
        assert client.post("/api/v1/tokens", json={"label": "x"}, headers={"X-CSRFToken": token}).status_code == status


@pytest.mark.parametrize(
    ("target", "followed"), [("/cases/7", "/cases/7"), ("//elsewhere", "/"), ("/%5Celsewhere", "/")]
)
def test_signing_in_leads_only_to_our_own_pages(client, asha, target, followed):
    assert sign_in(client, to=f"/sign-in?next={target}").location == followed


def test_a_new_password_ends_other_sessions(client, asha):
    sign_in(client)
    assert asha.put("/me/password", json={"current": "wrong", "new": "another long one"}).status_code == 422
    assert "12 characters" in asha.put("/me/password", json={"current": PASSWORD, "new": "short"}).json()["message"]
    assert signed_in(client)
    assert asha.put("/me/password", json={"current": PASSWORD, "new": "another long one"}).status_code == 204
    assert not signed_in(client)
    assert sign_in(client, password="another long one").status_code == 303


def test_a_deactivated_user_is_shut_out_at_once(client, clinic, asha):
    sign_in(client)
    clinic.admin.patch(f"/users/{asha.get('/me').json()['id']}", json={"active": False}).raise_for_status()
    assert (signed_in(client), asha.get("/me").status_code, sign_in(client).status_code) == (False, 401, 403)


def test_the_first_administrator_cannot_be_locked_out(clinic):
    for refused in ({"active": False}, {"roles": ["clinician"]}):
        assert clinic.admin.patch("/users/1", json=refused).status_code == 409


def test_tokens_are_their_users_own_and_can_be_revoked(app, asha):
    assert asha.post("/tokens", json={"label": "x", "user_id": 1}).status_code == 403
    assert asha.delete("/tokens/1").status_code == 404
    issued = asha.post("/tokens", json={"label": "camp laptop"}).json()
    laptop = api_client(app, issued["token"])
    assert laptop.get("/me").json()["username"] == "asha"
    asha.delete(f"/tokens/{issued['id']}").raise_for_status()
    assert laptop.get("/me").status_code == 401


def test_a_restart_does_not_revive_a_revoked_admin_token(backend, clinic, admin_token):
    clinic.admin.delete("/tokens/1").raise_for_status()
    with backend.database.write() as connection:
        ensure_administrator(connection, admin_token)
        assert is_revoked(connection, admin_token)
    assert clinic.admin.get("/me").status_code == 401


def test_pages_carry_a_content_security_policy_and_are_not_cached(client):
    headers = client.get("/sign-in").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


@pytest.mark.portable
def test_the_audit_log_says_who_saw_and_changed_what_and_cannot_be_changed(backend, clinic, asha):
    case = clinic.screen("P-77", name="Meera Rao")
    version = asha.get(f"/cases/{case}").json()["version"]
    asha.get("/photographs/1/original")
    healthy = {"grade": 0, "dme": 0}
    asha.post(f"/cases/{case}/reviews", json={"left": healthy, "right": healthy, "version": version})
    asha.get(f"/cases/{case}/letter")
    asha.get("/worklist?search=Meera")

    log = clinic.admin.get("/audit", params={"user": "asha", "episode": case}).json()["items"]
    assert [entry["action"] for entry in log] == ["view-letter", "review", "view-photograph", "view-case"]
    assert not re.search("Meera|P-77", repr(rows(backend, audit_log)))
    for statement in (update(audit_log).values(user_id=1), delete(audit_log)):
        with pytest.raises(exc.IntegrityError, match="append-only"), backend.database.write() as connection:
            connection.execute(statement)
