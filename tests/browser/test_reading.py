import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from scipy.spatial.distance import pdist
from skimage.color import rgb2lab

from tests.browser.chromium import fill_sign_in, open_next, press
from tests.support.clinics import BLEED, PASSWORD, SIDE, graded, pictures
from tests.support.jobs import finish_job
from tests.support.photograph_files import numbered_jpeg, retina, saved
from tests.support.stack import wait_for
from tests.support.uploads import await_batch

PIXELS = """([canvas, box]) => {
  const scale = canvas.height / box.pop(), left = (canvas.width - canvas.height) / 2;
  const [x, y, right, bottom] = box.map((value) => value * scale);
  return [...canvas.getContext("2d").getImageData(left + x, y, right - x, bottom - y).data];
}"""


def await_pixels(page, box, holds):
    """Wait until the RGB pixels that the right eye's canvas shows of a box of the photograph satisfy `holds`."""
    canvas = page.locator("[data-side=right] canvas").element_handle()
    for _ in range(200):
        if holds(np.reshape(page.evaluate(PIXELS, [canvas, [*box, SIDE]]), (-1, 4))[:, :3]):
            return
        page.wait_for_timeout(50)
    raise AssertionError("the canvas never showed it")


def test_from_upload_to_letter_with_three_readers_on_the_real_stack(stack, open_page, tmp_path):
    """Whatever the model makes of the photographs, the readers overrule it."""
    stack.client.patch("/api/v1/programme", json={"second_read": True}).raise_for_status()
    site = stack.client.post("/api/v1/sites", json={"name": "Browser journey"}).json()["id"]

    def signed_in(username):
        user = {"username": username, "name": f"Dr {username.title()}", "roles": ["clinician"], "site_ids": [site]}
        stack.client.post("/api/v1/users", json=user | {"password": PASSWORD}).raise_for_status()
        page = open_page(stack.url)
        page.goto("/")
        fill_sign_in(page, username, PASSWORD)
        return page

    asha = signed_in("asha")
    for side in ("left", "right"):
        (tmp_path / f"J1_{side}.jpg").write_bytes(numbered_jpeg(f"journey {side}"))
    asha.get_by_role("link", name="Upload", exact=True).click()
    asha.set_input_files("#files", sorted(tmp_path.iterdir()))
    asha.get_by_label("Batch name").fill("Journey")
    asha.get_by_role("button", name="Upload", exact=True).click()
    asha.wait_for_url(re.compile("/batches/"), timeout=120_000)
    await_batch(stack.client, int(asha.url.rpartition("/")[2]))

    asha.goto("/worklist")
    asha.get_by_role("link", name="J1").click()
    expect(asha.locator("#save")).to_be_enabled()
    case = asha.url
    press(asha, "r 0 l 4 Enter")
    expect(asha.get_by_text("No other case is waiting")).to_be_visible()

    ravi = signed_in("ravi")
    open_next(ravi)
    expect(ravi.locator("#readings")).to_contain_text("withheld")
    assert "Dr Asha" not in ravi.content()
    press(ravi, "r 0 l 2 Enter")
    expect(ravi.get_by_text("No other case is waiting")).to_be_visible()

    lena = signed_in("lena")
    open_next(lena)
    expect(lena.locator("#disagreement")).to_contain_text(re.compile("Dr Asha.*left PDR.*Dr Ravi.*left moderate", re.S))
    press(lena, "r 0 l 3 Enter")
    expect(lena.get_by_text("No other case is waiting")).to_be_visible()
    stack.client.patch("/api/v1/programme", json={"second_read": False}).raise_for_status()

    lena.goto(case)
    lena.get_by_role("link", name="Letter").click()
    for words in ("Severe non-proliferative", "See an eye doctor at once", "Read by Dr Lena", "not ruled out"):
        expect(lena.locator("article")).to_contain_text(words)
    assert lena.locator("article img").evaluate_all("(all) => all.map((img) => img.naturalWidth > 0)") == [True, True]


def test_a_whole_review_from_the_keyboard_with_the_next_case_loaded_ahead(clinic, sign_in):
    confirmed, overruled = clinic.screen("P1", left=4), clinic.screen("P2", left=3)
    page = sign_in("clinician")
    with page.expect_request(clinic.case(overruled)["photographs"][0]["preview"]):
        open_next(page)
    expect(page.locator("[data-side=left]")).to_contain_text("20 haemorrhages in 4 quadrants")
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("P2")
    expect(page.locator("#save")).to_be_enabled()

    press(page, "r a l 2 d t")
    expect(page.get_by_label("Routine referral")).to_be_checked()
    press(page, "o Space Escape f f n Enter")
    expect(page.get_by_role("alert")).to_contain_text("Say in the note")
    page.keyboard.type("Seen last week, 4 injections")
    press(page, "Enter")
    expect(page.get_by_text("No other case is waiting")).to_be_visible()

    [first], [second] = (clinic.case(case)["reviews"] for case in (confirmed, overruled))
    assert (first["reading"]["left"]["grade"], first["reading"]["action"]) == (4, "immediate")
    assert second["reading"]["left"] == {"gradability": "gradable", "grade": 2, "dme": 1, "treatment": "stable"}
    assert (second["reading"]["right"]["gradability"], second["reading"]["action"]) == ("absent", "recall")
    assert (second["other_findings"], second["note"]) == (["cataract"], "Seen last week, 4 injections")


def test_enter_alone_does_not_clear_a_patient_whom_the_model_suspects(clinic, sign_in, assert_accessible):
    case = clinic.screen("P1", left=graded(1, flagged=True, referable=True))
    page = sign_in("clinician")
    open_next(page)
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a grade for the left eye.")
    assert_accessible(page)
    press(page, "l 1 Enter")
    expect(page.get_by_text("No other case is waiting")).to_be_visible()
    assert clinic.case(case)["tier"] == "clear"


def test_two_readers_at_once_never_share_a_case(clinic, sign_in):
    first, _ = clinic.screen("P1", left=4), clinic.screen("P2", left=3)
    asha, ravi = sign_in("clinician", "asha"), sign_in("clinician", "ravi")
    open_next(asha)
    open_next(ravi)
    assert [page.locator("h1").inner_text() for page in (asha, ravi)] == ["P1", "P2"]

    ravi.goto(f"/cases/{first}")
    expect(ravi.get_by_role("alert")).to_have_text("Dr Asha is reading this case.")
    expect(ravi.locator("#save")).to_be_disabled()

    wait_for(lambda: clinic.case(first + 1)["claimant"] is None)
    press(asha, "s")
    expect(asha.locator("h1")).to_have_text("P2")
    wait_for(lambda: clinic.case(first)["claimant"] is None)


def test_a_new_urgent_case_appears_without_a_reload(clinic, sign_in):
    page = sign_in("clinician")
    expect(page.locator("#urgent")).to_have_text("0 urgent unread")
    page.evaluate("window.sameLoad = true")
    clinic.screen("<i>P9</i>", left=4)
    expect(page.locator("tbody th a")).to_have_text("<i>P9</i>")
    expect(page.locator("#urgent")).to_have_text("1 urgent unread")
    assert page.evaluate("window.sameLoad")


def test_the_viewer_marks_lesions_filters_colour_and_zooms_to_the_original(clinic, backend, sign_in):
    [job] = clinic.camp().post([("file", ("P1_right.tif", saved(retina(), "TIFF")))]).json()["jobs"]
    finish_job(backend, job["id"], graded(3), pictures())
    page = sign_in("clinician")
    open_next(page)
    around = np.add(BLEED, [-6, -6, 6, 6]).tolist()

    def marked(pixels):
        return (pixels[:, 2] - pixels[:, 0] > 30).any()

    await_pixels(page, around, marked)
    await_pixels(page, [180, 300, 210, 330], lambda pixels: not marked(pixels))
    press(page, "Shift+Digit2")
    await_pixels(page, around, lambda pixels: not marked(pixels))
    press(page, "v")
    await_pixels(page, around, lambda pixels: (pixels[:, 0] == pixels[:, 2]).all() and pixels.mean() > 50)
    press(page, "v")
    plain = retina()[around[1] : around[3], around[0] : around[2], 1].std()
    await_pixels(page, around, lambda pixels: (pixels[:, 0] != pixels[:, 2]).any() and pixels[:, 1].std() > 1.3 * plain)
    press(page, "z")
    expect(page.locator("[data-side=right] .zoom")).to_have_text(re.compile(r"^[1-9]\d\d% · original"))


def test_overlay_colours_stay_apart_under_colour_blindness(clinic, sign_in):
    case = clinic.screen("P1")
    page = sign_in("clinician")
    page.goto(f"/cases/{case}")
    page.evaluate("""() => {
      const marks = [...document.querySelectorAll(".layer")].map((l) => getComputedStyle(l).getPropertyValue("--mark"));
      const stops = [...marks, "#c8552d"].map((colour, i) => `${colour} ${10 * i}px ${10 * i + 10}px`);
      document.querySelector(".masthead").style.background = `linear-gradient(to right, ${stops})`;
    }""")
    for kind in ("none", "protanopia", "deuteranopia", "tritanopia"):
        session = page.context.new_cdp_session(page)
        session.send("Emulation.setEmulatedVisionDeficiency", {"type": kind})
        strip = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 70, "height": 2}))).convert("RGB")
        session.detach()
        six_layers_and_a_fundus = rgb2lab(np.asarray(strip)[0, 5::10])
        assert pdist(six_layers_and_a_fundus).min() > 20, kind


def test_a_search_leaves_the_open_tab_and_shows_the_telephone_number(clinic, sign_in):
    clinic.screen("P1", name="Lakshmi Narayanan", phone="98765 43210")
    page = sign_in("coordinator")
    page.goto("/worklist?tier=urgent")
    page.get_by_role("searchbox").fill("9876543210")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="Lakshmi")).to_contain_text("98765 43210")
    page.locator("#tier-urgent").click()
    page.get_by_role("link", name="Search every case").click()
    page.get_by_role("link", name="Lakshmi").click()
    expect(page.locator(".patient")).to_contain_text("98765 43210")
