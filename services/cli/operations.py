"""The operator's commands. Each works on a data directory, running or not, or on the servers in the settings."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinaq.services.cli.options import DataDir
from retinaq.services.client.terminal import harmless
from retinaq.shared.domain import Method
from retinaq.shared.errors import OperatorError

if TYPE_CHECKING:
    from retinaq.shared.runtime.backend import Backend

_PASSPHRASE = "RETINAQ_BACKUP_PASSPHRASE"
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def status(data_dir: DataDir = None, as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show which parts answer and how much work waits. Exits 1 unless all answer and the disk has room."""
    from retinaq.services.operations.status import backlog
    from retinaq.shared.runtime.readiness import readiness, troubles

    with _backend(data_dir) as backend:
        parts, work = readiness(backend), None
        if parts["database"]:
            with backend.database.read() as connection:
                work = backlog(connection)
    if as_json:
        typer.echo(json.dumps({"parts": parts, "backlog": work and asdict(work)}))
    else:
        said = [f"{trouble.capitalize()}." for trouble in troubles(parts)]
        typer.echo(" ".join(["Not ready.", *said]) if said else "Ready.")
        if work:
            typer.echo(f"queued   {work.queued}")
            typer.echo(f"running  {', '.join(f'{number} in {stage}' for stage, number in work.running.items())}")
            typer.echo(f"failed   {work.failed}\noldest   {work.oldest_seconds:.0f} s")
    raise typer.Exit(not all(parts.values()))


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier backup to update.", file_okay=False)],
    data_dir: DataDir = None,
    encrypt: Annotated[
        bool, typer.Option("--encrypt", help=f"Encrypt it with a passphrase: typed, or in {_PASSPHRASE}.")
    ] = False,
) -> None:
    """Copy the database and its objects to a folder, while work goes on."""
    from retinaq.services.operations.backup import back_up
    from retinaq.services.operations.backup_folder import announcement, is_backup

    with _backend(data_dir) as backend:
        if not is_backup(folder):
            typer.echo(
                announcement(folder, None if backend.settings.s3_local_dir is None else backend.settings.data_dir)
            )
        passphrase = _passphrase(folder, encrypt)
        copied = back_up(backend, folder, passphrase)
    summary = f"Backed up {copied.jobs} jobs and {copied.objects - copied.mended} new objects to {folder}."
    if copied.mended:
        summary += f" Mended {copied.mended} that were damaged there: its disk may be failing."
    _report(f"{summary} It is {'encrypted' if passphrase else 'not encrypted: see --encrypt'}.", copied.faults)


def restore(folder: Annotated[Path, typer.Argument(help="What `backup` wrote.")], data_dir: DataDir = None) -> None:
    """Fill a new data directory, or an empty database and store, from a backup."""
    from retinaq.services.operations import backup
    from retinaq.services.operations.backup_folder import require_backup

    require_backup(folder)
    passphrase = _passphrase(folder)
    with _backend(data_dir, create=True) as backend:
        copied = backup.restore(backend, folder, passphrase)
    if copied.paused_gateways:
        typer.echo(
            "Messages to patients and to a PACS are paused. "
            "If the original no longer runs, resume them on the Messages page."
        )
    _report(f"Restored {copied.jobs} jobs and {copied.objects} objects.", copied.faults)


def check(
    data_dir: DataDir = None,
    deep: Annotated[bool, typer.Option("--deep", help="Read every object, and verify each original.")] = False,
    delete_orphans: Annotated[bool, typer.Option("--delete-orphans", help="Delete what no row needs.")] = False,
    yes: Yes = False,
) -> None:
    """Check that every row has its object. Exits 1 if one is missing or damaged."""
    from retinaq.services.operations import consistency

    with _backend(data_dir) as backend:
        found = consistency.check(backend, deep=deep)
        _report(f"Found {found.objects} objects that rows need, and {len(found.orphans)} orphans.", found.faults)
        if delete_orphans and found.orphans:
            if len(found.orphans) > found.objects:
                raise OperatorError("Most objects have no row, so this may be the wrong database. Nothing was deleted.")
            _confirm("Delete the orphans for good?", yes)
            for key in found.orphans:
                backend.store.delete(key)
            typer.echo("Deleted the orphans.")


def erase(
    patient: Annotated[str, typer.Argument(help="The patient's ID, as it was given.")],
    site: Annotated[str | None, typer.Option(help="The site whose register holds the ID.")] = None,
    record: Annotated[int | None, typer.Option(help="Which record, when several have the ID.")] = None,
    data_dir: DataDir = None,
    yes: Yes = False,
) -> None:
    """Erase a patient for good: details, photographs, results, reviews and referrals."""
    from retinaq.services.operations.erasure import erase_patient, find_patients

    with _backend(data_dir) as backend:
        with backend.database.read() as connection:
            found = [row for row in find_patients(connection, patient, site) if record in (None, row.id)]
        for row in found:
            where = f"{row.site or 'no named site'}, registered {row.created_at:%Y-%m-%d}"
            typer.echo(
                harmless(f"record {row.id}: {row.name or row.identifier}, {where}, {row.photographs} photographs")
            )
        if not found:
            raise OperatorError("No patient matches. Nothing was erased.")
        if len(found) > 1:
            raise OperatorError("Several patients have this ID. Choose one with --record.")
        _confirm("Erase this patient for good?", yes)
        typer.echo(f"Erased the patient and {erase_patient(backend, found[0].id)} photographs.")


def regrade(
    batch: Annotated[int, typer.Argument(min=1, max=2**62, help="The batch's id.")],
    method: Annotated[Method | None, typer.Option(help="Grade by this method from now on.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Grade a batch again with the model that the workers now serve. Clinicians' decisions and old results stay."""
    from sqlalchemy import update

    from retinaq.shared.database.batches import batches
    from retinaq.shared.jobs.backlog import regrade_batch

    with _backend(data_dir) as backend:
        with backend.database.write() as connection:
            choosing = update(batches).where(batches.c.id == batch).values(method=method or batches.c.method)
            if not connection.execute(choosing).rowcount:
                raise OperatorError(f"There is no batch {batch}.")
        count = regrade_batch(backend.database, batch)
        backend.broker.wake()
    typer.echo(f"Queued {count} photographs. They are graded while the stack runs; `retinaq status` shows the backlog.")


def _backend(data_dir: Path | None, *, create: bool = False) -> AbstractContextManager["Backend"]:
    from retinaq.services.stack.attach import open_backend

    return open_backend(data_dir, create=create)


def _passphrase(folder: Path, encrypt: bool = False) -> str | None:
    """Never an option, since anyone can read a command line."""
    from retinaq.services.operations.backup_folder import is_encrypted

    if given := os.environ.get(_PASSPHRASE):
        return given
    if is_encrypted(folder):
        return typer.prompt("The backup's passphrase", hide_input=True)
    if encrypt:
        return typer.prompt("A passphrase (without it, nobody can restore)", hide_input=True, confirmation_prompt=True)
    return None


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        typer.confirm(question, abort=True)


def _report(summary: str, faults: Sequence[str]) -> None:
    typer.echo(summary)
    if faults:
        raise OperatorError("\n".join([f"{len(faults)} objects are missing or damaged:", *faults]))
