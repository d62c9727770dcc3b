"""The separate commands of a cluster, against shared servers."""

import secrets
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from retinaq.services.stack.servers import LOOPBACK, free_port
from tests.support.dicom_peers import dcmtk
from tests.support.stack import RETINAQ, environment, retinaq
from tests.support.uploads import await_batch, despite_outages, open_batch, upload, varied_photographs


@pytest.mark.portable
def test_a_web_server_a_dispatcher_and_workers_of_chosen_stages_grade_a_batch(backend):
    token, port, dicom_port = secrets.token_hex(32), free_port(), free_port()
    settings = {name: value for name, value in backend.settings.plain().items() if value} | {"admin_token": token}
    assert retinaq("migrate", **settings).returncode == 0
    commands = [
        f"web --port {port}",
        "dispatcher",
        f"receiver --port {dicom_port}",
        "worker --workers 1 --stage enhancement --stage grading",
        "worker --workers 1 --stage segmentation --stage features",
    ]
    with ExitStack() as held:
        parts = [subprocess.Popen([*RETINAQ, *line.split()], env=environment(**settings)) for line in commands]
        for part in parts:
            held.enter_context(part)
        for part in parts:
            held.callback(part.terminate)
        address, headers = f"http://{LOOPBACK}:{port}", {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=address, headers=headers, trust_env=False) as client:
            despite_outages(lambda: client.get("/readyz").is_success)
            batch = open_batch(client)
            upload(client, batch, varied_photographs(4))
            counts = await_batch(client, batch)["counts"]
            client.post("/api/v1/dicom-senders", json={"ae_title": "ECHOSCU", "site": "Clinic"}).raise_for_status()
            subprocess.run([dcmtk("echoscu"), "-aec", "RETINAQ", LOOPBACK, str(dicom_port)], check=True)
    assert counts["graded"] + counts["ungradable"] == 4
    assert [part.returncode for part in parts] == [0] * 5


def test_what_is_not_set_is_named():
    assert "Set RETINAQ_DATABASE_URL, RETINAQ_REDIS_URL" in retinaq("worker").stderr
