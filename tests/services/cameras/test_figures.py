import pytest

from tests.support.clinics import review, ungradable
from tests.support.scored_cameras import ScoredCamera, scored


@pytest.mark.portable
def test_a_camera_has_rates_by_month_and_the_misses_of_its_audit(clinic):
    camera = ScoredCamera(clinic)
    missed = camera.screen(0.01, read_as=2)
    camera.screen(0.01, read_as=0)
    camera.screen(0.01)
    camera.screen(0.9, read_as=2)
    poor = clinic.screen("old", left=ungradable(), right=scored(0.01), captured_on="2024-03-09")
    review(camera.reader, poor, left=2).raise_for_status()
    figures = camera.get("figures")
    now, then = figures["months"]
    assert [now[name] for name in ("photographs", "ungradable", "patients", "referred", "audited", "missed")] == [
        8,
        0,
        4,
        1,
        2,
        1,
    ]
    assert then == {"month": "2024-03", "photographs": 2, "ungradable": 1, "patients": 1} | dict.fromkeys(
        ("referred", "audited", "missed"), 0
    )
    assert (figures["missed_cases"], figures["drift"]) == ([missed], None)


def test_drift_is_of_the_latest_patients(clinic):
    camera = ScoredCamera(clinic)
    for score in [0.05] * 40 + [0.01] * 40:
        camera.screen(score)
    assert camera.get("figures")["drift"] == "lower"
