import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.workers.training.fitting import Schedule, TrainableNetwork, batches, fit  # noqa: E402
from retinaq.workers.training.mobilenet import Depthwise, MobileNet  # noqa: E402


class Line(TrainableNetwork):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        hidden = torch.nn.Unflatten(-1, (1, 1, 1)), torch.nn.Conv2d(1, 16, 1, bias=False), torch.nn.Flatten(-3)
        self.layers = torch.nn.Sequential(*hidden, torch.nn.Dropout(0.1), torch.nn.Linear(16, 1))

    def loss(self, batch):
        return ((self.layers(batch["x"]) - 3 * batch["x"]) ** 2).mean()[None]


def draw(random):
    return {"x": random.standard_normal(1, np.float32)}


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path):
    schedule, whole, resumed = Schedule(60, 8, 0.05), Line(), Line()
    fit(whole, draw, schedule, tmp_path / "whole.pt")
    fit(Line(), draw, schedule, tmp_path / "broken.pt", until=25)
    fit(resumed, draw, schedule, tmp_path / "broken.pt")
    assert whole.layers(torch.ones(1)).item() == resumed.layers(torch.ones(1)).item() == pytest.approx(3, abs=0.3)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_helpers_draw_the_batches_that_one_process_would():
    def drawn(helpers):
        return [(seed, batch["x"].tolist()) for seed, batch in batches(draw, Schedule(9, 4, 1), range(3, 9), helpers)]

    assert drawn(2) == drawn(0)
    assert len({seed for seed, _ in drawn(0)}) == 6


def test_weights_that_overflow_stop_the_run_and_spare_its_checkpoint(tmp_path):
    schedule, checkpoint = Schedule(60, 8, 0.05), tmp_path / "line.pt"
    fit(Line(), draw, schedule, checkpoint, until=25)
    before = checkpoint.read_bytes()
    with pytest.raises(FloatingPointError, match="overflowed"):
        fit(Line(), lambda _: {"x": np.full(1, np.inf, np.float32)}, schedule, checkpoint)
    assert checkpoint.read_bytes() == before


@pytest.mark.parametrize("kernel", [3, 5])
def test_the_quick_gradient_is_the_true_one(kernel):
    layer, picture = Depthwise(4, kernel, 2).double(), torch.randn(2, 4, 8, 6, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(layer, (picture,))


def test_settling_changes_no_output():
    torch.manual_seed(0)
    network, picture = MobileNet(), torch.randn(2, 3, 64, 64)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    live = network(torch.cat([picture] * 64))[0][:2]
    network.settle()
    assert torch.allclose(network.train()(picture)[0], live, atol=0.01)
