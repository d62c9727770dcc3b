"""Take a network's weights back from the file that is served, so that any model folder can be trained further."""

from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from retinaq.workers.training.fitting import TrainableNetwork

Layer = tuple[Tensor, Tensor]  # weights and biases
_KERNEL_SIZE = 0.08  # root mean square


def read_layers(path: Path) -> list[Layer]:
    """Each convolution and linear layer, in the order that they run, in 32 bits."""
    graph = onnx.load(path).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float32) for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}

    def value(name: str) -> Tensor:
        if name in stored:
            return torch.from_numpy(stored[name])
        numbers = value(makers[name].input[0])
        if makers[name].op_type == "DequantizeLinear":  # symmetric, with a scale for each output channel
            return numbers * value(makers[name].input[1]).reshape(-1, *[1] * (numbers.ndim - 1))
        return numbers

    return [(value(node.input[1]), value(node.input[2])) for node in graph.node if node.op_type in ("Conv", "Gemm")]


def restore(network: TrainableNetwork, layers: list[Layer]) -> None:
    """Give each convolution the next served one of its shape. A linear layer may have gained outputs since.

    Exporting folded each batch normalisation into its convolution. It comes back as a bias, with fixed statistics
    that leave every kernel the same size, so that one learning rate suits them all.
    """
    by_shape: dict[torch.Size, deque[Layer]] = defaultdict(deque)
    for weights, biases in layers:
        by_shape[weights.shape if weights.ndim > 2 else weights.shape[1:]].append((weights, biases))
    kernels = biases = torch.zeros(0)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                shape = module.weight.shape
                weights, biases = by_shape[shape if len(shape) > 2 else shape[1:]].popleft()
                kernels = module.weight
                kernels[: len(weights)] = weights
                if module.bias is not None:
                    module.bias[: len(biases)] = biases
            elif isinstance(module, nn.BatchNorm2d):
                module.reset_parameters()
                factors = _KERNEL_SIZE / kernels.square().mean((1, 2, 3)).sqrt().clamp(1e-3, 10)
                kernels *= factors[:, None, None, None]
                module.running_var[:] = factors**2 - module.eps
                module.bias[:] = biases
    network.statistics_fixed = True


def restore_by_name(network: nn.Module, path: Path) -> None:
    """For a network that has no batch normalisation, and whose linear layers alone are served in 8 bits."""
    graph = onnx.load(path).graph
    stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    stored |= {node.output[0]: stored[node.input[0]] for node in graph.node if node.op_type == "Identity"}
    matrices = [node.input[1].removesuffix("_quantized") for node in graph.node if node.op_type == "MatMulInteger"]
    layers = [name for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    for layer, matrix in zip(layers, matrices, strict=True):
        stored[f"{layer}.weight"] = (stored[f"{matrix}_quantized"] * stored[f"{matrix}_scale"]).T
    network.load_state_dict({name: stored[name] for name in network.state_dict()})
