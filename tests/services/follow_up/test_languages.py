import pytest

from retinaq.services.follow_up.languages import tag_of


@pytest.mark.parametrize(
    ("typed", "tag"),
    [("Tamil", "ta"), (" URDU ", "ur"), ("Lao", "lo"), ("pt_br", "pt-BR"), ("zh-hant", "zh-Hant"), ("Tamill", None)],
)
def test_a_language_is_known_by_its_name_or_its_tag(typed, tag):
    assert tag_of(typed) == tag


def test_a_slip_opens_in_the_patients_language_or_else_the_sites_and_a_letter_in_english(clinic):
    for language in ("ta", "hi"):
        clinic.admin.put(f"/wordings/{language}", json={}).raise_for_status()
    said = {"P1": "தமிழ்", "P2": "tamil", "P3": "Telugu", "P4": ""}
    cases = [clinic.screen(patient) for patient in said]
    register = "patient,mother_tongue\n" + "".join(f"{patient},{language}\n" for patient, language in said.items())
    clinic.camp().post([("manifest", ("register.csv", register.encode()))], "manifest").raise_for_status()

    def opened(kind):
        return [clinic.admin.get(f"/cases/{case}/{kind}").json()["language"] for case in cases]

    assert opened("slip") == ["ta", "ta", "en", "en"]
    clinic.admin.patch(f"/sites/{clinic.site_id('North')}", json={"language": "hi"}).raise_for_status()
    assert opened("slip") == ["ta", "ta", "hi", "hi"]
    assert opened("letter") == ["en"] * 4


def test_a_batchs_slips_come_a_page_at_a_time(clinic):
    for patient in ("P1", "P2", "P3"):
        clinic.screen(patient)
    address = f"/batches/{clinic.camp().id}/slips"
    first = clinic.admin.get(address, params={"limit": 2}).json()
    rest = clinic.admin.get(address, params={"limit": 2, "cursor": first["next"]}).json()
    assert [slip["particulars"][0][1] for slip in first["items"] + rest["items"]] == ["P1", "P2", "P3"]
    assert rest["next"] is None
