import pytest

pytestmark = pytest.mark.portable

PATIENTS = {
    "A-1": {"name": "Lakshmi Narayanan", "phone": "98765 43210"},
    "A-2": {"name": "José García", "phone": "+91-91234-56789"},
    "A-3": {"name": "Mary O'Brien", "phone": "(044) 2811.0000"},
    "B_4": {"name": "Seán D\u2019Souza"},
    "b[5]*": {"name": "Иванова Алёна"},
    "É6": {"name": "आशा देवी"},
    "7%": {"name": "أحمد Łukasz"},
}
FOUND = {
    "A-1": ["9876543210", "+91 98765-43210", "098765 43210", "٩٨٧٦٥٤٣٢١٠", "narayanan lakshmi", "Narayanan, L.", "a-1"],
    "A-2": ["9123456789", "91234 56789", "jose garcia", "GARCÍA", "Jose\u0301"],
    "A-3": ["04428110000", "O\u2019Brien", "obrien", "máry"],
    "B_4": ["sean d'souza", "_"],
    "b[5]*": ["алена иванова", "[5]", "*"],
    "É6": ["देवी आशा", "é6", "e6"],
    "7%": ["احمد", "lukasz", "%"],
}


def test_a_patient_is_found_however_the_name_or_number_is_typed(clinic):
    for patient, details in PATIENTS.items():
        clinic.screen(patient, **details)
    for patient, searches in FOUND.items():
        for search in searches:
            assert clinic.listed(search=search) == [patient], search
    for search in ("lakshmi garcia", "9876543211", "?", "\\", "'", "दवी", "(", "^"):
        assert clinic.listed(search=search) == [], search
    assert clinic.admin.get("/worklist?search=A-1").json()["items"][0]["phone"] == "98765 43210"
