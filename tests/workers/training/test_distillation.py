import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.workers.training.detail import Detail  # noqa: E402
from retinaq.workers.training.distillation import DetailPupil, made_of_two  # noqa: E402
from retinaq.workers.training.export import export_trainable  # noqa: E402
from retinaq.workers.training.teacher import Teacher  # noqa: E402


@pytest.fixture(scope="module")
def pupil(tmp_path_factory):
    """Its teacher sees every layer everywhere."""
    torch.manual_seed(0)
    teacher = Teacher()
    torch.nn.init.constant_(teacher.draw.bias, 20)
    export_trainable(teacher, file := tmp_path_factory.mktemp("teacher") / "teacher.safetensors")
    return DetailPupil(Detail(), file).train()


def test_a_teacher_answers_the_same_each_time_while_its_pupil_trains(pupil):
    patches = torch.randint(255, (4, 64, 64, 3), dtype=torch.uint8)
    assert pupil.detail.training
    assert torch.equal(pupil.teacher.layers(patches), pupil.teacher.layers(patches))


@pytest.mark.parametrize(("trust", "learns_to_find_more"), [(255, False), (0, True)])
def test_an_empty_mask_overrules_the_teacher_only_where_it_is_trusted(pupil, trust, learns_to_find_more):
    empty = torch.zeros(2, 5, 64, 64, dtype=torch.uint8)
    batch = {"picture": torch.randint(255, (2, 64, 64, 3)), "targets": empty, "weights": empty + trust}
    (slopes,) = torch.autograd.grad(pupil.loss(batch).sum(), pupil.detail.head.bias)
    assert (slopes < 0).tolist() == [learns_to_find_more] * len(slopes)


def test_the_teacher_and_the_grader_see_the_same_parts_of_the_same_two_eyes():
    torch.manual_seed(0)
    eyes = torch.tensor([0, 10, 100, 200], dtype=torch.uint8).view(4, 1, 1, 1).expand(4, 32, 32, 3)
    pictures, clean = made_of_two(eyes, eyes + 50)
    assert torch.allclose(clean, pictures + 50)
    assert torch.equal(pictures[2:], eyes[2:].float())
    assert [(mixed.min().round(), mixed.max().round()) for mixed in pictures[:2]] == [(0, 100), (10, 200)]
