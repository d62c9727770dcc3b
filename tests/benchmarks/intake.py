"""Intake on the real stack: `python -m tests.benchmarks.intake archives | resume | retake | formats`."""

import os
import statistics
import subprocess
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import typer

from retinaq.shared.database.batches import jobs
from retinaq.shared.photographs import decode
from retinaq.shared.runtime.store import ORIGINALS
from tests.support.camps import photograph, write_files, zipped
from tests.support.jobs import rows
from tests.support.photograph_files import FORMATS, numbered_jpeg, retina, saved
from tests.support.stack import RETINAQ, retinaq, up, wait_for
from tests.support.uploads import answered, open_batch, upload

app = typer.Typer()
CAMERA = (4288, 2848)


@contextmanager
def fresh_stack():
    with tempfile.TemporaryDirectory() as folder, up(Path(folder) / "data") as stack:
        yield stack, Path(folder)


def screen_command(stack, folder, *arguments):
    return [*RETINAQ, "screen", *arguments, "--out", folder / "results.csv", "--data-dir", stack.data_dir]


@app.command()
def archives(megabytes: list[int] = (200, 2000)):
    """The web server's memory, and the time of a status poll, while one ZIP of 3 MB files arrives and is graded."""
    for size in megabytes:
        with fresh_stack() as (stack, folder):
            with zipfile.ZipFile(folder / "camp.zip", "w") as archive:
                for number in range(size // 3):
                    archive.writestr(f"{number}_left.jpg", numbered_jpeg(number) + os.urandom(3_000_000))
            batch, web, polls, peak = open_batch(stack.client), stack.processes("web.server"), [], 0
            with ThreadPoolExecutor(1) as sender:
                # Another process sends, so that this one's polls do not wait for its interpreter.
                curl = ["curl", "-sSf", "--noproxy", "*", "-o", os.devnull, "-F", f"file=@{folder / 'camp.zip'}"]
                curl += ["-H", f"Authorization: Bearer {stack.token}", f"{stack.url}/api/v1/batches/{batch}/images"]
                began, sending = time.monotonic(), sender.submit(subprocess.run, curl, check=True)
                while not sending.done():
                    polls.append(1000 * stack.client.get(f"/api/v1/batches/{batch}").elapsed.total_seconds())
                    peak = max(peak, *(process.memory_info().rss for process in web))
                    time.sleep(0.02)
                sending.result()
            assert len(rows(stack.backend, jobs)) == size // 3
            polls.sort()
            print(
                f"{size} MB in {time.monotonic() - began:.1f} s: largest web process {peak / 1e6:.0f} MB; "
                f"{len(polls)} polls, median {statistics.median(polls):.0f} ms, "
                f"95% under {polls[int(0.95 * len(polls))]:.0f} ms, longest {polls[-1]:.0f} ms"
            )


@app.command()
def resume(photographs: int = 2000):
    """Kill `retinaq screen` a third and two thirds of the way through its upload, and count what is left."""
    with fresh_stack() as (stack, folder):
        files = {f"{n // 2}_{'LR'[n % 2]}.jpg": photograph(n) for n in range(photographs)}
        command = screen_command(stack, folder, write_files(folder / "camp", files))

        def held():
            listed = answered(stack.client, "GET", "/batches")["items"]
            return sum(answered(stack.client, "GET", f"/batches/{batch['id']}")["total"] for batch in listed)

        for mark in (photographs // 3, 2 * photographs // 3):
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as client:
                wait_for(lambda mark=mark: held() >= mark)
                client.kill()
            print(f"killed with {held()} jobs")
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        lines = len((folder / "results.csv").read_text().splitlines()) - 1
        stored = len(list(stack.backend.store.list(ORIGINALS)))
        print(f"{photographs} photographs: {held()} jobs, {stored} originals, {lines} rows")


@app.command()
def retake(backlog: int = 300, tries: int = 5):
    """From a 12-megapixel file landing in a watched folder, or being posted, to its outcome, behind a bulk batch."""
    original = saved(retina(*CAMERA), quality=92)
    with fresh_stack() as (stack, folder):
        (folder / "export").mkdir()
        command = screen_command(stack, folder, folder / "export", "--watch")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watching:
            watching.stdout.readline()
            bulk, single, posted, watched = open_batch(stack.client), open_batch(stack.client), [], []
            upload(stack.client, bulk, {f"{n}.jpg": original for n in range(backlog)}, 16)
            for number in range(tries):
                began = time.monotonic()
                upload(stack.client, single, {f"{number}_left.jpg": original}, 1)
                wait_for(lambda number=number: answered(stack.client, "GET", f"/batches/{single}")["finished"] > number)
                posted.append(time.monotonic() - began)
                began = time.monotonic()
                (folder / "export" / f"{number}_left.jpg").write_bytes(original)
                watching.stdout.readline()
                watched.append(time.monotonic() - began)
            left = answered(stack.client, "POST", f"/batches/{bulk}/cancel")["jobs"]
            watching.terminate()
    print(f"longest of {tries}: posted {max(posted):.2f} s, watched {max(watched):.2f} s")
    print(f"the bulk batch still had {left} of {backlog} to go")


@app.command()
def formats(photographs: int = 40, width: int = CAMERA[0], height: int = CAMERA[1]):
    """The cost of decoding each format, and `retinaq screen` on a folder, a ZIP, DICOM files, and with masks."""
    picture = retina(width, height)
    files = {name: save(picture) for name, save in FORMATS.items() if name != "rle.dcm"}
    for name, data in files.items():
        decode(data, 700)
        began = time.process_time()
        decode(data, 700)
        print(f"{name}: {len(data) / 1e6:.1f} MB, decoded in {1000 * (time.process_time() - began):.0f} ms")
    jpegs = {f"{n}_left.jpg": files["baseline.jpg"] for n in range(photographs)}
    with fresh_stack() as (stack, folder):
        write_files(folder, {"camp.zip": zipped(jpegs)})
        runs = {
            "one file": [write_files(folder / "jpeg", jpegs) / "0_left.jpg"],
            "folder": [folder / "jpeg"],
            "ZIP": [folder / "camp.zip"],
            "JPEG in DICOM": [write_files(folder / "dicom", dict.fromkeys(jpegs, files["jpeg.dcm"]))],
            "folder with masks": [folder / "jpeg", "--new-batch", "--masks", folder / "masks"],
        }
        for name, arguments in runs.items():
            began = time.monotonic()
            retinaq(
                "screen", *arguments, "--out", folder / "results.csv", "--data-dir", stack.data_dir
            ).check_returncode()
            print(f"{name}: {time.monotonic() - began:.1f} s" + (f" for {photographs}" if name != "one file" else ""))


if __name__ == "__main__":
    app()
