"""That every view of an episode says the same."""

import json
import uuid

from retinaq.services.follow_up.call_lists import CallQuery, call_list
from retinaq.services.follow_up.documents import compose
from retinaq.services.intake import camp
from retinaq.services.intake.schemas import VisitQuery
from retinaq.services.programme.dashboard import dashboard
from retinaq.services.programme.exports.fhir import Naming, fhir_bundle
from retinaq.services.programme.exports.table import screenings_csv
from retinaq.services.worklist.episodes import Scope
from retinaq.services.worklist.listing import WorklistQuery, worklist
from retinaq.services.worklist.reports import load_reports
from retinaq.shared.triage.episode import decision_of
from tests.support.camps import read_csv

LISTS = {"open": "open", "declined": "lost", "unreachable": "lost", "seen": "done", "treated": "done", "died": None}
ACTIONS_OF_TIER = {
    "urgent": {"immediate"},
    "refer": {"immediate", "routine"},
    "ungradable": {"dilated_exam", ""},
    "audit": {""},
    "clear": {"recall"},
}
WORDS = {  # on a paper, in FHIR, and as a step
    "immediate": ("at once. Sight", "Refer at once", "refer_now"),
    "routine": ("See an eye doctor by", "Routine referral", "refer"),
    "dilated_exam": ("dilated eye examination", "Dilated examination", "dilated_exam"),
    "recall": ("No referral is needed", "Recall", "recall"),
}


def spreadsheet(desk, episodes):
    return {
        int(row["case"]): row
        for row in read_csv("".join(screenings_csv(load_reports(desk.connection, episodes), []))[1:])
    }


def check_views(desk, episodes):
    """Each is held against the spreadsheet, and that against the tier."""
    connection, user = desk.connection, desk.user
    rows = spreadsheet(desk, episodes)
    listed = {entry.id: entry for entry in worklist(connection, user, WorklistQuery(state="any")).items}
    visits = {visit.episode: visit for visit in camp.visits(connection, desk.batch.id, VisitQuery()).items}
    shown = {LISTS[row["outcome"]] for row in rows.values() if row["outcome"]} - {None} | {"open"}
    calls = {
        show: {entry.id: entry for entry in call_list(connection, user, CallQuery(show=show)).items} for show in shown
    }
    for episode in episodes:
        row, entry = rows[episode.id], listed[episode.id]
        assert (entry.tier, entry.reason, entry.state) == (row["tier"], row["reason"], row["state"])
        amendment_under_way = row["state"] in ("second_read", "arbitration") and row["read_on"]
        assert row["action"] in ACTIONS_OF_TIER[row["tier"]] or amendment_under_way
        assert [show for show in calls if episode.id in calls[show]] == (
            [LISTS[row["outcome"]]] if LISTS.get(row["outcome"]) else []
        )
        if LISTS.get(row["outcome"]) and row["action"]:
            call = calls[LISTS[row["outcome"]]][episode.id]
            assert (call.action, str(call.due_on), call.tier) == (row["action"], row["due_on"], row["tier"])
        if visit := visits.get(episode.id):
            assert (visit.tier, visit.reason, "; ".join(visit.steps)) == (row["tier"], row["reason"], row["steps"])
            assert (visit.advice == "done") == (row["tier"] in ("audit", "clear"))
        _check_papers(desk, episode, row)
        _check_follow_up(desk, episode, row)


def _check_follow_up(desk, episode, row):
    def is_on(show):
        return bool(call_list(desk.connection, desk.user, CallQuery(show=show, case=episode.id)).items)

    attended = row["outcome"] in ("seen", "treated")
    assert (row["attendance"] == "attended") == attended
    assert attended or not (row["treatment"] or row["hospital_left_grade"])
    assert row["outcome"] == "treated" or row["treatment"] != "laser"
    assert row["outcome"] != "died" or row["patient_status"] == "dead"
    if row["outcome"] == "unreachable":
        assert is_on("escalated") == (decision_of(episode).referral.action == "immediate")
    if row["patient_status"] != "active":
        assert not is_on("recall")


def _check_papers(desk, episode, row):
    slip, letter = (compose(desk.connection, desk.user, episode, kind, "en") for kind in ("slip", "letter"))
    assert (slip.action, slip.advice, slip.reader) == (letter.action, letter.advice, letter.reader)
    assert [eye.findings for eye in slip.eyes] == [eye.findings for eye in letter.eyes]
    assert (slip.action or "") == row["action"]
    assert row["reader"] in slip.reader
    assert len(slip.steps) == row["steps"].count("retake")
    for eye, side in zip(slip.eyes, ("right", "left"), strict=True):
        assert ("Proliferative retinopathy" in eye.findings) == (row[f"{side}_grade"] == "4")
    if not row["action"]:
        assert not any(words[0] in slip.advice for words in WORDS.values())
        return
    on_paper, in_fhir, step = WORDS[row["action"]]
    assert on_paper in slip.advice
    assert row["due_on"] in slip.advice or row["action"] == "immediate"
    assert step in row["steps"].split("; ") or row["outcome"] in ("seen", "treated")
    if episode.patient:
        naming = Naming(uuid.NAMESPACE_OID, {})
        bundle = json.loads("".join(fhir_bundle(load_reports(desk.connection, [episode]), naming)))
        assert bundle["entry"][-1]["resource"]["conclusion"].startswith(in_fhir)


def check_figures(desk):
    rows = spreadsheet(desk, list(desk.episodes().values())).values()
    figures = dashboard(desk.connection, desk.user, Scope())
    assert figures.screenings == len(rows)
    for outcome in LISTS:
        assert figures.referrals[outcome] == sum(row["outcome"] == outcome for row in rows)
    pathways = figures.pathways.values()
    assert sum(one.attended for one in pathways) == sum(row["attendance"] == "attended" for row in rows)
    assert sum(one.booked for one in pathways) == sum(bool(row["appointment_on"]) for row in rows)
    for tier, backlog in figures.backlog.items():
        assert backlog.waiting == sum(row["tier"] == tier and row["state"] != "reviewed" for row in rows)
