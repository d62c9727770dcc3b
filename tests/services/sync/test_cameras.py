from retinaq.shared.cameras.profiles import Dust, add_profile, current_profile
from retinaq.shared.database.batches import batches
from retinaq.shared.database.cameras import camera_profiles
from tests.support.cameras import Worker, send, specks
from tests.support.jobs import rows, write

DUST = specks(1)


def test_a_pushed_batch_is_graded_under_its_cameras_profile_which_the_push_brings_back(programme, centre):
    send(centre.camp(), range(30), DUST)
    Worker(centre.backend, DUST).finish()
    laptop = programme.laptop()
    [first] = send(laptop.camp(), [40], DUST)
    Worker(laptop.backend, DUST).finish()
    assert laptop.admin.get(f"/jobs/{first}").json()["result"]["referable"]

    assert [laptop.push().profiles, laptop.push().profiles] == [1, 0]
    Worker(centre.backend, DUST).finish()
    [there] = centre.case_of("p40")["photographs"]
    assert (there["assessment"]["camera_profile"], there["assessment"]["referable"]) == ("camera 1 v1", False)

    [second] = send(laptop.camp(), [41], DUST)
    Worker(laptop.backend, DUST).finish()
    assert not laptop.admin.get(f"/jobs/{second}").json()["result"]["referable"]
    assert [row.marks_key for row in rows(laptop.backend, camera_profiles)] == [
        row.marks_key for row in rows(centre.backend, camera_profiles)
    ]


def learn(installation, marks):
    key = installation.backend.store.put_marks(marks)
    write(installation.backend, add_profile, 1, "dust", marks_key=key, dust=Dust())


def marks_of(installation):
    return installation.backend.store.get(write(installation.backend, current_profile, 1).marks_key)


def test_the_marks_that_were_learned_last_stand(programme, centre):
    laptop = programme.laptop()
    laptop.screen("a")
    centre.screen("b")
    learn(centre, b"monday")
    learn(laptop, b"tuesday")
    laptop.push()
    assert marks_of(laptop) == b"tuesday"
    learn(centre, b"wednesday")
    laptop.push()
    assert marks_of(laptop) == b"wednesday"


def test_a_laptop_that_has_forgotten_its_patients_still_gets_what_was_learned_from_them(programme, centre):
    laptop = programme.laptop()
    laptop.screen("a")
    laptop.push()
    centre.grade()
    assert not any(laptop.forget().values())
    learn(centre, b"dust")
    laptop.push()
    assert marks_of(laptop) == b"dust"


def test_another_sites_camera_is_not_told(programme, centre):
    centre.screen("b", site="South")
    learn(centre, b"dust")
    key = rows(centre.backend, batches)[0].key
    asked = {"batch": key, "model": "", "serial": "", "width": 512, "height": 512, "diameter": 1, "known_marks": None}
    assert centre.admin.post("/sync/cameras", json=asked).json()["marks"]
    assert centre.user("nia", "uploader", site="North").post("/sync/cameras", json=asked).json()["marks"] is None
