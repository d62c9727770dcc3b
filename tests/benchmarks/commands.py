"""The commands that follow a camp, at two sizes: `python -m tests.benchmarks.commands [--photographs 40]`.

Each is timed as a user waits for it, between two real stacks. `screen` is in the intake benchmark.
"""

import tempfile
import time
from pathlib import Path

import typer

from tests.support.stack import retinaq, up
from tests.support.uploads import await_batch, open_batch, upload, varied_photographs


def timed(photographs, name, *arguments):
    began = time.monotonic()
    done = retinaq(name, *arguments)
    assert done.returncode == 0, done.stderr
    options = [each for each in arguments if each in ("--deep", "--all")]
    print(f"{photographs:>11} {time.monotonic() - began:>7.1f}  {name}", *options, flush=True)


def after_a_camp(folder, photographs):
    with up(folder / "laptop") as laptop, up(folder / "centre") as centre:
        batch = open_batch(laptop.client)
        upload(laptop.client, batch, varied_photographs(photographs))
        await_batch(laptop.client, batch)
        here = "--data-dir", laptop.data_dir
        to_centre = "--server", centre.url, "--token", centre.token, "--site", "North"
        timed(photographs, "status", *here)
        timed(photographs, "check", *here)
        timed(photographs, "check", "--deep", *here)
        timed(photographs, "backup", folder / "backup", *here)
        timed(photographs, "restore", folder / "backup", "--data-dir", folder / "restored")
        timed(photographs, "erase", "0", "--yes", *here)
        timed(photographs, "push", *to_centre, *here)
        await_batch(centre.client, centre.client.get("/api/v1/batches").json()["items"][0]["id"])
        timed(photographs, "push", *to_centre, *here)
        timed(photographs, "forget", "--all", "--yes", *to_centre, *here)


def main(photographs: int = 40):
    print(f"{'photographs':>11} {'seconds':>7}")
    for size in (photographs, 10 * photographs):
        with tempfile.TemporaryDirectory() as folder:
            after_a_camp(Path(folder), size)


if __name__ == "__main__":
    typer.run(main)
