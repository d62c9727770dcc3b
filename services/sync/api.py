"""The calls that `retinaq push` makes, and those by which a clinician settles what it may not apply."""

from apiflask import APIBlueprint

from retinaq.services.http.audit import record_sight
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.sync.finding import Search
from retinaq.services.sync.schemas import Answers, Erased, Questions, SentCases
from retinaq.services.sync.taking import take_case
from retinaq.services.worklist import proposals
from retinaq.services.worklist.proposals import Proposals, Verdict

blueprint = APIBlueprint("sync", __name__, url_prefix="/api/v1", tag="Laptops")


def shown_proposals() -> Proposals:
    with backend().database.read() as connection:
        page = proposals.list_waiting(connection, caller())
    record_sight("view-proposals", cases=[item.case for item in page.items])
    return page


@blueprint.post("/sync/erased")
@requires(Permission.UPLOAD)
@blueprint.input(Questions, arg_name="asked")
@blueprint.output(Erased)
def erased(asked: Questions) -> Erased:
    """Ask, before sending any of their files, which of these cases are of patients who have been erased."""
    answers = []
    for case in asked.cases:
        with backend().database.write(durable=False) as connection:
            search = Search(connection, caller(), case)
            search.note_laptops_batches()
            answers.append(search.is_erased())
    return Erased(erased=answers)


@blueprint.post("/sync/cases")
@requires(Permission.UPLOAD)
@blueprint.input(SentCases, arg_name="sent")
@blueprint.output(Answers)
def exchange(sent: SentCases) -> Answers:
    """Take a laptop's readings, referrals and follow-up, and answer with the decisions. Safe to repeat."""
    answers = []
    for case in sent.cases:
        with backend().database.write() as connection:
            answers.append(take_case(connection, caller(), case))
    record_sight("exchange-cases", count=len(answers))
    return Answers(cases=answers)


@blueprint.get("/proposals")
@requires(Permission.READ)
@blueprint.output(Proposals)
def list_proposals() -> Proposals:
    """The outcomes, absent eyes, marks and corrections from laptops that wait for a clinician, the oldest first."""
    return shown_proposals()


@blueprint.post("/proposals/<int:proposal_id>/verdict")
@requires(Permission.REVIEW)
@blueprint.input(Verdict, arg_name="verdict")
@blueprint.output({}, 204)
@blueprint.doc(responses={409: "It has been settled, or the case has changed"})
def give_verdict(proposal_id: int, verdict: Verdict) -> None:
    """Accept or decline one. The laptop learns which at its next push."""
    with backend().database.write() as connection:
        proposals.give_verdict(connection, caller(), proposal_id, verdict)
