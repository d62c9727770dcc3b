"""The real courier, with a real mail server and a real webhook. `OUTAGE_SECONDS=60` keeps them down for a minute."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.listeners import MailServer, Webhook
from tests.support.stack import RETINAQ, descendants, environment, is_alive, up, wait_for
from tests.support.uploads import answered, await_batch, open_batch, upload, varied_photographs

OUTAGE_SECONDS = float(os.environ.get("OUTAGE_SECONDS", 3))
COURIER = "messages.courier"


@contextmanager
def dispatcher(backend):
    """As a cluster runs it."""
    settings = {name: value for name, value in backend.settings.plain().items() if value}
    with subprocess.Popen([*RETINAQ, "dispatcher"], env=environment(**settings)) as process:
        try:
            yield process
        finally:
            process.terminate()


def seconds_until(condition):
    began = time.monotonic()
    wait_for(condition)
    return round(time.monotonic() - began, 1)


@pytest.mark.portable
def test_servers_that_were_down_through_a_restart_hear_of_an_urgent_case(clinic, backend, courier):
    with Webhook() as hook, MailServer() as mail:
        for listener in (hook, mail):
            courier.subscribe(listener.url, "case.urgent")
        with dispatcher(backend) as process:
            case = clinic.screen("P1", left=4)
            wait_for(lambda: all(delivery["attempts"] for delivery in courier.log()))
            time.sleep(OUTAGE_SECONDS)
            [first_courier] = descendants(process.pid, COURIER)
        wait_for(lambda: not is_alive(first_courier))
        assert [delivery["state"] for delivery in courier.log()] == ["waiting", "waiting"]
        tries = sum(delivery["attempts"] for delivery in courier.log())

        with dispatcher(backend):
            wait_for(lambda: sum(delivery["attempts"] for delivery in courier.log()) > tries)
            hook.start(), mail.start()
            print("seconds from their return:", seconds_until(lambda: hook.received and mail.received))
            second = clinic.screen("P2", left=0, right=4)
            print("seconds from a result:", seconds_until(lambda: len(hook.received) == len(mail.received) == 2))
    assert [event["data"]["case"] for event in hook.received] == [case, second]
    assert mail.subjects() == ["retinaq: 1 urgent case"] * 2
    assert f"/cases/{case}" in mail.received[0].get_content()


def test_up_starts_a_courier_when_needed_and_a_hung_destination_holds_up_nothing(tmp_path, hook, mail):
    hook.gate.clear()
    with up(tmp_path, workers=1) as stack:
        assert stack.processes(COURIER) == []
        for listener in (hook, mail):
            wanted = {"url": listener.url, "events": ["case.urgent", "batch.finished"]}
            answered(stack.client, "POST", "/subscriptions", json=wanted)
        batch, (first, *rest) = open_batch(stack.client), varied_photographs(3).items()
        described = json.dumps([{"file": first[0], "details": {"patient": "0", "sudden_loss": True}}])
        parts = [("descriptions", (None, described)), ("file", first)]
        answered(stack.client, "POST", f"/batches/{batch}/images", files=parts)
        wait_for(lambda: hook.requests)
        upload(stack.client, batch, dict(rest))
        assert await_batch(stack.client, batch)["counts"]["failed"] == 0
        wait_for(lambda: any("urgent case" in subject for subject in mail.subjects()))
        assert hook.received == []
        hook.gate.set()
        wait_for(lambda: {"case.urgent", "batch.finished"} <= set(hook.types()))
        [running] = stack.processes(COURIER)
        print("the courier's memory, in MB:", running.memory_full_info().uss >> 20)
    wait_for(lambda: not is_alive(running))
