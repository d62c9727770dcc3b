"""Two laptops and a centre follow one patient up, in any order. `SYNC_RUNS=100` tries that many seeds."""

import os
import random

import pytest

from tests.services.sync.test_follow_up import day, waiting

SAID = [
    *({"outcome": outcome} for outcome in ("open", "seen", "unreachable", "declined")),
    *({"hospital": name, "appointment_on": day(days)} for name, days in (("General", 1), ("Eye", 2))),
    {"attendance": "missed"},
    {"hospital_left_grade": 4, "treatment": "planned"},
    {"treatment": "laser"},
]
OWN = {"id", "episode_id", "review_id", "closed_at"}


def follow_up(installation):
    case = installation.case_of("P1")
    referral = {name: value for name, value in case["referrals"][-1].items() if name not in OWN}
    return case["tier"], case["patient_status"], case["recall_months"], referral


def act(installation, chance):
    case = installation.case_of("P1")
    method, path, body = chance.choice(
        [
            *[("PATCH", f"/referrals/{case['referrals'][-1]['id']}", chance.choice(SAID))] * 2,
            ("PUT", "/cases/1/status", {"status": chance.choice(["dead", "moved", "opted_out", "active"])}),
            ("PUT", "/cases/1/recall", {"months": chance.choice([None, 3, 6, 24])}),
        ]
    )
    installation.admin.request(method, path, json=body).raise_for_status()


def settle_one(centre, chance):
    for proposal in waiting(centre)[:1]:
        verdict = {"verdict": chance.choice(["accept", "decline"])}
        centre.admin.post(f"/proposals/{proposal['id']}/verdict", json=verdict).raise_for_status()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNC_RUNS", "2"))))
def test_all_three_end_with_the_same_follow_up_and_an_uploader_alone_ends_nothing(programme, centre, seed):
    chance, laptops = (
        random.Random(seed),
        [programme.laptop(), programme.laptop("clinician" if seed % 2 else "uploader")],
    )
    for laptop in laptops:
        laptop.screen("P1", left=4)
        laptop.read("P1", left=4)
        laptop.push()
    centre.grade(P1=4)
    for _ in range(14):
        where = chance.choice([centre, *laptops])
        if chance.random() < 0.6:
            act(where, chance)
        elif where is centre:
            settle_one(centre, chance)
        else:
            _, status, _, referral = follow_up(centre)
            where.push()
            if where is laptops[0]:
                assert follow_up(centre)[1] in (status, "active")
                assert referral["outcome"] != "open" or follow_up(centre)[3]["outcome"] == "open"
    for _ in range(3):
        for laptop in laptops:
            laptop.push()
        while waiting(centre):
            settle_one(centre, chance)
    assert [follow_up(laptop) for laptop in laptops] == [follow_up(centre)] * 2
