"""Two readers at once, on either database."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import open_next, press
from tests.support.clinics import eye, review

pytestmark = pytest.mark.portable


def test_two_readers_work_through_one_list_and_read_each_case_once(clinic, sign_in):
    cases = [clinic.screen(f"P{number}", left=4) for number in range(4)]
    pages = [sign_in("clinician", name) for name in ("asha", "ravi")]
    for page in pages:
        press(page, "n")
    for _ in range(2):
        for page in pages:
            expect(page.locator("#save")).to_be_enabled()
        opened = [page.url for page in pages]
        assert opened[0] != opened[1]
        for page in pages:
            press(page, "Enter")
        for page, url in zip(pages, opened, strict=True):
            expect(page).not_to_have_url(url)
    readers = [[read["reader"] for read in clinic.case(case)["reviews"]] for case in cases]
    assert sorted(readers) == [["Dr Asha"]] * 2 + [["Dr Ravi"]] * 2


def test_of_two_readings_sent_at_the_same_moment_one_is_saved(clinic):
    readers, together = [clinic.user(name) for name in ("asha", "ravi")], Barrier(2)
    for number in range(5):
        case = clinic.screen(f"P{number}", left=3)
        body = {"left": eye(3), "right": eye(0), "version": clinic.case(case)["version"]}

        def send(reader, case=case, body=body):
            together.wait()
            return reader.post(f"/cases/{case}/reviews", json=body).status_code

        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(send, readers)) == [201, 409]
        assert [len(clinic.case(case)[part]) for part in ("reviews", "referrals")] == [1, 1]


def test_a_reader_who_was_waiting_does_not_take_over_a_decided_case(clinic, sign_in):
    case, asha = clinic.screen("P1", left=4), clinic.user("asha")
    asha.put(f"/cases/{case}/claim").raise_for_status()
    ravi = sign_in("clinician", "ravi")
    ravi.clock.install()
    ravi.goto(f"/cases/{case}")
    expect(ravi.get_by_role("alert")).to_have_text("Dr Asha is reading this case.")
    review(asha, case, left=4).raise_for_status()
    ravi.clock.fast_forward("00:30")
    press(ravi, "l")
    expect(ravi.get_by_role("alert")).to_contain_text("This case has been decided since you opened it.")
    expect(ravi.locator("#save")).to_be_disabled()
    assert review(asha, case, left=3).status_code == 201


def test_a_first_reader_sees_and_mends_their_own_read(clinic, sign_in):
    clinic.rules(second_read=True)
    case = clinic.screen("P1", left=2)
    asha = sign_in("clinician", "asha")
    open_next(asha)
    press(asha, "l 1 Enter")
    asha.get_by_role("link", name="Open it again").click()
    expect(asha.locator("[data-side=left]").get_by_label("1 Mild")).to_be_checked()
    asha.wait_for_load_state()
    press(asha, "l 2")
    asha.get_by_role("button", name="Amend your read").click()
    expect(asha.locator("#done")).to_contain_text("Your amendment is saved")
    assert clinic.case(case)["state"] == "second_read"
    assert review(clinic.user("ravi"), case, left=2).json()["state"] == "reviewed"
