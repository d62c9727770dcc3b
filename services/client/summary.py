"""What `retinaq screen` prints at its end."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.results_csv import urgency
from retinaq.services.intake.schemas import Advice, Job, Visit
from retinaq.shared.domain import Method, Status, Tier
from retinaq.shared.triage.evidence import GRADE_NAMES
from retinaq.shared.triage.reasons import Code
from retinaq.shared.triage.steps import RETAKES
from retinaq.shared.triage.words import STEP_NAMES

_EYES_SHOWN = 15
_LINES_SHOWN = 8
_NO_GRADE = (Status.FAILED, Status.UNGRADABLE, Status.REJECTED)
_COLOURS = {Tier.URGENT: "bold red", Tier.REFER: "yellow", Tier.UNGRADABLE: "magenta", Tier.CLEAR: "green"}
_HEADINGS = {
    Kind.LOWERED_TIER: "Alarms that a changed manifest or pattern lowered",
    Kind.CONTRADICTION: "Rows that contradict each other",
    Kind.IDENTITY_CONFLICT: "Known IDs with other particulars",
    Kind.LINK_IN_DOUBT: "Programme-wide IDs that another record has too",
    Kind.MARKED_DEAD: "Photographed, though marked dead",
    Kind.SAME_PHOTOGRAPH: "The same photograph under several patients",
    Kind.SIDE_CONFLICT: "Left and right in conflict",
    Kind.WAITING_CHANGE: "Changes of patient that wait for a person",
    Kind.IMPOSSIBLE_DATE: "Dates that cannot be right",
    Kind.ROW_WITHOUT_FILE: "Rows without a file",
    Kind.FILE_WITHOUT_ROW: "Files without a row",
    Kind.UNREAD_VALUE: "Values that were not read",
    Kind.UNREAD_COLUMN: "Columns and sheets that change no tier",
}


def print_summary(
    console: Console, jobs: Sequence[Job], visits: Sequence[Visit], problems: Sequence[Problem], overflow: Path
) -> None:
    """Long lists are cut short here. Those that the results do not hold are written whole to `overflow`."""
    ranked = sorted(jobs, key=urgency)
    _print_eyes(console, [job for job in ranked if job.result and job.result.referable])
    by_status = {
        status: [f"{job.file}: {job.reason}" for job in ranked if job.status is status] for status in _NO_GRADE
    }
    _print_lists(console, {f"{status.capitalize()} files": lines for status, lines in by_status.items()}, "the results")
    lists = _lists(visits, problems)
    _print_lists(console, lists, str(overflow))
    if overflow.exists() or any(len(lines) > _LINES_SHOWN for lines in lists.values()):
        whole = "\n".join("\n  ".join([heading, *lines]) + "\n" for heading, lines in lists.items())
        try:
            overflow.write_text(whole, encoding="utf-8")
        except OSError as error:
            console.print(f"{overflow} cannot be written: {error.strerror}.")
    if nameless := sum(not job.patient and job.status is not Status.REJECTED for job in jobs):
        console.print(f"\nUnidentified photographs: {nameless}", style="bold")
        console.print("  Each is listed by itself. Give --manifest or --pattern, or assign them on the batch's page.")

    statuses, tiers = Counter(job.status for job in jobs), Counter(visit.tier for visit in visits if visit.patient)
    console.print(f"\n{len(jobs)} files: " + ", ".join(f"{statuses[s]} {s}" for s in Status if statuses[s]))
    if tiers:
        console.print(f"{tiers.total()} patients: " + ", ".join(f"{tiers[t]} {t}" for t in Tier if tiers[t]))
    if any(job.result and job.result.method is not Method.DEFAULT for job in jobs):
        console.print("These results come from a research method, and are not for patients' care.", style="yellow")
    console.print("Automated, and not read by a clinician.", style="dim")


def print_visit(console: Console, visit: Visit) -> None:
    advice = Text(f"{visit.advice:<12}", _COLOURS.get(visit.tier, "green"))
    console.print(advice, f"{visit.patient or visit.file}: {_explained(visit)}")


def _explained(visit: Visit) -> str:
    """The reason, and any retake that a referral would otherwise hide."""
    retakes = [STEP_NAMES[step] for step in visit.steps if step in RETAKES.values() and visit.advice is Advice.REFER]
    return ". ".join([visit.reason, *retakes])


def _print_eyes(console: Console, referable: Sequence[Job]) -> None:
    if not referable:
        console.print("\nNo photograph is flagged or referable.")
        return
    table = Table("Action", "Patient", "Eye", "Finding", "DME", "File", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for job in referable[:_EYES_SHOWN]:
        assert job.result
        tier, grade = Tier.URGENT if job.result.flagged else Tier.REFER, job.result.grade
        finding = "ungradable" if grade is None else GRADE_NAMES[grade]
        cells = (job.patient, job.eye, finding, job.result.dme, job.file)
        table.add_row(Text(tier, _COLOURS[tier]), *(Text("" if cell is None else str(cell)) for cell in cells))
    console.print(f"\nPhotographs to refer: {len(referable)}. Most urgent eyes:", style="bold")
    console.print(table)


def _print_lists(console: Console, lists: dict[str, list[str]], rest: str) -> None:
    for heading, lines in lists.items():
        if lines:
            console.print(f"\n{heading}: {len(lines)}", style="bold")
        for line in lines[:_LINES_SHOWN]:
            console.print(f"  {line}")
        if len(lines) > _LINES_SHOWN:
            console.print(f"  ... and {len(lines) - _LINES_SHOWN} more, in {rest}", style="dim")


def _lists(visits: Sequence[Visit], problems: Sequence[Problem]) -> dict[str, list[str]]:
    lists = defaultdict(list)
    identified = [visit for visit in visits if visit.patient]
    for visit in sorted(identified, key=lambda visit: (list(Tier).index(visit.tier), visit.episode)):
        codes = {reason.code for reason in visit.reasons}
        if Code.HISTORY in codes:
            lists["Patients to refer for their history"].append(f"{visit.patient} ({visit.tier}): {_explained(visit)}")
        elif visit.advice is Advice.EYE_MISSING:
            lists["Patients with an eye missing"].append(f"{visit.patient}: {visit.reason}")
        elif visit.advice is Advice.REFER and set(visit.steps) & set(RETAKES.values()):
            lists["Patients to refer, who also need a retake"].append(f"{visit.patient}: {_explained(visit)}")
    for kind, heading in _HEADINGS.items():
        if lines := [problem.message for problem in problems if problem.kind is kind]:
            lists[heading] = lines
    return lists
