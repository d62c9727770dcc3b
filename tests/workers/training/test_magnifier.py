import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.shared.domain import Layer  # noqa: E402
from retinaq.workers.labels import Labelled  # noqa: E402
from retinaq.workers.pipeline import Pipeline  # noqa: E402
from retinaq.workers.segmentation.suspects import cut_tiles  # noqa: E402
from retinaq.workers.training.export import restore_magnifier  # noqa: E402
from retinaq.workers.training.field_cache import FieldCache  # noqa: E402
from retinaq.workers.training.magnifier import Magnifier  # noqa: E402
from retinaq.workers.training.magnifier_examples import MagnifierExamples, suspects_of  # noqa: E402


@torch.no_grad()
def test_the_magnifier_restored_from_its_served_file_reads_what_that_reads(demo):
    pipeline, row = Pipeline(), Labelled("demo", demo / "synthetic-4_left.jpg", "4", 2)
    tiles = cut_tiles(pipeline.enhance(row.path.read_bytes())[0].for_detail, suspects_of(pipeline, row)[:12])
    restore_magnifier(network := Magnifier(), pipeline.models.path)
    served, signs = pipeline.models.magnifier, network.signs(torch.from_numpy(tiles)).sigmoid()
    assert np.allclose(signs, served.signs(tiles), atol=0.2)
    assert np.allclose(network.read(signs.sum(0)), served.read(served.signs(tiles).sum(0)), atol=0.2)


@torch.no_grad()
def test_one_more_sign_never_lowers_a_grade():
    torch.manual_seed(0)
    network = Magnifier()
    network.worth.normal_(0, 3)
    amounts = torch.rand(network.head.out_features)
    assert (network.read(amounts + torch.eye(len(amounts))) >= network.read(amounts)).all()


def test_a_tile_is_taught_the_lesion_that_it_shows(tmp_path):
    field = cv2.circle(np.zeros((1024, 1024, 3), np.uint8), (512, 512), 511, (40, 90, 180), -1)
    drawn = cv2.circle(np.zeros((1024, 1024), np.uint8), (300, 620), 6, 255, -1)
    field[drawn > 0] = 120, 220, 255
    cv2.imwrite(str(tmp_path / "eye.png"), field)
    cv2.imwrite(str(tmp_path / "mask.png"), drawn)
    row = Labelled("set", tmp_path / "eye.png", "1", 2, masks={Layer.HARD_EXUDATES: tmp_path / "mask.png"})
    suspects = np.array([[(700, 400, 250), (300, 620, 200), (0, 0, 0)]])
    examples = MagnifierExamples([row], suspects, FieldCache(tmp_path / "fields"))
    for seed in range(6):
        bag = examples(np.random.default_rng(seed))
        assert (bag["tiles"][:2, 18:30, 18:30, 1].max(axis=(1, 2)) > 200).tolist() == [False, True]
        assert (bag["tile_targets"][:2, 2].tolist(), bag["tile_weights"][:2, 2].tolist()) == ([0, 1], [1, 1])
