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


def test_no_answer_page_or_log_shows_a_password_when_things_go_wrong(clinic, courier, hook, mail, caplog):
    hook.answer = lambda body: 401
    here = f"127.0.0.1:{hook.port}"
    failing = [f"{scheme}://user:hunter2@{here}/hunter2?key=hunter2" for scheme in ("http", "https", "json")]
    failing += [f"gotify://{here}/hunter2", mail.url.replace("//", "//user:hunter2@")]
    refused = ["http://user:hunter2@", "nothing://user:hunter2@127.0.0.1", f"http://user:hunter2@{here}/" + "x" * 2000]
    refused += [f"http://127.0.0.1:{hook.port}/hunter2@{here}", f"http://user:a@localhost#hunter2@{here}", "hunter2\0"]
    answers = [clinic.admin.post("/subscriptions", json={"url": url, "events": ["case.urgent"]}) for url in refused]
    answers.append(clinic.admin.post("/subscriptions", json={"url": failing[0]}))
    assert {answer.status_code for answer in answers} == {422}
    added = [courier.subscribe(url, "case.urgent") for url in failing]
    for destination in added:
        clinic.admin.post(f"/subscriptions/{destination['id']}/test").raise_for_status()
    courier.go()
    assert [(one["state"], bool(one["note"])) for one in courier.log()] == [("waiting", True)] * len(failing)
    paths = ("/subscriptions", "/deliveries", "/audit", "http://localhost/messages", "http://localhost/audit")
    answers += [clinic.admin.get(path).raise_for_status() for path in paths]
    assert "hunter2" not in "".join(answer.text for answer in answers) + str(added) + caplog.text
