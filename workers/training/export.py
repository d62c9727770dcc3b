"""Write trained networks in the form that the workers load."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import save
from torch import Tensor, nn

from retinaq.workers import model_folder
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.segmentation.survey import SURVEY_SIDE
from retinaq.workers.training.detail import Detail
from retinaq.workers.training.grader import Grader
from retinaq.workers.training.survey import Survey


class _Probabilities(nn.Module):
    """The detail network's logits as full-size 8-bit probabilities."""

    def __init__(self, detail: Detail) -> None:
        super().__init__()
        self.detail = detail

    def forward(self, pictures: Tensor) -> Tensor:
        return nn.functional.pixel_shuffle((self.detail(pictures).sigmoid() * 255.99).to(torch.uint8), 2)


def _write(network: nn.Module, side: int, channels: int, path: Path) -> None:
    example = torch.zeros((1, side, side, channels), dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(network.eval(), (example,), path, input_names=["picture"], opset_version=17, dynamo=False)
    onnx.save(_halved(onnx.load(path)), path)


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store large weights in 16 bits. The runtime widens them again as it loads."""
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > 4096:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model


def export_survey(network: Survey, folder: Path) -> None:
    _write(network, SURVEY_SIDE, 6, folder / model_folder.SURVEY)


def export_detail(network: Detail, folder: Path) -> None:
    _write(_Probabilities(network), FIELD_SIDE, 3, folder / model_folder.DETAIL)


def export_grader(network: Grader, folder: Path) -> None:
    _write(network, GRADER_SIDE, 3, folder / model_folder.GRADER)
    np.save(folder / model_folder.HEAD, torch.column_stack([network.head.weight, network.head.bias]).detach().numpy())
    weights = {name: value.half() if value.ndim > 1 else value for name, value in network.state_dict().items()}
    (folder / model_folder.TRAINABLE_GRADER).write_bytes(save({n: value.contiguous() for n, value in weights.items()}))
