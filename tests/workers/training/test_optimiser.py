import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.workers.training.detail import Detail  # noqa: E402
from retinaq.workers.training.optimiser import Optimiser  # noqa: E402


def test_a_step_moves_every_parameter_but_the_fixed_ones():
    torch.manual_seed(0)
    network = Detail().to(memory_format=torch.channels_last)
    network.down[1].requires_grad_(False)
    before = {name: parameter.clone() for name, parameter in network.named_parameters()}
    loss = network(torch.randint(256, (2, 64, 64, 3))).square().mean() + network.reader(torch.randn(2, 3, 4)).mean()
    Optimiser(network, {}).step(loss, 0.01)
    still = {name for name, parameter in network.named_parameters() if torch.equal(parameter, before[name])}
    assert still == {name for name in before if name.startswith("down.1.")}
