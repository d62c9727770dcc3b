"""Whatever is done to the records, and in whatever order, no alarm is lost and every view agrees.

CI makes a few seeded runs. `STATEFUL_RUNS=2000` makes that many, from a new seed.
"""

import json
import os
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from retinaq.services.follow_up.call_lists import CallQuery, call_list
from retinaq.services.follow_up.papers import record_paper
from retinaq.services.operations.erasure import erase_rows
from retinaq.services.worklist import marks, proposals
from retinaq.services.worklist.referrals import Ending, end_referral
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import patient_marks, referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.corrections import corrections
from retinaq.shared.database.register import patients
from retinaq.shared.domain import Status, Tier
from retinaq.shared.jobs.backlog import end_jobs, requeue
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.corrections import operations, undoing
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage import retriage
from retinaq.shared.triage.episode import decision_of
from tests.stateful.desk import Desk
from tests.stateful.views import check_figures, check_views, spreadsheet
from tests.support.clinics import eye, graded, ungradable

RUNS = int(os.environ.get("STATEFUL_RUNS", "0"))
URGENCY = {tier: place for place, tier in enumerate(reversed(Tier))}
PRESSURE = {None: 0, "recall": 0, "dilated_exam": 0, "routine": 1, "immediate": 2}
TIER_FOR = {"routine": Tier.REFER, "immediate": Tier.URGENT}
OTHER_FINDINGS = {"vein occlusion": "immediate", "suspected glaucoma": "routine", "cataract": None}
ASSESSMENTS = {
    "healthy": graded(0),
    "moderate": graded(2),
    "oedema": graded(1, dme=2),
    "proliferative": graded(4),
    "blurred": ungradable(),
    "blurred and flagged": ungradable(flagged=True, referable=True),
    "no fundus": Assessment(status=Status.REJECTED, reason="not a fundus photograph"),
}
FROM_THE_HOSPITAL = [
    {"hospital": "General", "appointment_on": now().date()},
    {"attendance": "missed"},
    {"hospital_left_grade": 4, "treatment": "planned"},
    {"treatment": "laser"},
]

picks = st.sampled_from(range(12))
ids = st.sampled_from(["P1", "P2", "P3"])
sides = st.sampled_from(["left", "right"])
names = st.sampled_from([None, None, "Asha", "Ravi"])
results = st.sampled_from(["healthy"] * 6 + list(ASSESSMENTS))
days = st.sampled_from([None, None, None, "2020-03-01"])
eyes = st.sampled_from([0, 0, 4, 2, {"gradability": "ungradable"}])


@dataclass(frozen=True)
class Alarm:
    """What a clinician found on a photograph, by this test's own account."""

    calls_for: str
    acted_on: bool
    excused_in: int | None  # the episode in which the reader chose a milder referral, and said why


class Records(RuleBasedStateMachine):
    def __init__(self, backend):
        super().__init__()
        self.leaving = ExitStack()
        connection = self.leaving.enter_context(backend.database.write(durable=False))
        self.leaving.callback(connection.rollback)
        self.desk, self.connection = Desk(backend, connection), connection
        self.episodes, self.jobs, self.checked = {}, {}, {}
        self.steps_taken = 0
        self.alarms = defaultdict(list)  # by job
        self.decided_in = {}  # the episode in which each job was last decided
        self.told = defaultdict(set)  # by episode, the advice of its slips
        self.undoable = []
        self.referable_unseen = set()  # episodes that may rightly have an open referral and no photograph

    def teardown(self):
        self.leaving.close()

    @initialize(second_read=st.booleans(), found=st.tuples(results, results), read=eyes)
    def begin_with_two_patients_and_a_reading(self, second_read, found, read):
        self.desk.set_rules(second_read=second_read, audit_percent=0)
        for patient, result in zip(("P1", "P2"), found, strict=True):
            self.desk.grade(self.desk.upload(patient=patient, eye="left"), ASSESSMENTS[result])
            self.desk.grade(self.desk.upload(patient=patient, eye="right"), ASSESSMENTS["healthy"])
        self.look()
        self.read(0, read, 0, None, None, agreed=True)

    def look(self):
        self.episodes, self.jobs = self.desk.episodes(), self.desk.jobs()
        self.referable_unseen |= {episode.id for episode in self.episodes.values() if episode.sudden_loss}

    @staticmethod
    def pick(rows, number):
        return list(rows.values())[number % len(rows)]

    def sudden_loss(self):
        return {row.patient for row in self.episodes.values() if row.sudden_loss}

    @contextmanager
    def no_act(self):
        """Silence is no act, and neither is a new photograph or its first result."""
        before = self.episodes
        yield
        self.look()
        for episode in before.values():
            if episode.tier in (Tier.URGENT, Tier.REFER):
                assert URGENCY[self.episodes[episode.id].tier] >= URGENCY[episode.tier]
                assert self.episodes[episode.id].referral_id == episode.referral_id

    def correct(self, operation, *arguments, site=None, **options):
        """Make a correction, check what it reports, and remember how things stood before it."""
        before, rows = self.episodes, spreadsheet(self.desk, list(self.episodes.values()))
        owners = {job.id: (job.episode_id, job.eye) for job in self.jobs.values()}
        try:
            corrected = operation(Register(self.connection, site or self.desk.batch.site_id), *arguments, **options)
        except Refusal:
            return False
        self.look()
        event(f"made: {operation.__name__}")
        fell = {e.id for e in self.episodes.values() if e.id in before and URGENCY[e.tier] < URGENCY[before[e.id].tier]}
        assert {one.episode for one in corrected.lowered if one.after} == fell
        if corrected.id:
            self.undoable.append((corrected.id, site or self.desk.batch.site_id, self.steps_taken, rows, owners))
        for gone in before.keys() - self.episodes.keys():
            self.told[corrected.episode_id] |= self.told.pop(gone, set())
        return True

    @rule(
        patient=st.none() | ids,
        side=st.none() | sides,
        name=names,
        day=days,
        sudden=st.sampled_from([None] * 4 + [True]),
        result=st.none() | results,
    )
    def upload(self, patient, side, name, day, sudden, result):
        with self.no_act():
            job = self.desk.upload(
                patient=patient, eye=side, name=patient and name, captured_on=day, sudden_loss=sudden
            )
            if result:
                self.desk.grade(job, ASSESSMENTS[result])
        assert not sudden or self.episodes[self.jobs[job].episode_id].tier is Tier.URGENT

    @rule(patient=ids, sudden=st.sampled_from([None, True]))
    def send_a_row_with_no_photograph(self, patient, sudden):
        before = self.sudden_loss()
        self.desk.send_row(patient=patient, sudden_loss=sudden)
        self.look()
        assert before <= self.sudden_loss()

    @precondition(lambda self: self.jobs)
    @rule(
        rows=st.dictionaries(
            picks, st.tuples(ids, names, st.sampled_from([None] * 3 + [True, False])), min_size=1, max_size=4
        )
    )
    def mend_the_manifest(self, rows):
        before = self.sudden_loss() - {None}
        said = {self.pick(self.jobs, number): row for number, row in rows.items()}
        self.desk.send_manifest(
            (job, {"patient": p, "name": name, "sudden_loss": s}) for job, (p, name, s) in said.items()
        )
        self.look()
        if all(sudden is None for _, _, sudden in said.values()):
            assert before <= self.sudden_loss()

    @precondition(lambda self: self.jobs)
    @rule(pair=st.permutations(["P1", "P2", "P3"]))
    def swap_two_ids_in_the_manifest(self, pair):
        swapped = {pair[0]: pair[1], pair[1]: pair[0]}
        owners = {job: self.episodes[job.episode_id].patient for job in self.jobs.values() if job.episode_id}
        self.desk.send_manifest((job, {"patient": swapped[owner]}) for job, owner in owners.items() if owner in swapped)

    @precondition(lambda self: self.jobs)
    @rule()
    def send_a_manifest_of_telephone_numbers(self):
        with self.no_act():
            self.desk.send_manifest((job, {"phone": "555"}) for job in self.jobs.values())

    @precondition(lambda self: self.jobs)
    @rule(job=picks, patient=st.none() | ids | ids)
    def move_or_detach_a_photograph(self, job, patient):
        job, before = self.pick(self.jobs, job), self.sudden_loss() - {None}
        if patient:
            self.correct(operations.move_photograph, job.id, patient)
            assert self.episodes[self.jobs[job.id].episode_id].patient == patient
        else:
            self.correct(operations.detach_photograph, job.id)
        assert before <= self.sudden_loss()

    @precondition(lambda self: self.jobs)
    @rule(job=picks, side=sides)
    def change_an_eye(self, job, side):
        self.correct(operations.change_eye, self.pick(self.jobs, job).id, side)

    @precondition(lambda self: self.episodes)
    @rule(episode=picks, patient=ids | st.just("P4"))
    def rename_or_merge(self, episode, patient):
        episode = self.pick(self.episodes, episode)
        own = [job.id for job in self.jobs.values() if job.episode_id == episode.id]
        self.correct(operations.correct_id, episode.id, patient, site=episode.site_id)
        assert len({self.jobs[job].episode_id for job in own}) <= 1
        assert patient in self.sudden_loss() or not episode.sudden_loss

    @precondition(lambda self: any(episode.variant for episode in self.episodes.values()))
    @rule(patient=st.none() | ids | st.just("P5"), agreeing=st.booleans())
    def decide_who_it_is(self, patient, agreeing):
        episode = next(episode for episode in self.episodes.values() if episode.variant)
        if patient:
            made = self.correct(
                operations.different_person, episode.patient_id, patient, join=agreeing, site=episode.site_id
            )
        else:
            made = self.correct(operations.same_person, episode.patient_id, adopt=agreeing, site=episode.site_id)
        assert (patient or episode.patient) in self.sudden_loss() or not (made and episode.sudden_loss)

    @precondition(lambda self: self.undoable)
    @rule()
    def undo(self):
        correction, site, made_at, rows, owners = self.undoable.pop()
        is_untouched = self.steps_taken == made_at + 1
        try:
            undoing.undo(Register(self.connection, site), correction)
        except Refusal:
            assert not is_untouched
            return
        event("undone")
        self.look()
        self.told.clear()
        if is_untouched:
            assert spreadsheet(self.desk, list(self.episodes.values())) == rows
            assert {job.id: (job.episode_id, job.eye) for job in self.jobs.values()} == owners

    @precondition(lambda self: self.episodes)
    @rule(
        episode=picks,
        left=eyes,
        right=eyes,
        other=st.sampled_from([None] * 5 + list(OTHER_FINDINGS)),
        action=st.sampled_from([None] * 6 + ["immediate", "recall"]),
        agreed=st.booleans(),
    )
    def read(self, episode, left, right, other, action, agreed):
        """For the first time, again, or to amend. If it is `agreed`, a second reader finds the same."""
        episode_id = self.pick(self.episodes, episode).id
        fields = {"left": eye(left), "right": eye(right), "action": action, "note": "My reason" if action else ""}
        for reader in self.desk.readers:
            try:
                saved = self.desk.read(reader, self.episodes[episode_id], **fields, other_findings=other and [other])
            except Refusal:
                continue
            self.look()
            decides = self.episodes[episode_id].decision_id == saved.id
            self.note_reading(episode_id, {"left": left, "right": right}, other, action, saved.action, decides)
            if decides or not agreed:
                break

    def note_reading(self, episode_id, found, other, chosen, action, decides):
        own = [job for job in self.jobs.values() if job.episode_id == episode_id]
        if not any(job.result_status in (Status.GRADED, Status.UNGRADABLE) for job in own):
            self.referable_unseen.add(episode_id)
        for job in own:
            if job.result_status is None and job.status is not Status.FAILED:
                continue
            if decides:
                self.alarms[job.id], self.decided_in[job.id] = [], job.result_status and episode_id
            if job.result_status is Status.REJECTED:
                continue
            levels = [
                {4: "immediate", 2: "routine"}.get(g)
                for side, g in found.items()
                if job.eye in (side, None) and g in (2, 4)
            ]
            levels += [OTHER_FINDINGS.get(other)]
            for level in filter(None, levels):
                excused_in = episode_id if PRESSURE[action] < PRESSURE[level] else None
                self.alarms[job.id].append(Alarm(level, decides or action == "immediate", excused_in))

    @precondition(lambda self: any(episode.referral_id for episode in self.episodes.values()))
    @rule(episode=picks, outcome=st.sampled_from(["treated", "seen", "declined", "unreachable", "open"]))
    def record_an_outcome(self, episode, outcome):
        episode = self.pick({e.id: e for e in self.episodes.values() if e.referral_id}, episode)
        try:
            end_referral(self.connection, self.desk.user, episode.referral_id, Ending(outcome=outcome))
        except Refusal:
            assert episode.advice == "recall"
            return
        if outcome == "open":
            self.referable_unseen.add(episode.id)
        self.look()
        episode = self.episodes[episode.id]
        if episode.state == "reviewed":
            self.amend_only_the_note(episode)

    @precondition(lambda self: any(episode.referral_id for episode in self.episodes.values()))
    @rule(episode=picks, said=st.sampled_from(FROM_THE_HOSPITAL))
    def follow_a_referral(self, episode, said):
        episode = self.pick({e.id: e for e in self.episodes.values() if e.referral_id}, episode)
        before = decision_of(episode).referral
        try:
            after = end_referral(self.connection, self.desk.user, episode.referral_id, Ending(**said))
        except Refusal:
            assert episode.advice == "recall"
            return
        self.referable_unseen.add(episode.id)
        if before.outcome == "open":
            assert (after.due_on, after.outcome == "open") == (
                before.due_on,
                "hospital" in said or "attendance" in said,
            )

    @precondition(lambda self: any(episode.patient for episode in self.episodes.values()))
    @rule(episode=picks, status=st.sampled_from(["dead", "dead", "moved", "opted_out", "active"]), back=st.booleans())
    def mark_a_patient(self, episode, status, back):
        episode = self.pick({e.id: e for e in self.episodes.values() if e.patient}, episode)
        tiers, was_open = {e.id: e.tier for e in self.episodes.values()}, self.open_referrals()
        for said in [status, "active"] if back else [status]:
            standing = marks.set_status(self.connection, self.desk.user, episode.id, marks.NewStatus(status=said))
            assert standing.patient_status == said
        self.look()
        assert {e.id: e.tier for e in self.episodes.values()} == tiers
        ended = {self.episodes[id_].patient_id for id_ in was_open - self.open_referrals()}
        assert ended <= ({episode.patient_id} if status == "dead" and not back else set())
        self.referable_unseen |= self.open_referrals() - was_open

    @precondition(lambda self: any(episode.patient for episode in self.episodes.values()))
    @rule(episode=picks, months=st.sampled_from([None, 1, 60]))
    def set_a_recall_interval(self, episode, months):
        episode = self.pick({e.id: e for e in self.episodes.values() if e.patient}, episode)
        with self.no_act():
            standing = marks.set_recall(self.connection, self.desk.user, episode.id, marks.NewRecall(months=months))
        is_put_off = (standing.next_screening_on - episode.started_on).days > 366
        assert is_put_off == (months == 60 and (episode.state, episode.advice) == ("reviewed", "recall"))

    def open_referrals(self):
        return {referral.episode_id for referral in self.desk.rows(referrals, referrals.c.outcome == "open")}

    @precondition(lambda self: self.jobs)
    @rule(job=picks, patient=ids, side=sides, accepted=st.booleans())
    def push_a_correction(self, job, patient, side, accepted):
        before, was_open = self.episodes, self.open_referrals()
        with self.desk.as_a_laptop():
            said = {"patient": patient, "eye": side, "sudden_loss": False}
            self.desk.send_manifest([(self.pick(self.jobs, job), said)])
        self.look()
        for episode in before.values():
            if episode.id in self.episodes and episode.tier is not Tier.AUDIT:
                assert URGENCY[self.episodes[episode.id].tier] >= URGENCY[episode.tier]
        assert was_open & self.episodes.keys() <= self.open_referrals()
        waiting = proposals.list_waiting(self.connection, self.desk.user).items
        assert {one.case for one in waiting} == {e.id for e in self.episodes.values() if e.held_tier}
        for one in waiting:
            if accepted:
                proposals.give_verdict(self.connection, self.desk.user, one.id, proposals.Verdict(verdict="accept"))
            else:
                self.referable_unseen.add(one.case)

    @rule(resident=ids, name=names, result=results)
    def move_the_batches_to_a_site_that_has_a_patient(self, resident, name, result):
        before, marked = self.sudden_loss(), len(self.desk.rows(patient_marks))
        self.desk.open_batch(f"Site {self.steps_taken}")
        self.desk.grade(self.desk.upload(patient=resident, name=name, eye="left"), ASSESSMENTS[result])
        self.look()
        owners = {job.id: self.episodes[job.episode_id].patient for job in self.jobs.values() if job.episode_id}
        self.desk.move_batches_here()
        self.look()
        for job, patient in owners.items():
            episode = self.episodes[self.jobs[job].episode_id]
            assert (episode.patient, episode.site_id) == (patient, self.desk.batch.site_id)
        assert (before <= self.sudden_loss(), len(self.desk.rows(patient_marks))) == (True, marked)
        self.undoable.clear()

    def amend_only_the_note(self, episode):
        [before] = spreadsheet(self.desk, [episode]).values()
        eyes = {side.value: result.reading for side, result in decision_of(episode).eyes.items()}
        with self.connection.begin_nested() as trial:
            self.desk.read(self.desk.user, episode, **eyes, note="Another note")
            [after] = spreadsheet(self.desk, [self.desk.episodes()[episode.id]]).values()
            assert (after["action"], after["outcome"]) == (before["action"], before["outcome"])
            trial.rollback()

    @precondition(lambda self: self.jobs)
    @rule(job=picks, result=st.none() | results | results)
    def grade_again_or_fail(self, job, result):
        this = jobs.c.id == self.pick(self.jobs, job).id
        requeue(self.connection, this)
        if result:
            self.desk.grade(self.pick(self.jobs, job).id, ASSESSMENTS[result])
        else:
            end_jobs(self.connection, this, Status.FAILED, "it stopped its worker")

    @precondition(lambda self: self.episodes)
    @rule(episode=picks)
    def hand_over_a_slip(self, episode):
        episode = self.pick(self.episodes, episode)
        record_paper(self.connection, episode, "slip")
        self.told[episode.id] = self.told[episode.id] - {"incomplete"} | {episode.advice}

    @precondition(lambda self: sum(bool(episode.patient) for episode in self.episodes.values()) > 1)
    @rule(episode=picks)
    def erase(self, episode):
        erased = self.pick({e.id: e for e in self.episodes.values() if e.patient}, episode)
        others = {e.id: (e.tier, e.referral_id) for e in self.episodes.values() if e.patient != erased.patient}
        erase_rows(self.connection, erased.patient_id)
        self.look()
        assert {id_: (self.episodes[id_].tier, self.episodes[id_].referral_id) for id_ in others} == others
        assert [row.before for row in self.desk.rows(corrections) if row.before] == []
        if not self.desk.rows(patients, patients.c.identifier == erased.patient):
            for identity in (json.loads(job.identity) for job in self.jobs.values()):
                assert erased.patient not in json.dumps(identity) or erased.patient in identity.get("former_ids", ())

    @invariant()
    def keep_the_safety_rules_and_agree(self):
        self.look()
        by_episode = defaultdict(list)
        for job in self.jobs.values():
            assert job.episode_id or (job.result_status is Status.REJECTED and not self.alarms[job.id])
            by_episode[job.episode_id].append(job)
        referred = self.desk.rows(referrals, referrals.c.outcome != "withdrawn")
        for episode in self.episodes.values():
            own = [referral for referral in referred if referral.episode_id == episode.id]
            self.check_alarms(episode, by_episode[episode.id], own)
            self.check_referrals(episode, by_episode[episode.id], own)
            retriage(self.connection, episode.id)
        assert self.desk.episodes() == self.episodes, "a stored decision was out of date"
        self.check_what_changed()
        self.steps_taken += 1

    def check_alarms(self, episode, own, referred):
        def is_at_least(tier):
            return URGENCY[episode.tier] >= URGENCY[tier]

        for job in own:
            if self.decided_in.get(job.id) != episode.id:
                assert is_at_least(Tier.URGENT if job.flagged else Tier.REFER if job.referable else Tier.CLEAR)
            for alarm in self.alarms[job.id]:
                if alarm.excused_in != episode.id:
                    assert is_at_least(TIER_FOR[alarm.calls_for])
                if alarm.acted_on and alarm.excused_in is None:
                    assert any(PRESSURE[referral.action] >= PRESSURE[alarm.calls_for] for referral in referred)
        if episode.sudden_loss and not episode.decision_id:
            assert episode.tier is Tier.URGENT
        if episode.tier is Tier.CLEAR and episode.state == "reviewed":
            assert all(self.decided_in.get(job.id) == episode.id for job in own if job.result_status is Status.GRADED)
        elif episode.tier is Tier.CLEAR:
            assert {job.eye for job in own if job.result_status is Status.GRADED} >= {"left", "right"}
            assert all(job.result_status for job in own)

    def check_referrals(self, episode, own, referred):
        still_open = [referral for referral in referred if referral.outcome == "open"]
        assert [referral.id for referral in still_open] in ([], [episode.referral_id])
        for referral in still_open:
            assert episode.advice != "recall"
            assert PRESSURE[episode.advice] >= PRESSURE[referral.action]
            if not own and referral.action != "dilated_exam":
                merged_away = self.referable_unseen - self.episodes.keys()
                assert episode.id in self.referable_unseen or merged_away, "it stayed behind its photographs"
        if episode.state == "reviewed":
            unmet = [referral for referral in referred if referral.outcome not in ("seen", "treated")]
            assert not unmet if episode.advice == "recall" else episode.referral_id

    def check_what_changed(self):
        if changed := [e for e in self.episodes.values() if self.checked.get(e.id) != e]:
            check_views(self.desk, changed)
            living = [e for e in self.episodes.values() if e.patient_status != "dead"]
            outdated = {e.id for e in living if self.told[e.id] - {e.advice} and not e.being_graded}
            if outdated:
                assert outdated <= {
                    e.id for e in call_list(self.connection, self.desk.user, CallQuery(show="changed")).items
                }
        self.checked = self.episodes

    @rule()
    def count(self):
        check_figures(self.desk)


@pytest.mark.portable
def test_no_order_of_events_loses_an_alarm_or_makes_two_views_disagree(app, backend):
    runs = settings(
        max_examples=RUNS or (60 if backend.database.is_sqlite else 15),
        stateful_step_count=20,
        derandomize=not RUNS,
        database=None,
        phases=[Phase.generate],  # a failure is at most 20 steps as it is, and shrinking it takes minutes
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    with app.test_request_context():
        run_state_machine_as_test(lambda: Records(backend), settings=runs)
