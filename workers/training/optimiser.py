"""Muon for the hidden convolutions, and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

_DECAY = 0.05


def _flat(kernel: Tensor) -> Tensor:
    """One row for each output channel. It shares the memory of a kernel that is stored with its channels last."""
    return kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1)


class Optimiser:
    """For a network that is stored with its channels last."""

    def __init__(self, network: nn.Module, rate_shares: Mapping[Tensor, float]) -> None:
        self._learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
        hidden = [
            layer.weight
            for layer in network.modules()
            if isinstance(layer, nn.Conv2d) and layer.bias is None and layer.groups == 1 and layer.weight.requires_grad
        ]
        self._matrices = {kernel: _flat(kernel.detach()) for kernel in hidden}  # Muon takes only matrices
        rest = [parameter for parameter in self._learned if parameter not in self._matrices]
        alike = defaultdict(list)
        for parameter in rest:
            alike[rate_shares.get(parameter, 1.0), _DECAY * (parameter.ndim > 1)].append(parameter)
        groups = [{"params": group, "share": share, "weight_decay": decay} for (share, decay), group in alike.items()]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)]
        if matrices := list(self._matrices.values()):
            self._parts.append(torch.optim.Muon(matrices, weight_decay=_DECAY, adjust_lr_fn="match_rms_adamw"))

    def step(self, loss: Tensor, rate: float) -> None:
        for parameter in self._learned:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._learned, 3.0)
        for kernel, matrix in self._matrices.items():
            matrix.grad = None if kernel.grad is None else _flat(kernel.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = rate * group.get("share", 1)
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
