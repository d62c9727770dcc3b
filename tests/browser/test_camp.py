"""The Camp page, where photographs are sent one at a time while the patient waits."""

import pytest
from playwright.sync_api import expect

from retinaq.shared.database.batches import jobs
from tests.browser.chromium import PHONE, TABLET, fill_sign_in
from tests.support.camps import BLURRED, SEVERE, Camp, photograph
from tests.support.clinics import PASSWORD, graded, pictures
from tests.support.jobs import finish_job, rows
from tests.support.photograph_files import numbered_jpeg
from tests.support.servers import free_port
from tests.support.stack import up, wait_for


@pytest.fixture
def camp(clinic):
    return clinic.camp("Madurai")


def send(page, data, patient=None, eye=None):
    if patient:
        page.get_by_label("Patient ID").fill(patient)
    if eye:
        page.get_by_role("combobox", name="Eye").select_option(eye)
    page.get_by_label("Photograph").set_input_files({"name": "IMG.jpg", "mimeType": "image/jpeg", "buffer": data})
    page.get_by_role("button", name="Grade it now").click()


def patient_row(page, patient):
    return page.get_by_role("row").filter(has=page.locator("th > bdi", has_text=patient))


def test_the_list_follows_a_retake(sign_in, camp, backend, assert_accessible):
    [blurred] = camp.send("7_left.jpg")
    page = sign_in("coordinator")
    page.goto("/live")
    row = patient_row(page, "7")
    expect(row).to_contain_text("Wait")
    finish_job(backend, blurred, BLURRED)
    expect(row.locator(".advice")).to_have_text(["Retake the right eye", "Retake the left eye"])
    expect(row).to_contain_text("left eye: poor photograph (out of focus)")
    assert_accessible(page)

    send(page, photograph(2), "7", "left")
    expect(row).to_contain_text("Wait")
    finish_job(backend, camp.jobs()["7/IMG.jpg"]["id"])
    page.on("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Has no right eye").click()
    expect(row.locator(".advice")).to_have_text("Done")


def test_a_photograph_goes_to_the_batch_and_site_that_the_page_names(sign_in, clinic, camp):
    clinic.camp("Theni").send("7_left.jpg")
    page = sign_in("uploader")
    page.goto("/live")
    expect(page.locator("#where")).to_contain_text("Patients of Theni")
    with page.expect_navigation():
        page.get_by_role("combobox", name="Batch").select_option(str(camp.id))
    Camp(clinic.admin, site="Salem")  # a colleague's upload
    page.get_by_role("link", name="Camp", exact=True).click()
    expect(page.locator("#where")).to_contain_text("Patients of Madurai")
    send(page, photograph(1), "7", "left")
    expect(page.locator("#done")).to_have_text("Sent the left eye of patient 7.")
    assert camp.who() == {"7/IMG.jpg": ("7", "left")}


def test_the_id_is_typed_once_and_a_slow_or_failed_send_loses_nothing(sign_in, camp):
    page, held = sign_in("uploader"), []
    page.goto("/live")
    patient = page.get_by_label("Patient ID")
    send(page, photograph(1), "7", "left")
    expect(page.get_by_role("combobox", name="Eye")).to_have_value("right")
    send(page, photograph(2))
    expect(patient).to_have_value("")
    assert [(job["patient"], job["eye"]) for job in camp.get("/jobs")["items"]] == [("7", "left"), ("7", "right")]

    page.route("**/images", lambda route: held.append(route))
    send(page, photograph(3), "8", "left")
    expect(page.locator("#sending")).to_contain_text("Sending the left eye of patient 8")
    patient.fill("9")
    held.pop().continue_()
    expect(page.locator("#done")).to_contain_text("patient 8")
    expect(patient).to_have_value("9")

    send(page, photograph(4), eye="left")
    expect(page.locator("#sending")).to_contain_text("patient 9")
    held.pop().abort()
    page.unroute("**/images")
    send(page, photograph(5), "10", "left")
    expect(patient_row(page, "10")).to_be_visible()  # so the list has refreshed since
    expect(page.get_by_role("alert")).to_contain_text("the left eye of patient 9 may not have arrived")
    send(page, photograph(4), "9", "left")
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize("viewport", [PHONE, TABLET])
def test_every_kind_of_row_fits_a_small_screen(sign_in, camp, backend, assert_accessible, viewport):
    severe, blurred = camp.send("1_L", "1_R", name="Lakshminarayanan Venkatasubramaniam")
    finish_job(backend, severe, SEVERE)
    finish_job(backend, blurred, BLURRED)
    [copy] = camp.post([("file", ("2_R", photograph("1_R")))]).json()["jobs"]
    finish_job(backend, copy["id"])
    camp.apply("patient,sudden loss\n3,yes")
    camp.send("x", patient="1", name="Ravi")
    page = sign_in("coordinator", viewport=viewport)
    page.goto("/live")
    expect(page.get_by_role("row", name="Ravi").locator(".advice").last).to_have_text("Check who it is")
    expect(page.get_by_role("row", name="Lakshmi").locator(".advice")).to_have_text(
        ["Refer now", "Retake the right eye"]
    )
    expect(patient_row(page, "2")).to_contain_text("someone else's")
    expect(patient_row(page, "3").locator(".advice")).to_have_text(["Refer now", "Not photographed"])
    assert patient_row(page, "2").locator(".why").bounding_box()["width"] > 250
    assert patient_row(page, "2").locator("th").bounding_box()["width"] > 120
    page.get_by_text("Start a new batch").click()
    assert_accessible(page)


@pytest.mark.parametrize(("answer", "then"), [("left", "Done"), ("right", "Retake the left eye")])
def test_an_uploader_sees_which_side_is_in_doubt_and_settles_it(
    sign_in, camp, backend, assert_accessible, answer, then
):
    doubtful, right = camp.send("7_left.jpg", "7_right.jpg")
    finish_job(backend, doubtful, graded(0, eye="right", eye_confident=True), pictures())
    finish_job(backend, right)
    page = sign_in("uploader", viewport=PHONE)
    page.goto("/live")
    row = patient_row(page, "7")
    expect(row).to_contain_text("7_left.jpg is given as the left eye, but looks like a right eye")
    row.get_by_role("img").scroll_into_view_if_needed()
    expect(row.get_by_role("img")).to_have_js_property("naturalWidth", 512)
    assert_accessible(page)
    row.get_by_role("button", name=f"It is the {answer} eye").click()
    expect(row.locator(".advice")).to_have_text(then)
    assert camp.problems() == []


def test_a_phone_starts_a_batch_and_has_a_photograph_graded_over_tls(browser, tmp_path):
    port = free_port()
    with up(tmp_path, "--tls-port", port, "--tls-host", "127.0.0.1", "--workers", 1) as stack:
        nurse = {"username": "nurse", "name": "Nurse", "password": PASSWORD, "roles": ["uploader"], "all_sites": True}
        stack.client.post("/api/v1/users", json=nurse).raise_for_status()
        with browser.new_context(
            base_url=f"https://127.0.0.1:{port}", viewport=PHONE, ignore_https_errors=True
        ) as phone:
            page = phone.new_page()
            page.goto("/live")
            fill_sign_in(page, "nurse", PASSWORD)
            page.goto("/live")
            page.get_by_label("Site").fill("Melur")
            page.get_by_role("button", name="Start").click()
            expect(page.locator("#where")).to_contain_text("Patients of Melur")
            send(page, numbered_jpeg(1), "7", "left")
            expect(page.locator("#done")).to_contain_text("Sent the left eye")
            wait_for(lambda: rows(stack.backend, jobs)[0].result_id)
            expect(patient_row(page, "7")).to_contain_text("Retake the right eye")


def test_a_programme_wide_id_goes_to_its_patient_and_not_to_the_next(sign_in, camp, clinic):
    page = sign_in("uploader")
    page.goto("/live")
    for patient, number in (("7", "943 476 5919"), ("8", None)):
        if number:
            page.get_by_label("Programme-wide ID").fill(number)
        send(page, photograph(patient), patient, "left")
        expect(page.locator("#done")).to_contain_text(f"of patient {patient}")
    assert [clinic.case(case)["programme_id"] for case in (1, 2)] == ["9434765919", None]
