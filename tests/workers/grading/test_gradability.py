import numpy as np
import pytest

from retinaq.shared.domain import Status
from retinaq.workers.enhancement.exposure import measure_exposure
from retinaq.workers.enhancement.field_of_view import read_field
from retinaq.workers.grading.gradability import View, judge
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.segmentation.anatomy import Anatomy
from tests.support.photograph_files import retina, saved


@pytest.mark.parametrize(("light", "status"), [(0.3, Status.GRADED), (0.08, Status.UNGRADABLE)])
def test_a_mostly_dark_field_is_set_aside_even_if_the_networks_are_content(light, status):
    field = read_field(saved(retina()), 320)
    anatomy = Anatomy.seen_by(ModelFolder().survey, field.pixels, field.outline)
    field.pixels[:, 100:] = field.pixels[:, 100:] * np.float32(light)
    view = View(field.frame, measure_exposure(field.pixels, field.mask(320)), anatomy, 0.07, True, False)
    verdict = judge(view, poor=0.5, diseased=False)
    assert (verdict.status, verdict.shows_retina) == (status, True)
