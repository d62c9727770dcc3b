import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.workers.labels import Labelled  # noqa: E402
from retinaq.workers.pipeline import Pipeline  # noqa: E402
from retinaq.workers.segmentation.survey import survey_input  # noqa: E402
from retinaq.workers.training.candidates import Bags, cut_candidates  # noqa: E402
from retinaq.workers.training.detail import Detail  # noqa: E402
from retinaq.workers.training.export import restore_detail, restore_survey  # noqa: E402
from retinaq.workers.training.survey import Survey  # noqa: E402


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="module")
def detail(pipeline):
    restore_detail(network := Detail(), pipeline.models.path)
    return network.train()


@torch.no_grad()
def test_networks_restored_from_their_served_files_see_what_those_see(pipeline, detail, demo):
    enhanced, _ = pipeline.enhance((demo / "synthetic-4_left.jpg").read_bytes())
    found = torch.nn.functional.pixel_shuffle(detail(torch.from_numpy(enhanced.for_detail[None])), 2)[0].numpy() > 0
    served = pipeline.models.find_layers(enhanced.for_detail) >= 128
    assert (found & served).sum() / (found | served).sum() > 0.95

    restore_survey(survey := Survey(), pipeline.models.path)
    picture = survey_input(enhanced.for_survey, enhanced.outline)
    for restored, served in zip(
        survey.train()(torch.from_numpy(picture[None])), pipeline.models.survey(picture), strict=True
    ):
        assert np.allclose(restored[0], served, atol=0.01)


@torch.no_grad()
def test_each_bag_in_a_mosaic_is_judged_by_its_own_tiles(pipeline, detail, demo):
    random, sick = np.random.default_rng(0), [0, 1, 0, 0, 0, 1, 1, 1, 0]
    rows = [Labelled("demo", demo / f"synthetic-{n}_left.jpg", str(n), 2, grade) for n, grade in ((1, 0), (4, 2))]
    eyes = [Bags([row], cut_candidates(pipeline, row)[None]) for row in rows]
    bags = [eyes[each](random) for each in sick]
    batch = {name: torch.from_numpy(np.stack([bag[name] for bag in bags])) for name in bags[0]}
    upside_down = batch | {"grade_targets": 1 - batch["grade_targets"]}
    assert detail.bag_loss(batch).sum() < 0.25 * detail.bag_loss(upside_down).sum()
