"""A camera that two sites share, as their own staff see it."""

import pytest

from retinaq.shared.thresholds.lowering import lower_if_missing
from tests.support.clinics import clinic
from tests.support.scored_cameras import ScoredCamera

__all__ = ["clinic"]


@pytest.mark.portable
def test_each_site_keeps_sight_of_it_and_of_no_case_of_the_other(clinic):
    north, south = ScoredCamera(clinic).run_low(), ScoredCamera(clinic, "South")
    missed = south.screen(0.01, read_as=2)
    clinic.admin.post(f"/cameras/{south.id}/merge", json={"into": north.id}).raise_for_status()
    lower_if_missing(clinic.backend.database, north.id)

    reader, stranger = clinic.user("sam", site="South"), clinic.user("wen", site="West")
    [camera] = reader.get("/cameras").json()["items"]
    assert (camera["id"], camera["site"]) == (north.id, "Shared with another site")
    assert reader.get(f"/cameras/{south.id}/figures").json()["missed_cases"] == [missed]
    for page in ("/worklist", "/cameras", f"/cameras/{north.id}"):
        assert "lowered" in reader.get(reader.base_url.join(page)).raise_for_status().text
    assert stranger.get("/cameras").json()["items"] == []
    assert stranger.get(f"/cameras/{south.id}").status_code == 404
