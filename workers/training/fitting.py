"""The one training loop: seeded, resumable, on a GPU if there is one, and in bfloat16 where that is quick."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from retinaq.shared.runtime.paths import is_there
from retinaq.shared.runtime.settings import usable_cores
from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.training.optimiser import Optimiser

log = logging.getLogger(__name__)
Example = dict[str, Array]
Draw = Callable[[np.random.Generator], Example]
SPREAD = 48  # grey levels to one unit of a network's input
_SAVE_EVERY = {"cpu": 100, "cuda": 500}  # steps
_COMPILE_FROM = 300  # steps; compiling takes a minute or two, and then doubles the rate


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, and a straight fall to zero over the last 60%."""
        return self.rate * min((step + 1) / min(100, self.steps / 10), 1, (1 - step / self.steps) / 0.6)


class TrainableNetwork(nn.Module):
    """A network over 8-bit pictures (count x height x width x channels) that knows its own loss."""

    statistics_fixed = False  # whether its batch normalisations keep their means and variances while it trains

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.statistics_fixed)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        """One value for each term of the loss."""
        raise NotImplementedError

    def rate_shares(self) -> dict[Tensor, float]:
        """What the learning rate is multiplied by, for the parameters where that is not 1."""
        return {}


def centred(pictures: Tensor) -> Tensor:
    """8-bit pictures as the convolutions take them."""
    return (pictures.permute(0, 3, 1, 2).float() - 128) / SPREAD


def weighted_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none") * weights


def stacked(examples: Sequence[Example]) -> Example:
    """As one, with a new first axis."""
    return {name: np.stack([each[name] for each in examples]) for name in examples[0]}


def _batch(draw: Draw, schedule: Schedule, step: int) -> tuple[int, dict[str, Tensor]]:
    """A seed for the step's own draws, such as dropout, and its examples."""
    random = np.random.default_rng([schedule.seed, step])
    seed, examples = int(random.integers(2**31)), [draw(random) for _ in range(schedule.batch)]
    return seed, {name: torch.from_numpy(values) for name, values in stacked(examples).items()}


def batches(draw: Draw, schedule: Schedule, steps: range, helpers: int) -> Iterable[tuple[int, dict[str, Tensor]]]:
    """The same batches, whether this process draws them or `helpers` forks of it do, which share its pictures."""
    return DataLoader(
        steps,
        batch_size=None,
        collate_fn=partial(_batch, draw, schedule),
        num_workers=helpers,
        multiprocessing_context="fork" if helpers else None,
        pin_memory=torch.cuda.is_available(),
    )


def fit(network: TrainableNetwork, draw: Draw, schedule: Schedule, checkpoint: Path, until: int | None = None) -> None:
    """Train up to step `until`, or to the end, going on from `checkpoint` if it exists.

    A step's examples depend on the seed and the step alone, so an interrupted run ends as an unbroken one does.
    """
    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    network.to(device, memory_format=torch.channels_last).train()
    optimiser = Optimiser(network, network.rate_shares())
    first, last = 0, schedule.steps if until is None else until
    if is_there(checkpoint):
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.restore(saved["optimiser"])
        first = saved["step"]
    loss = torch.compile(network.loss, dynamic=False) if schedule.steps >= _COMPILE_FROM else network.loss
    bfloat16 = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
    losses, started = [], time.monotonic()
    helpers = (usable_cores() or 1) - 1 if on_gpu else 0  # one core alone cannot draw as fast as a GPU learns
    torch.backends.cudnn.benchmark = True
    for step, (seed, batch) in enumerate(batches(draw, schedule, range(first, last), helpers), first):
        torch.manual_seed(seed)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            terms = loss({name: values.to(device, non_blocking=True) for name, values in batch.items()})
        optimiser.step(terms.sum(), schedule.rate_at(step))
        losses.append(terms.detach())
        if (step + 1) % _SAVE_EVERY[device] == 0 or step + 1 == last:
            _save(network, optimiser, step + 1, checkpoint)
            rate = len(losses) * schedule.batch / (time.monotonic() - started)
            mean = torch.stack(losses).mean(0).numpy(force=True).round(3)
            log.info(
                "%s: step %d of %d, loss %s, %.1f pictures/s", checkpoint.stem, step + 1, schedule.steps, mean, rate
            )
            losses, started = [], time.monotonic()
    network.cpu().eval()


def _save(network: nn.Module, optimiser: Optimiser, step: int, checkpoint: Path) -> None:
    """Only here are the weights checked, since a GPU would stand idle for each check."""
    if not all(weights.isfinite().all() for weights in network.parameters()):
        raise FloatingPointError(f"The {checkpoint.stem} network's weights overflowed before step {step}.")
    unfinished = checkpoint.with_suffix(".partial")
    torch.save({"network": network.state_dict(), "optimiser": optimiser.state(), "step": step}, unfinished)
    unfinished.replace(checkpoint)


def kept(checkpoint: Path, name: str, make: Callable[[], Arrays]) -> Arrays:
    """Arrays that are made once and kept beside a checkpoint, so that a resumed run sees the same."""
    saved = checkpoint.with_name(f"{checkpoint.stem}-{name}.npz")
    if not saved.exists():
        np.savez(unfinished := saved.with_stem("unfinished"), allow_pickle=False, **make())
        unfinished.replace(saved)
    with np.load(saved) as arrays:
        return dict(arrays)
