"""`retinaq up`, and the commands that find or start a stack."""

import json
import os
import signal
import socket
import ssl
import stat

import httpx
import psutil
import pytest
from typer.testing import CliRunner

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.cli.main import app
from retinaq.services.stack.attach import running_stack
from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.servers import LOOPBACK, free_port
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.errors import OperatorError
from tests.support.jobs import rows, write
from tests.support.stack import descendants, is_alive, retinaq, up, wait_for
from tests.support.uploads import answered, await_batch, open_batch, upload, varied_photographs


def review_first_case(client):
    case = answered(client, "GET", "/worklist")["items"][0]["id"]
    eye, version = {"grade": 4, "dme": 0}, answered(client, "GET", f"/cases/{case}")["version"]
    answered(client, "POST", f"/cases/{case}/reviews", json={"left": eye, "right": eye, "version": version})
    return case


def test_it_is_private_and_shows_no_secret(stack):
    folder = DataDir(stack.data_dir)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder.root, folder.admin_token)] == [0o700, 0o600]
    family = [psutil.Process(stack.process.pid), *stack.processes()]
    shown = folder.log.read_text() + " ".join(word for process in family for word in process.cmdline())
    secrets = [path.read_text() for path in (*folder.secrets.iterdir(), folder.admin_token, folder.admin_password)]
    assert not [secret for secret in secrets if secret in shown]
    sockets = [connection for process in family for connection in process.net_connections()]
    ends = {end.ip for connection in sockets for end in (connection.laddr, connection.raddr) if end}
    assert {LOOPBACK} <= ends <= {LOOPBACK, "::1"}


def test_the_log_names_jobs_and_no_file(stack):
    (data,) = varied_photographs(1).values()
    batch = open_batch(stack.client)
    (job_id,) = upload(stack.client, batch, {"Asha Rao.jpg": data}).values()
    log = DataDir(stack.data_dir).log
    wait_for(lambda: f'"job_id": {job_id},' in log.read_text())
    assert "Asha" not in log.read_text()


def test_a_second_start_and_a_taken_port_are_refused_in_plain_words(stack, tmp_path):
    second = retinaq("up", "--data-dir", stack.data_dir, "--port", 0)
    assert (second.returncode, f"already running on {stack.data_dir}, at {stack.url}" in second.stderr) == (1, True)
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use" in retinaq("up", "--data-dir", tmp_path, "--port", port).stderr


def test_commands_use_the_running_stack_and_leave_it_running(stack, tmp_path):
    with running_stack(stack.data_dir) as endpoint:
        assert (endpoint.url, endpoint.token) == (stack.url, stack.token)
    with pytest.raises(OperatorError, match="another model"), running_stack(stack.data_dir, tmp_path):
        pass
    status = retinaq("status", "--json", "--data-dir", stack.data_dir)
    assert status.returncode == 0
    assert all(json.loads(status.stdout)["parts"].values())


def test_a_stack_started_for_commands_stops_with_the_last_of_them(tmp_path):
    first = running_stack(tmp_path)
    endpoint = first.__enter__()
    family = [process for parent in descendants(os.getpid(), "--transient") for process in (parent, *parent.children())]
    with running_stack(tmp_path):
        first.__exit__(None, None, None)
        assert httpx.get(f"{endpoint.url}/readyz", trust_env=False).is_success
    assert len(family) > 5
    assert not any(map(is_alive, family))


def test_a_folder_that_holds_no_model_is_named(tmp_path):
    refused = retinaq("up", "--data-dir", tmp_path / "data", "--port", 0, "--workers", 1, "--model-dir", tmp_path)
    assert refused.returncode == 1
    assert f"{tmp_path} is not a model folder" in refused.stderr


def test_a_camp_laptop_serves_tls_is_backed_up_at_work_and_comes_back_from_the_backup(tmp_path):
    """One story, since each start of a stack takes seconds."""
    laptop, backup, spare, port = tmp_path / "laptop", tmp_path / "backup", tmp_path / "spare", free_port()
    files = varied_photographs(6)
    with up(laptop, "--tls-port", port, "--tls-host", LOOPBACK, "--workers", 1) as stack:
        trust = ssl.create_default_context(cafile=laptop / "certificate.pem")
        with httpx.Client(base_url=f"https://{LOOPBACK}:{port}", verify=trust, trust_env=False, timeout=60) as tablet:
            assert "Secure" in tablet.get("/", follow_redirects=True).headers["Set-Cookie"]
        batch = open_batch(stack.client)
        upload(stack.client, batch, dict(list(files.items())[:2]))
        await_batch(stack.client, batch)
        review = review_first_case(stack.client)
        stack.processes("tasks.worker")[0].suspend()  # so that the backup surely finds the batch under way
        upload(stack.client, batch, files)
        assert retinaq("backup", backup, "--data-dir", laptop).returncode == 0
        family = stack.processes()
        stack.process.send_signal(signal.SIGINT)
        assert stack.process.wait() == 0
        wait_for(lambda: not any(map(is_alive, family)), 5)

    assert retinaq("restore", backup, "--data-dir", spare).returncode == 0
    with up(spare, split_stages=True) as stack:
        assert len(stack.processes("tasks.worker")) == 4
        assert await_batch(stack.client, batch)["total"] == 6
        assert "Queued 6" in retinaq("regrade", batch, "--data-dir", spare).stdout
        await_batch(stack.client, batch)
        assert {job.path: stack.backend.store.get(job.original_key) for job in rows(stack.backend, jobs)} == files
        assert len(rows(stack.backend, results)) == 12
        (kept,) = rows(stack.backend, reviews)
        assert (kept.episode_id, rows(stack.backend, episodes)[0].state) == (review, "reviewed")
    assert "Found 18 objects" in retinaq("check", "--deep", "--data-dir", spare).stdout


def test_a_full_disk_refuses_uploads_in_plain_words_and_keeps_nothing_of_them(new_backend):
    with new_backend(min_free_mb=1 << 40) as backend:
        if not backend.settings.s3_local_dir:
            pytest.skip("the store is not the local MinIO")
        write(backend, ensure_administrator, "token")
        transport, headers = httpx.WSGITransport(create_app(backend)), {"Authorization": "Bearer token"}
        client = httpx.Client(transport=transport, base_url="http://localhost", headers=headers)
        parts = [("file", file) for file in varied_photographs(1).items()]
        refused = client.post(f"/api/v1/batches/{open_batch(client)}/images", files=parts)
        assert (refused.status_code, "disk is full" in refused.json()["message"]) == (507, True)
        assert rows(backend, jobs) == list(backend.store.list("")) == []


@pytest.mark.parametrize(("kernel", "told"), [("6.6.87.2-microsoft-standard-WSL2", True), ("6.1.0-40-amd64", False)])
def test_under_wsl_it_says_what_tablets_need(tmp_path, monkeypatch, kernel, told):
    DataDir(tmp_path).create()
    monkeypatch.setattr("platform.release", lambda: kernel)
    monkeypatch.setattr("retinaq.services.stack.local.run_stack", lambda settings, port, greet, **_: greet("here"))
    said = CliRunner().invoke(app, ["up", "--data-dir", str(tmp_path), "--tls-port", "8443"], catch_exceptions=False)
    assert ("networkingMode=mirrored" in said.output) == told
