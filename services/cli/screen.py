"""`retinaq screen`."""

import math
import os
import signal
import tempfile
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinaq.services.cli.options import DataDir, ModelDir
from retinaq.services.cli.remote import DEMO_SITE, Certificate, ServerUrl, Token
from retinaq.services.intake.date_order import DateOrder
from retinaq.shared.domain import Method, Status
from retinaq.shared.refusal import Refusal

if TYPE_CHECKING:
    from retinaq.services.client.screening import Screening
    from retinaq.services.intake.manifest import Matches
    from retinaq.services.intake.schemas import NewBatch

_WHO = "Who is in each photograph"


def screen(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Files, folders and ZIP archives.", show_default="a synthetic demo"),
    ] = None,
    out: Annotated[Path, typer.Option(help="One row a file, most urgent first.")] = Path("results.csv"),
    manifest: Annotated[
        Path | None,
        typer.Option(
            help="A spreadsheet of patients, with or without `file`.",
            show_default="the only one among the files",
            rich_help_panel=_WHO,
        ),
    ] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="For the manifest's dates such as 03/04/2025.", rich_help_panel=_WHO)
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(help="Such as '{patient}/*_{eye}'.", show_default="names like 123_left", rich_help_panel=_WHO),
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(help="The register of patient IDs.", show_default="this batch's own", rich_help_panel=_WHO),
    ] = None,
    method: Annotated[Method, typer.Option(help="The others are for research.")] = Method.DEFAULT,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/<file>.<layer>.png.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Follow a camera's export folder until Ctrl-C.")] = False,
    new_batch: Annotated[
        bool, typer.Option("--new-batch", help="Do not resume an earlier upload of these files.")
    ] = False,
    data_dir: DataDir = None,
    model_dir: ModelDir = None,
    server: ServerUrl = None,
    token: Token = None,
    certificate: Certificate = None,
) -> None:
    """Grade photographs, write the results, and list the most urgent eyes. Run it again to resume."""
    from retinaq.services.client.screening import Order, Screening
    from retinaq.services.client.server import PATIENCE_SECONDS, Server
    from retinaq.services.client.terminal import plain_console
    from retinaq.services.intake.sources import Finder
    from retinaq.services.stack.attach import running_stack

    if server and (data_dir or model_dir or not token or not paths):
        raise Refusal("--server needs a PATH and --token, and goes with neither --data-dir nor --model-dir.")
    if watch and not (paths and len(paths) == 1 and paths[0].is_dir()):
        raise Refusal("--watch needs one folder.")
    console = plain_console()
    for stop in (signal.SIGINT, signal.SIGTERM):  # a shell starts a background command with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    with ExitStack() as held:
        if not paths:
            from retinaq.services.client.demo import write_demo

            console.print("No PATH was given, so this is a demo. Its patients and lesions are synthetic.", style="bold")
            paths, site = [Path(held.enter_context(tempfile.TemporaryDirectory())) / "demo"], DEMO_SITE
            paths[0].mkdir()
            write_demo(paths[0])
        batch = _batch(paths, site=site, method=method, masks=masks is not None, pattern=pattern)
        order = Order(paths, batch, out, manifest, date_order, masks, resume=not new_batch)
        finder = held.enter_context(Finder(ignore=[*order.own_files, *filter(None, [data_dir])]))
        sources = finder.find(paths)
        enclosed = order.enclosed(sources)
        if enclosed.sheet:
            console.print(f"The manifest is {enclosed.sheet.path}, which lies among the photographs.")
            sources.remove(enclosed.sheet)
        if not (sources or watch):
            raise Refusal(f"There are no files in {', '.join(map(str, paths))}.")
        matches = order.matches((source.path for source in sources), enclosed)
        order.check_out()
        if not server:
            endpoint = held.enter_context(running_stack(data_dir, model_dir))
            server, token = endpoint.url, endpoint.token
        remote = Server(server, token or "", certificate, console.print, math.inf if watch else PATIENCE_SECONDS)
        if not watch:
            batch = batch.model_copy(update={"chosen": len({source.path for source in sources})})
            order = replace(order, batch=batch)
        screening = Screening(held.enter_context(closing(remote)), order, sources, console)
        if watch:
            from retinaq.services.client.watching import ExportFolder, Watch

            console.print(f"Watching {paths[0]}. The live list is at {server}/live. Press Ctrl-C to stop.")
            watcher = Watch(screening, ExportFolder(paths[0], finder))
            with suppress(KeyboardInterrupt):
                watcher.run()
            remote.patience = 0
            matches = watcher.matches
            screening.run([], matches)
        else:
            try:
                screening.run(sources, matches)
            except KeyboardInterrupt:
                console.print("Stopped. What was sent is safe: run the same command again to resume.")
                raise
        succeeded = _finish(screening, matches, finder.skipped)
    raise typer.Exit(0 if succeeded else 1)


def _batch(paths: list[Path], **options: object) -> "NewBatch":
    from pydantic import ValidationError

    from retinaq.services.intake.schemas import NewBatch
    from retinaq.services.intake.sources import clean_path

    first = Path(os.path.abspath(paths[0]))  # noqa: PTH100 (a link keeps the name that the user knows)
    name = clean_path(first.parent.name if len(paths) > 1 else first.name)
    try:
        return NewBatch.model_validate({"name": name[:200].strip() or "unnamed", **options})
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"--{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}") from None


def _finish(screening: "Screening", matches: "Matches", skipped: int) -> bool:
    """Write and print everything. Returns whether nothing failed."""
    from retinaq.services.client.summary import print_summary

    order, console = screening.order, screening.console
    screening.write_results()
    mask_faults = screening.write_masks(order.masks) if order.masks else []
    episodes = {job.episode for job in screening.jobs}
    visits = [
        visit for visit in screening.server.visits(screening.batch) if visit.episode in episodes or not visit.file
    ]
    found = [*matches.problems, *screening.server.problems(screening.batch)]
    problems = list({problem.message: problem for problem in found}.values())
    print_summary(console, screening.jobs, visits, problems, order.problems_file)
    for fault in mask_faults:
        console.print(fault, style="red")
    if skipped:
        console.print(f"Skipped {skipped} system files.")
    if screening.resumed:
        console.print(f"Resumed: the server already had {screening.already_there} of these files.")
    console.print(f"The results of batch {screening.batch} are in {order.out}.")
    return not mask_faults and all(job.status is not Status.FAILED for job in screening.jobs)
