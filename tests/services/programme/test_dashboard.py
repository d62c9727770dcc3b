import pytest
from sqlalchemy import update

from retinaq.shared.database.batches import jobs
from tests.support.clinics import review, ungradable

pytestmark = pytest.mark.portable


def test_a_screening_of_another_day_is_left_out_wherever_its_id_lies(clinic):
    days = ["2024-03-01", "2024-01-01", "2024-03-02", "2024-03-03", "2024-05-01", "2024-03-04", "2024-01-02"]
    for number, day in enumerate(days):
        review(clinic.admin, clinic.screen(f"P{number}", left=2, captured_on=day), left=2)

    def counted(**query):
        figures = clinic.admin.get("/dashboard", params=query).raise_for_status().json()
        photographs = sum(camera["photographs"] for camera in figures["quality"])
        return {figures["screenings"], photographs / 2, figures["time_to_review"]["refer"]["read"]}

    assert counted(since="2024-02-01") == {5}
    assert counted(since="2024-02-01", until="2024-04-01") == {4}
    assert counted(until="2024-02-01") == {2}


def test_each_camera_of_a_batch_is_counted_and_so_are_files_that_name_none(clinic, backend):
    cases = {"A": clinic.screen("P1"), "B": clinic.screen("P2", left=ungradable())}
    clinic.screen("P3", right=None)
    with backend.database.write() as connection:
        for camera, case in cases.items():
            connection.execute(update(jobs).where(jobs.c.episode_id == case).values(camera=camera))
    quality = clinic.admin.get("/dashboard").json()["quality"]
    counts = [(one["camera"], one["photographs"], one["ungradable"]) for one in quality]
    assert counts == [("B", 2, 1), (None, 1, 0), ("A", 2, 0)]
