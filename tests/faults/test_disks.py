"""A real stack on a disk that fills up, and on one that loses its power."""

import signal
import subprocess
import threading
from contextlib import suppress

import httpx
import psutil

from retinaq.services.operations.consistency import check
from retinaq.services.stack.data_dir import DataDir
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.results import results
from tests.support.camps import write_files
from tests.support.disks import fill, image_disk, new_image, small_disk
from tests.support.jobs import rows
from tests.support.stack import RETINAQ, retinaq, up, wait_for
from tests.support.uploads import answered, await_batch, open_batch, upload, varied_photographs


def read_case(client, case, note="seen"):
    eye, version = {"grade": 4, "dme": 0}, answered(client, "GET", f"/cases/{case}")["version"]
    answered(
        client, "POST", f"/cases/{case}/reviews", json={"left": eye, "right": eye, "version": version, "note": note}
    )


def test_on_a_full_disk_senders_wait_while_reading_goes_on_and_it_starts_again(tmp_path):
    first, later = (dict([file]) for file in varied_photographs(2).items())
    export, options = write_files(tmp_path / "export", later), {"workers": 1, "web_processes": 1, "min_free_mb": 20}
    with small_disk(tmp_path / "disk", 160) as disk:
        with up(disk / "camp", **options) as stack:
            client, ballast = stack.client, disk / "camp" / "ballast"
            [job_id] = upload(client, batch := open_batch(client), first).values()
            await_batch(client, batch)
            case = answered(client, "GET", f"/jobs/{job_id}")["episode"]

            def all_is_taken():
                fill(disk / "filler")
                return ballast.stat().st_size <= 5 << 20

            wait_for(all_is_taken)  # by a program that goes on writing, and so takes what the ballast gives back
            fill(disk / "filler")
            sights = ["/worklist", f"/cases/{case}", f"/photographs/{job_id}/preview.jpg"] * 10
            assert {client.get(f"/api/v1{path}").status_code for path in sights} == {200}
            ready = client.get("/readyz")
            assert (ready.status_code, ready.json()["message"]) == (503, "the disk is full, so uploads wait")
            status = retinaq("status", "--data-dir", stack.data_dir)
            assert (status.returncode, "The disk is full" in status.stdout) == (1, True)

            command = [*RETINAQ, "screen", export, "--watch", "--data-dir", stack.data_dir, "--out", tmp_path / "out"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
                try:
                    assert "disk is full" in watch.stdout.readline()
                    (disk / "filler").unlink()
                    wait_for(lambda: len(rows(stack.backend, results)) == 2)
                finally:
                    watch.send_signal(signal.SIGINT)
                    watch.communicate()
            assert watch.returncode == 0
            wait_for(lambda: len(rows(stack.backend, audit_log, audit_log.c.action == "view-photograph")) == 10)
            wait_for(lambda: client.get("/readyz").is_success and ballast.stat().st_size == 20 << 20)

        fill(disk / "filler")
        with up(disk / "camp", **options) as stack:
            read_case(stack.client, case)
            refused = stack.client.post(f"/api/v1/batches/{batch}/images", files=[("file", *later.items())])
            assert (refused.status_code, len(rows(stack.backend, reviews))) == (507, 1)


def test_a_power_cut_loses_no_photograph_and_no_reading_that_was_accepted(tmp_path):
    files, accepted, notes = varied_photographs(60), {}, []
    image, after_cut = new_image(tmp_path / "disk.img", 400), tmp_path / "after-cut.img"
    options = {"workers": 1, "web_processes": 1, "min_free_mb": 0}
    with image_disk(image, tmp_path / "disk") as disk, up(disk / "camp", **options) as stack:
        batch = open_batch(stack.client)
        first = upload(stack.client, batch, dict(list(files.items())[:2]))
        await_batch(stack.client, batch)
        case = answered(stack.client, "GET", f"/jobs/{min(first.values())}")["episode"]

        def send():
            with suppress(httpx.TransportError):
                for name, data in files.items():
                    stack.client.post(
                        f"/api/v1/batches/{batch}/images", files={"file": (name, data)}
                    ).raise_for_status()
                    accepted[name] = data

        (sender := threading.Thread(target=send)).start()
        while len(accepted) < 8 and sender.is_alive():
            read_case(stack.client, case, note := f"reading {len(notes)}")
            notes.append(note)
        (disk / "unsynced").write_text("lost")
        family = [psutil.Process(stack.process.pid), *stack.processes()]
        for end in (psutil.Process.suspend, psutil.Process.kill):  # all stop first, so that none can tidy up
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    end(process)
        subprocess.run(["cp", "--sparse=always", image, after_cut], check=True)
        sender.join()

    assert 8 <= len(accepted) < len(files)
    with image_disk(after_cut, tmp_path / "restarted") as disk:
        assert not (disk / "unsynced").exists() or (disk / "unsynced").read_text() != "lost"
        assert DataDir(disk / "camp").admin_token.read_text() == stack.token
        with up(disk / "camp", **options) as stack:
            kept = {job.path: stack.backend.store.get(job.original_key) for job in rows(stack.backend, jobs)}
            assert accepted.items() <= kept.items()
            assert [review.note for review in rows(stack.backend, reviews)] == notes
            assert await_batch(stack.client, batch)["counts"]["failed"] == 0
            assert check(stack.backend, deep=True).faults == []
