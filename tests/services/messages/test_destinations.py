import pytest

from retinaq.shared.database.messages import subscriptions
from tests.support.jobs import rows


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"url": "nurse@example.org"}, "mailtos://"),
        ({"url": "nothing://127.0.0.1"}, "Apprise accepts"),
        ({"url": "http://"}, "not a web address"),
        ({"url": "http://127.0.0.1:99999/"}, "not a web address"),
        ({"events": []}, "at least one event"),
        ({"events": ["case.urgnet"]}, "case.urgent"),
        ({"events": ["patient.result"]}, "patient.result"),
        ({"site_id": 99}, "no such site"),
        ({"link": "javascript:go()"}, "link"),
    ],
)
def test_a_destination_that_cannot_work_is_refused_with_the_reason(api, hook, change, words):
    answer = api.post("/subscriptions", json={"url": hook.url, "events": ["case.urgent"]} | change)
    assert answer.status_code == 422 and words in answer.json()["message"]
    assert api.get("/subscriptions").json()["items"] == []


def test_secrets_are_shown_only_on_adding_and_a_second_click_adds_nothing(clinic, courier, hook, mail):
    added = courier.subscribe(hook.url, "case.urgent")
    assert courier.subscribe(hook.url, "case.urgent") == added
    courier.subscribe(mail.url.replace("//", "//user:mail-password@"), "case.urgent")
    assert len(clinic.admin.get("/subscriptions").json()["items"]) == 2
    shown = "".join(clinic.admin.get(path).text for path in ("/subscriptions", "/audit", "http://localhost/messages"))
    assert f"127.0.0.1:{hook.port}" in shown
    assert not [secret for secret in (added["secret"], "path-secret", "mail-password") if secret in shown]
    assert hook.requests == mail.received == []


def test_a_paused_destination_keeps_its_messages_and_a_removed_one_drops_them(clinic, backend, courier, hook):
    path = f"/subscriptions/{courier.subscribe(hook.url, 'case.urgent')['id']}"
    clinic.admin.patch(path, json={"paused": True}).raise_for_status()
    clinic.admin.post(f"{path}/test").raise_for_status()
    clinic.screen("P1", left=4)
    courier.go()
    assert hook.received == []
    clinic.admin.patch(path, json={"paused": False}).raise_for_status()
    courier.go()
    assert hook.types() == ["case.urgent", "test"]

    clinic.screen("P2", left=4)
    clinic.admin.delete(path).raise_for_status()
    clinic.screen("P3", left=4)
    courier.go()
    assert [delivery["state"] for delivery in courier.log()] == ["sent", "sent", "dropped"]
    assert [(row.url, row.secret) for row in rows(backend, subscriptions)] == [(None, None)]
    assert clinic.admin.delete(path).status_code == 404
