from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.domain import DmeRisk, Grade, Laterality, Method, Status, Tier
from retinaq.shared.triage.decision import Decision, decide
from retinaq.shared.triage.evidence import Concern, History, Photograph
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.findings import findings_of
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, EyeReading, OtherFinding, Reading, Review, Seen, State
from retinaq.shared.triage.reasons import Code
from retinaq.shared.triage.recommendation import recommend
from retinaq.shared.triage.tiers import is_below
from retinaq.shared.triage.words import reason_in_words

LEFT, RIGHT = Laterality.LEFT, Laterality.RIGHT
CLEARED = (Tier.AUDIT, Tier.CLEAR)
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


DAY = date(2026, 3, 1)


def place(episode, history, **facts):
    return decide(Facts(episode, DAY, DAY, history, **facts))


def photograph(eye, grade=0, dme=0, **changes):
    healthy = Photograph(
        id=f"{eye}-{grade}",
        status=Status.GRADED,
        stated_eye=eye,
        macula_visible=True,
        grade=Grade(grade),
        dme=DmeRisk(dme),
        severity=float(grade),
        flagged=grade >= 3,
        referable=grade >= 2 or dme > 0,
    )
    return replace(healthy, **changes)


def without_grade(eye, status, **changes):
    return Photograph(id=f"{eye}-{status}", status=status, stated_eye=eye, **changes)


HEALTHY = [photograph(LEFT), photograph(RIGHT)]
sides = st.sampled_from([LEFT, RIGHT, None])
rarely = st.sampled_from([False] * 5 + [True])


@st.composite
def photographs(draw):
    status = draw(st.sampled_from([Status.GRADED] * 5 + list(Status)))
    common = {"id": str(draw(st.uuids())), "status": status}
    if status not in (Status.GRADED, Status.UNGRADABLE):
        return Photograph(stated_eye=draw(sides), **common)
    base = photograph(
        draw(sides), draw(st.sampled_from([0, 0, 0, 0, 1, 2, 3, 4])), draw(st.sampled_from([0, 0, 0, 1, 2]))
    )
    flagged = base.flagged or draw(rarely)
    return replace(
        base,
        flagged=flagged,
        referable=base.referable or flagged or draw(rarely),
        grade=base.grade if status is Status.GRADED else None,
        macula_visible=not draw(rarely),
        detected_eye=draw(sides),
        eye_confident=draw(rarely),
        **common,
    )


episodes = st.builds(
    lambda some, pair: some + pair, st.lists(photographs(), max_size=4), st.sampled_from([[], HEALTHY])
)
acuities = st.sampled_from([None, None, 1.0, 0.5, 0.33])
histories = st.builds(History, rarely, rarely, rarely, acuities, acuities, st.frozensets(st.sampled_from(Laterality)))


@seeded
@given(episodes, histories)
def test_a_finding_always_decides_the_tier(episode, history):
    tier = place(episode, history).tier
    assert (tier is Tier.URGENT) == (any(p.flagged for p in episode) or history.sudden_loss)
    assert (tier in (Tier.URGENT, Tier.REFER)) == (any(p.referable for p in episode) or bool(history.concerns))


@seeded
@given(episodes, histories)
def test_a_cleared_patient_has_a_good_photograph_of_every_eye_and_nothing_unfinished(episode, history):
    if place(episode, history).tier in CLEARED:
        shown = {p.eye for p in episode if p.status is Status.GRADED and p.macula_visible}
        assert shown - {None}
        assert shown >= {LEFT, RIGHT} - history.absent
        assert not {p.status for p in episode} & {Status.QUEUED, Status.RUNNING, Status.FAILED}


@seeded
@given(episodes, histories, st.randoms())
def test_order_does_not_matter_and_there_is_always_a_reason(episode, history, random):
    placement = place(episode, history)
    assert reason_in_words(placement) and placement.steps
    assert Decision.model_validate_json(placement.model_dump_json(exclude_defaults=True)) == placement
    assert placement == place(random.sample(episode, len(episode)), history)


@seeded
@given(episodes, photographs())
def test_a_retake_never_lifts_a_finding(episode, retake):
    before, after = place(episode, History()), place([*episode, retake], History())
    assert (after.grade or 0) >= (before.grade or 0)
    assert before.tier not in (Tier.URGENT, Tier.REFER) or after.rank <= before.rank


@seeded
@given(episodes, histories)
def test_history_never_changes_the_grade(episode, history):
    assert place(episode, history).grade == place(episode, History(absent=history.absent)).grade


@seeded
@given(episodes)
def test_no_dr_is_said_only_of_two_gradable_eyes(episode):
    if place(episode, History()).grade is Grade.NO_DR:
        assert {p.eye for p in episode if p.status is Status.GRADED} >= {LEFT, RIGHT}


@pytest.mark.parametrize(
    ("episode", "tier", "reason"),
    [
        (HEALTHY, "clear", "no referable retinopathy"),
        ([photograph(LEFT, 1), photograph(RIGHT)], "clear", "no referable retinopathy"),
        ([*HEALTHY, without_grade(LEFT, Status.REJECTED)], "clear", "no referable retinopathy"),
        ([*HEALTHY, without_grade(LEFT, Status.UNGRADABLE, reason="hazy")], "clear", "no referable retinopathy"),
        (
            [photograph(LEFT, 4), photograph(RIGHT, 2, 1)],
            "urgent",
            "left eye: PDR; right eye: moderate NPDR, DME risk 1",
        ),
        (
            [without_grade(None, Status.UNGRADABLE, flagged=True, referable=True)],
            "urgent",
            "side unknown: suspected severe NPDR or PDR",
        ),
        ([photograph(LEFT, 1, referable=True)], "refer", "left eye: suspected referable DR"),
        ([], "ungradable", "not photographed"),
        ([photograph(LEFT)], "ungradable", "right eye missing"),
        ([photograph(LEFT), photograph(None, detected_eye=RIGHT)], "ungradable", "side unknown"),
        (
            [photograph(LEFT), photograph(None, detected_eye=RIGHT, eye_confident=True)],
            "clear",
            "no referable retinopathy",
        ),
        (
            [photograph(LEFT), photograph(RIGHT, detected_eye=LEFT, eye_confident=True)],
            "ungradable",
            "side in conflict",
        ),
        ([*HEALTHY, without_grade(LEFT, Status.QUEUED)], "ungradable", "pending"),
        ([*HEALTHY, without_grade(LEFT, Status.FAILED)], "ungradable", "file failed"),
        (
            [photograph(LEFT), without_grade(RIGHT, Status.UNGRADABLE, reason="too dark")],
            "ungradable",
            "right eye: poor photograph (too dark)",
        ),
        (
            [photograph(LEFT), photograph(RIGHT, macula_visible=False)],
            "ungradable",
            "right eye: poor photograph (macula not in view)",
        ),
        ([photograph(LEFT), photograph(RIGHT, other_disease="suspected glaucoma")], "audit", "suspected glaucoma"),
        ([photograph(LEFT), photograph(RIGHT, method=Method.BPN)], "audit", "research method bpn"),
    ],
)
def test_tier_and_reason(episode, tier, reason):
    placement = place(episode, History())
    assert (placement.tier, reason_in_words(placement)) == (tier, reason)


@pytest.mark.parametrize(
    ("history", "tier"),
    [
        (History(sudden_loss=True), "urgent"),
        (History(pregnant=True), "refer"),
        (History(treated_before=True), "refer"),
        (History(acuity_left=6 / 18), "refer"),
        (History(acuity_left=6 / 12, acuity_right=20 / 40), "clear"),
        (History(absent=frozenset([LEFT])), "ungradable"),
    ],
)
def test_history_of_a_patient_with_healthy_photographs(history, tier):
    assert place(HEALTHY, history).tier == tier


def test_the_other_eye_decides_when_one_is_absent():
    assert place([photograph(RIGHT)], History(acuity_left=0, absent=frozenset([LEFT]))).tier is Tier.CLEAR
    assert place([], History(absent=frozenset(Laterality))).tier is Tier.UNGRADABLE


def test_oedema_comes_first_among_referrals():
    oedema, moderate = place([photograph(LEFT, 1, 2)], History()), place([photograph(LEFT, 2, 1)], History())
    assert oedema.tier is moderate.tier is Tier.REFER
    assert oedema.rank < moderate.rank


def test_a_patient_once_referable_is_never_cleared_unread():
    assert place(HEALTHY, History(), referable_before=True).tier is Tier.AUDIT


@pytest.mark.parametrize(("percent", "least", "most"), [(0, 0, 0), (10, 450, 550), (100, 5000, 5000)])
def test_the_audit_draw_takes_its_share(percent, least, most):
    rules = Rules(audit_percent=percent)
    assert least <= sum(rules.draws_for_audit("key", episode) for episode in range(5000)) <= most


def test_the_audit_draw_depends_on_the_key():
    draws = [[Rules().draws_for_audit(key, episode) for episode in range(200)] for key in ("a", "a", "b")]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(
    ("episode", "steps"),
    [
        (HEALTHY, ["recall"]),
        ([], ["retake_right", "retake_left", "await_reader"]),
        ([photograph(RIGHT, 4)], ["refer_now", "retake_left", "await_reader"]),
        (
            [photograph(RIGHT), without_grade(LEFT, Status.UNGRADABLE, referable=True)],
            ["refer", "retake_left", "await_reader"],
        ),
        ([photograph(RIGHT, 2), photograph(LEFT, macula_visible=False)], ["refer", "retake_left", "await_reader"]),
        ([photograph(RIGHT, 2), photograph(None)], ["refer", "check_side", "await_reader"]),
        ([photograph(RIGHT), without_grade(None, Status.UNGRADABLE)], ["retake_left", "check_side", "await_reader"]),
        ([photograph(RIGHT), without_grade(LEFT, Status.FAILED)], ["retake_left", "retry", "await_reader"]),
        ([photograph(RIGHT, 4), without_grade(LEFT, Status.QUEUED)], ["refer_now", "wait", "await_reader"]),
    ],
)
def test_every_next_step_is_given(episode, steps):
    assert list(place(episode, History()).steps) == steps


def reading(episode, left=0, action=Action.RECALL, others=()):
    eyes = {"left": EyeReading(grade=left, dme=0), "right": EyeReading(grade=0, dme=0)}
    return Review(7, 1, DAY, Reading(**eyes, action=action, seen=Seen.of(episode, History())), others)


def findings_on(episode, review, read):
    return [found for found in findings_of(review, read, acted_on=True) if found.photograph in {p.id for p in episode}]


def after(review, read, episode, history=None):
    """The decision of the episode in which the photographs `read` were decided, now that it holds `episode`."""
    found = findings_on(episode, review, read)
    return place(episode, history or History(), findings=found, reviews=[review], decision_id=review.id, read_round=2)


@seeded
@given(episodes, photographs(), st.sampled_from(Action))
def test_a_photograph_that_joins_reopens_the_episode_and_never_lowers_it(episode, late, action):
    episode = [p for p in episode if not p.pending]
    decision = reading(episode, action=action)
    assert after(decision, episode, episode).state is State.REVIEWED
    reopened = after(decision, episode, [*episode, replace(late, id="late")])
    assert (reopened.state is State.REVIEWED) == (late.status is Status.REJECTED)
    if reopened.state is State.UNREAD:
        assert reopened.tier is not Tier.CLEAR and not is_below(reopened.tier, decision.tier)
        assert reopened.tier is Tier.URGENT or not late.flagged


@seeded
@given(episodes, histories, st.integers(0, 4), st.sampled_from(Action), st.sets(st.sampled_from(OtherFinding)))
def test_a_reading_from_another_episode_can_raise_this_one_and_never_lower_it(episode, history, grade, action, others):
    found = findings_on(episode, reading(episode, grade, action, tuple(others)), episode)
    alone, raised = place(episode, history), place(episode, history, findings=found)
    assert raised.rank <= alone.rank
    assert raised.state is State.UNREAD
    if any(p.can_be_read for p in episode) and (grade >= 3 or OtherFinding.VEIN_OCCLUSION in others):
        assert (raised.tier, raised.action) == (Tier.URGENT, Action.IMMEDIATE)


def test_an_eyes_finding_is_on_each_of_its_photographs_and_on_no_other():
    first, second, right = read = [photograph(LEFT), photograph(LEFT, 1), photograph(RIGHT)]
    decision = reading(read, 4, Action.IMMEDIATE)
    kept = [[first, right], [second], [right], []]
    assert [after(decision, read, episode).tier for episode in kept] == ["urgent", "urgent", "ungradable", "ungradable"]
    turned = after(decision, read, [replace(first, stated_eye=RIGHT)])
    assert reason_in_words(turned) == "reopened, a photograph was reassigned; right eye: PDR, as a clinician read it"


def test_a_referral_that_no_grade_explains_goes_with_every_photograph():
    found = findings_on(HEALTHY[1:], reading(HEALTHY, 0, Action.IMMEDIATE), HEALTHY)
    assert Code.CARRIED_REFERRAL in [reason.code for reason in place(HEALTHY, History(), findings=found).reasons]


def test_an_overruled_flag_stays_overruled_until_the_photograph_is_reassigned():
    read = [photograph(LEFT, 4), photograph(RIGHT)]
    decision = reading(read)
    assert after(decision, read, [*read, photograph(LEFT, 1)]).tier is Tier.AUDIT
    assert after(decision, read, read[:1]).tier is Tier.URGENT
    assert after(decision, read, [replace(read[0], stated_eye=RIGHT), read[1]]).tier is Tier.URGENT


def test_grading_again_keeps_the_decision_but_a_retried_failure_or_new_history_reopens():
    failed = without_grade(LEFT, Status.FAILED)
    read = [*HEALTHY, failed]
    decision = reading(read)
    again = [replace(p, status=Status.QUEUED) for p in HEALTHY]
    assert after(decision, read, [*again, failed]).state is State.REVIEWED
    assert after(decision, read, [*HEALTHY, photograph(LEFT, 3, id=failed.id)]).tier is Tier.URGENT
    assert after(decision, read, read, History(sudden_loss=True)).tier is Tier.URGENT


def test_a_first_read_can_raise_a_case_but_not_lower_it():
    severe = [photograph(LEFT, 4), photograph(RIGHT)]
    assert place(severe, History(), reviews=[reading(severe)]).tier is Tier.URGENT
    first = reading(HEALTHY, 4, Action.IMMEDIATE)
    raised = place(HEALTHY, History(), reviews=[first], findings=findings_on(HEALTHY, first, HEALTHY))
    assert (raised.tier, raised.grade, reason_in_words(raised)) == (Tier.URGENT, Grade.NO_DR, "awaits another reader")


@pytest.mark.parametrize(
    ("eye", "concerns", "action"),
    [
        ({"grade": 1, "dme": 0}, [], "recall"),
        ({"gradability": "absent"}, [], "recall"),
        ({"grade": 0, "dme": 0}, [Concern.PREGNANT], "routine"),
        ({"grade": 0, "dme": 0}, [Concern.SUDDEN_LOSS], "immediate"),
        ({"grade": 2, "dme": 0}, [], "routine"),
        ({"grade": 1, "dme": 2}, [], "immediate"),
        ({"grade": 3, "dme": 0}, [], "immediate"),
        ({"grade": 4, "dme": 0, "treatment": "stable"}, [], "routine"),
        ({"grade": 2, "dme": 0, "treatment": "active"}, [], "immediate"),
        ({"gradability": "ungradable"}, [], "dilated_exam"),
        ({"grade": 0}, [], "dilated_exam"),
    ],
)
def test_the_referral_that_findings_call_for(eye, concerns, action):
    assert recommend({RIGHT: EyeReading(grade=0, dme=0), LEFT: EyeReading(**eye)}, [], [], concerns) == action


def test_default_intervals():
    due = [Rules().due_on(action, date(2026, 11, 30)).isoformat() for action in Action]
    assert due == ["2026-12-01", "2027-02-28", "2027-02-28", "2027-11-30"]
