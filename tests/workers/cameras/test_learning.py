import cv2
import numpy as np
import pytest

from retinaq.services.client.demo import write_demo
from retinaq.workers.cameras.learning import MOST_AREA, different_eyes
from retinaq.workers.cameras.marks import Window
from retinaq.workers.enhancement.field_of_view import read_field
from tests.support.cameras import FOVEA, WIDTH, darkened, drawn_eye, learned_from, specks

DUST, OTHER_DUST = specks(1), specks(2, 8)


def found(pattern, spots):
    """How many of the spots have a mark within a pixel and a half."""
    marks = np.array(pattern.rings())[:, :2] * WIDTH - 0.5
    return sum(np.hypot(*(marks - (x, y)).T).min() < 1.5 for x, y, *_ in spots)


def test_thirty_eyes_teach_every_speck_and_neither_the_fovea_nor_the_disc():
    learned = learned_from([darkened(drawn_eye(number), DUST) for number in range(30)])
    [pattern] = learned.patterns
    assert found(pattern, DUST) == len(pattern.places) == len(DUST)
    assert (learned.current, learned.too_dirty) == ([0], False)
    assert np.median(pattern.colours, axis=0) == pytest.approx([1.1, 1, 0.5], abs=0.15)


def test_a_small_fovea_that_never_moves_is_no_mark_while_a_speck_beside_it_is():
    beside = (FOVEA[0] + 12, FOVEA[1] - 4, 1.6, 0.12)
    pictures = [darkened(drawn_eye(number), (*DUST, beside, (*FOVEA, 4, 0.3))) for number in range(26)]
    [pattern] = learned_from(pictures, fovea=FOVEA).patterns
    assert (found(pattern, [FOVEA]), found(pattern, [beside])) == (0, 1)


def test_a_clean_camera_has_no_marks():
    assert learned_from([drawn_eye(number) for number in range(30)]).patterns == []


def test_a_few_eyes_teach_nothing():
    assert learned_from([darkened(drawn_eye(number), DUST) for number in range(20)]) is None


def test_one_speck_alone_is_not_learned_since_nothing_could_tell_it_from_a_lesion():
    assert learned_from([darkened(drawn_eye(number), DUST[:1]) for number in range(26)]).patterns == []


def retakes(picture, count):
    random = np.random.default_rng(0)
    for _ in range(count):
        moved = cv2.getRotationMatrix2D(FOVEA, random.uniform(-3, 3), random.uniform(0.99, 1.01))
        moved[:, 2] += random.uniform(-2, 2, 2)
        noisy = cv2.warpAffine(picture, moved, picture.shape[1::-1]) * random.uniform(0.8, 1.1)
        yield (noisy * (1 + 0.01 * random.standard_normal(picture.shape, np.float32))).astype(np.uint8)


def test_copies_and_retakes_of_a_sick_eye_teach_nothing_alone_or_among_other_eyes():
    copies = list(retakes(darkened(drawn_eye(0), specks(3, 30)), 40))
    assert learned_from(copies) is None
    assert learned_from([*copies, *map(drawn_eye, range(1, 27))]).patterns == []


def test_the_demo_is_one_retina_and_its_mirror_image_however_often_it_is_run(tmp_path):
    write_demo(tmp_path)
    fields = [read_field(path.read_bytes()) for path in sorted(tmp_path.iterdir())]
    assert len(different_eyes(fields * 3, Window.of(fields[0].frame))) <= 4  # and a blurred one


def test_two_cameras_behind_one_frame_size_get_a_pattern_each():
    learned = learned_from([darkened(drawn_eye(n), (DUST, OTHER_DUST)[n % 2]) for n in range(40)])
    counts = sorted((found(pattern, DUST), found(pattern, OTHER_DUST)) for pattern in learned.patterns)
    assert counts == [(0, len(OTHER_DUST)), (len(DUST), 0)]
    assert learned.current == [0, 1]


def test_dust_that_the_latest_photographs_lack_is_known_but_not_current():
    learned = learned_from([darkened(drawn_eye(n), DUST if n >= 18 else ()) for n in range(40)])
    assert ([found(pattern, DUST) for pattern in learned.patterns], learned.current) == ([len(DUST)], [])


def test_the_area_is_capped_and_the_camera_is_then_too_dirty():
    places = np.random.default_rng(0).uniform(-4, 4, (26, 26, 2)) + np.mgrid[180:544:14, 120:484:14].T
    shade = np.zeros(drawn_eye(0).shape[:2], np.float32)
    for x, y in places.reshape(-1, 2).astype(int).tolist():
        cv2.circle(shade, (x, y), 2, (0.12,), -1)
    learned = learned_from([(drawn_eye(number) * np.exp(-shade)[..., None]).astype(np.uint8) for number in range(26)])
    radii = np.concatenate([pattern.places[:, 2] for pattern in learned.patterns])
    assert learned.too_dirty
    assert 250 < len(radii) <= 300
    assert ((radii / 512) ** 2).sum() <= MOST_AREA
