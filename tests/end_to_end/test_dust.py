from pathlib import Path

import pytest

from tests.end_to_end.test_screen import screen

IDRID = Path(__file__).parents[3] / "shared/data/idrid/grading"


@pytest.mark.skipif(not IDRID.exists(), reason="IDRiD's photographs are not in ../shared")
def test_a_first_folder_ends_with_every_row_under_the_learned_profile(stack, tmp_path):
    files = sorted(IDRID.iterdir())[:32]
    rows, _ = screen(stack, tmp_path / "results.csv", *files, "--site", "Dusty")
    [camera] = [one for one in stack.client.get("/api/v1/cameras").json()["items"] if one["site"] == "Dusty"]
    assert (camera["photographs"], camera["specks"] > 30) == (32, True)
    assert [row["camera_profile"] for row in rows.values()] == [f"camera {camera['id']} v1"] * 32
