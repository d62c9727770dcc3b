import itertools
import subprocess
import time
from contextlib import closing

import openpyxl
import pytest
from rich.console import Console
from werkzeug import Response

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.client import pushing, server
from retinaq.services.client.screening import Order, Screening
from retinaq.services.client.server import Server
from retinaq.services.client.watching import ExportFolder
from retinaq.services.intake.schemas import NewBatch
from retinaq.services.intake.sources import Finder
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.store import ORIGINALS
from tests.support.camps import SEVERE, Camp, api_client, photograph, served, write_files
from tests.support.jobs import finish_job, rows
from tests.support.stack import RETINAQ, retinaq, wait_for


def send_folder(url, token, folder):
    order = Order([folder], NewBatch(name=folder.name), folder / "results.csv")
    with Finder() as finder, closing(Server(url, token)) as remote:
        sources = finder.find(order.paths)
        screening = Screening(remote, order, sources, Console(quiet=True))
        assert sum(screening.send(sources, order.matches([]), bulk=True, ask=screening.resumed)) == len(sources)
    return screening


def test_an_upload_that_is_killed_twice_sends_only_what_is_missing(app, backend, admin_token, tmp_path):
    write_files(tmp_path, {f"{n // 2}_{'LR'[n % 2]}.jpg": photograph(n) for n in range(100)})
    uploads, client = itertools.count(1), None

    def killing(environ, start_response):
        """Each client dies after the server has taken its second request, and before it hears so."""
        answer = app(environ, start_response)
        if client and environ["PATH_INFO"].endswith("/images") and next(uploads) % 2 == 0:
            client.kill()
            client.wait()
        return answer

    with served(killing) as url:
        for sent in (32, 64):
            client = subprocess.Popen([*RETINAQ, "screen", ".", "--server", url, "--token", admin_token], cwd=tmp_path)
            assert wait_for(client.poll) == -9
            assert len(rows(backend, jobs)) == sent
        client = None
        assert send_folder(url, admin_token, tmp_path).already_there == 64
    assert [len(rows(backend, table)) for table in (batches, jobs, patients, episodes)] == [1, 100, 50, 50]
    assert len(list(backend.store.list(ORIGINALS))) == 100


def test_reports_ahead_of_the_photographs_do_not_hide_an_earlier_upload(app, admin_token, tmp_path):
    write_files(tmp_path, {f"{n}.xml": b"<report/>" for n in range(20)} | {f"x/{n}_L": photograph(n) for n in (1, 2)})
    with served(app) as url:
        assert [send_folder(url, admin_token, tmp_path).already_there for _ in range(2)] == [0, 22]


def test_the_client_backs_off_and_repeats_nothing(app, backend, admin_token, tmp_path, monkeypatch):
    write_files(tmp_path, {"1_L.jpg": photograph(1), "1_R.jpg": photograph(2), "empty.jpg": b""})
    calls, pauses = itertools.count(1), []
    monkeypatch.setattr(server.time, "sleep", pauses.append)

    def losing_answers(environ, start_response):
        answer = Response.from_app(app, environ, buffered=True)
        return (answer if next(calls) % 3 == 0 else Response(status=502))(environ, start_response)

    with served(losing_answers) as url:
        send_folder(url, admin_token, tmp_path)
    assert pauses[1] > pauses[0]
    assert [len(rows(backend, table)) for table in (batches, jobs, patients)] == [1, 3, 1]


def test_a_wrong_token_or_address_is_said_at_once(app):
    with served(app) as url:
        for address, token, words in [(url, "wrong", "token"), (f"{url}/worklist", "wrong", "answers")]:
            with closing(Server(address, token)) as remote, pytest.raises(OperatorError, match=words):
                remote.progress(1)
    with closing(Server(url, "token", patience=0)) as remote, pytest.raises(OperatorError, match="does not answer"):
        remote.progress(1)
    with pytest.raises(OperatorError, match="https://"):
        Server("screening", "token")


def test_a_watched_file_is_taken_only_when_complete(tmp_path):
    folder, start, data = ExportFolder(tmp_path, Finder()), time.monotonic(), photograph(1)

    def taken(seconds):
        return [source.path for source in folder.complete_files(start + seconds)]

    write_files(tmp_path, {"1_L.jpg": data[:-100], "2_L.jpg.part": data, "broken.jpg": data[:-100]})
    assert taken(0) == taken(5) == []
    (tmp_path / "1_L.jpg").write_bytes(data)
    assert taken(6) == []
    assert taken(8) == ["1_L.jpg"]
    assert taken(9) == []
    assert taken(31) == ["broken.jpg"]


@pytest.fixture
def city(new_backend):
    """The programme's server: its backend, its API, and a client of it."""
    with new_backend() as backend:
        with backend.database.write() as connection:
            ensure_administrator(connection, token := "c" * 64)
        app = create_app(backend)
        with served(app) as url, closing(Server(url, token)) as remote:
            yield backend, api_client(app, token), remote


@pytest.mark.portable
def test_push_sends_urgent_patients_first_and_later_only_the_corrections(api, camp, backend, city):
    programme, programme_api, remote = city

    def push():
        steps = pushing.push(backend, remote, pushing.gather(backend, None, leave_out="Demo"))
        return sum(len(step.receipts) for step in steps if step.sent)

    healthy, nameless, _ = camp.send("1_L", "IMG_1", "1_R")
    camp.post([("file", ("9_L", b""))])
    camp.send("2_L", name="Asha", phone="98765", pregnant=True)
    finish_job(backend, Camp(api).send("3_L", "3_R")[1], SEVERE)
    Camp(api, site="Demo").send("4_L")
    assert push() == 6
    arrived = {job.path: job for job in rows(programme, jobs)}
    assert list(arrived)[:2] == ["3_L", "3_R"]
    assert (len(arrived), arrived["9_L"].reason) == (7, "the file is empty")
    assert programme.store.get(arrived["1_R"].original_key) == photograph("1_R")
    assert ("2", "Asha", "98765") in [(row.identifier, row.name, row.phone) for row in rows(programme, patients)]
    assert sum(row.pregnant for row in rows(programme, episodes)) == 1

    api.patch(f"/jobs/{nameless}", json={"patient": "2", "eye": "right"})
    api.patch(f"/jobs/{healthy}", json={"patient": "5"})
    programme_api.patch(f"/jobs/{arrived['1_L'].id}", json={"patient": "6"})
    assert push() == 0
    now = {path: programme_api.get(f"/jobs/{job.id}").json() for path, job in arrived.items()}
    assert (now["IMG_1"]["episode"], now["IMG_1"]["eye"]) == (now["2_L"]["episode"], "right")
    assert now["1_L"]["patient"] == "6"
    assert [len(rows(programme, table)) for table in (batches, jobs)] == [2, 7]


def test_push_does_not_merge_two_camps_patients_under_one_site(api, backend):
    Camp(api).send("001_L")
    Camp(api).send("001_R")
    with pytest.raises(OperatorError, match="001"):
        pushing.gather(backend, "Madurai", leave_out="Demo")


def test_push_takes_the_unphotographed_and_tells_silence_from_no(camp, backend, city):
    programme, programme_api, remote = city

    def push():
        list(pushing.push(backend, remote, pushing.gather(backend, None, leave_out="Demo")))
        return [(row.sudden_loss, row.pregnant, row.notes) for row in rows(programme, episodes)]

    camp.send("1_L")
    camp.apply("patient,sudden loss,village\n1,yes,Melur\n2,yes,")
    assert push() == [(True, False, {}), (True, False, {"village": "Melur"})]
    programme_api.post("/batches/1/manifest", files={"manifest": ("m.csv", "patient,pregnant\n1,yes")})
    camp.apply("patient,sudden loss\n1,no")
    assert push() == [(True, False, {}), (False, True, {"village": "Melur"})]


def test_push_leaves_out_what_is_withdrawn_at_either_end(api, backend, city):
    programme, programme_api, remote = city
    here, there, sound = (Camp(api, name=name) for name in ("here", "there", "sound"))
    here.send("1_L")
    there.send("2_L")
    api.post(f"/batches/{here.id}/withdrawal").raise_for_status()
    list(pushing.push(backend, remote, pushing.gather(backend, None, leave_out="Demo")))
    programme_api.post("/batches/1/withdrawal").raise_for_status()
    sound.send("3_L")
    with pytest.raises(OperatorError, match="but there, which the server has withdrawn"):
        list(pushing.push(backend, remote, pushing.gather(backend, None, leave_out="Demo")))
    assert [job.path for job in rows(programme, jobs)] == ["2_L", "3_L"]


def test_screen_uses_the_register_that_lies_in_the_folder(app, backend, admin_token, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Patient ID", "Sudden loss"], ["007", "yes"], ["008", "yes"]):
        book.active.append(row)
    book.save(write_files(tmp_path / "camp", {"007_L.jpg": b""}) / "list.xlsx")
    with served(app) as url:
        done = retinaq(
            "screen", tmp_path / "camp", "--out", tmp_path / "r.csv", "--server", url, "--token", admin_token
        )
    assert "The manifest is list.xlsx" in done.stdout
    assert "008 (urgent): sudden loss of vision" in done.stdout
    assert "Patient 008 is in the manifest, and is not photographed" in done.stdout
    assert ([row.tier for row in rows(backend, episodes)], len(rows(backend, jobs))) == (["urgent"] * 2, 1)
