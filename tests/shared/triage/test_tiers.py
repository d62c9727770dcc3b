from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.domain import DmeRisk, Grade, Laterality, Method, Status, Tier
from retinaq.shared.triage.evidence import Concern, History, Photograph
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, EyeReading, Reading, Seen, recommended_action
from retinaq.shared.triage.tiers import place, place_between_reads, place_reopened

LEFT, RIGHT = Laterality.LEFT, Laterality.RIGHT
CLEARED = (Tier.AUDIT, Tier.CLEAR)
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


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
    assert placement.reason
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
    assert (placement.tier, placement.reason) == (tier, reason)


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


def reading(episode, grade=0, action=Action.RECALL):
    eye = EyeReading(grade=grade, dme=0)
    return Reading(left=eye, right=eye, action=action, seen=Seen.of(episode, History()))


@seeded
@given(episodes, photographs(), st.sampled_from(Action))
def test_a_photograph_that_joins_reopens_the_episode_and_never_lowers_it(episode, late, action):
    episode = [p for p in episode if not p.pending]
    decision = reading(episode, action=action)
    assert place_reopened(decision, episode, History()) is None
    reopened = place_reopened(decision, [*episode, replace(late, id="late")], History())
    if late.status is Status.REJECTED:
        assert reopened is None
    else:
        assert list(Tier).index(reopened.tier) <= min(list(Tier).index(decision.tier), list(Tier).index(Tier.AUDIT))
        assert reopened.tier is Tier.URGENT or not late.flagged


def test_an_overruled_flag_stays_overruled_until_the_photograph_is_reassigned():
    episode = [photograph(LEFT, 4), photograph(RIGHT)]
    decision = reading(episode)
    assert place_reopened(decision, [*episode, photograph(LEFT, 1)], History()).tier is Tier.AUDIT
    assert place_reopened(decision, episode[:1], History()).tier is Tier.URGENT
    assert place_reopened(decision, [replace(episode[0], stated_eye=RIGHT), episode[1]], History()).tier is Tier.URGENT


def test_grading_again_keeps_the_decision_but_a_retried_failure_or_new_history_reopens():
    failed = without_grade(LEFT, Status.FAILED)
    decision = reading([*HEALTHY, failed])
    again = [replace(p, status=Status.QUEUED) for p in HEALTHY]
    assert place_reopened(decision, [*again, failed], History()) is None
    assert place_reopened(decision, [*HEALTHY, photograph(LEFT, 3, id=failed.id)], History()).tier is Tier.URGENT
    assert place_reopened(decision, [*HEALTHY, failed], History(sudden_loss=True)).tier is Tier.URGENT


def test_a_first_read_can_raise_a_case_but_not_lower_it():
    severe = [photograph(LEFT, 4), photograph(RIGHT)]
    assert place_between_reads(place(severe, History()), [reading(severe)]).tier is Tier.URGENT
    raised = place_between_reads(place(HEALTHY, History()), [reading(HEALTHY, 4, Action.IMMEDIATE)])
    assert (raised.tier, raised.grade) == (Tier.URGENT, Grade.NO_DR)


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
    assert recommended_action([EyeReading(grade=0, dme=0), EyeReading(**eye)], concerns) == action


def test_default_intervals():
    due = [Rules().due_on(action, date(2026, 11, 30)).isoformat() for action in Action]
    assert due == ["2026-12-01", "2027-02-28", "2027-02-28", "2027-11-30"]
