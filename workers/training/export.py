"""Write trained networks in the form that the workers load, and read them back."""

import copy
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from safetensors.torch import save
from torch import Tensor, nn

from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.model import folder as model_folder
from retinaq.workers.segmentation.survey import SURVEY_SIDE
from retinaq.workers.segmentation.suspects import TILE
from retinaq.workers.training.detail import Detail
from retinaq.workers.training.fitting import SPREAD
from retinaq.workers.training.grader import Grader
from retinaq.workers.training.magnifier import Magnifier
from retinaq.workers.training.quantisation import quantise, quantise_products
from retinaq.workers.training.served_weights import read_layers, restore, restore_by_name
from retinaq.workers.training.survey import Survey


class _ServedDetail(nn.Module):
    """The detail network from pictures less 128 to full-size probabilities.

    It takes a fourth channel and ignores it: the quick 8-bit convolution needs channels in fours.
    """

    def __init__(self, detail: Detail) -> None:
        super().__init__()
        self.detail = copy.deepcopy(detail)
        stem: Any = self.detail.get_submodule("down.0.0.0")
        stem.weight = nn.Parameter(nn.functional.pad(stem.weight / SPREAD, (0, 0, 0, 0, 0, 1)))

    def forward(self, pictures: Tensor) -> Tensor:
        return nn.functional.pixel_shuffle(self.detail.logits(pictures.permute(0, 3, 1, 2)).sigmoid(), 2)


def _write(
    network: nn.Module, shape: tuple[int, ...], path: Path, dtype: torch.dtype = torch.uint8, **options: Any
) -> None:
    example = torch.zeros((1, *shape), dtype=dtype)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.eval(), (example,), path, input_names=["picture"], opset_version=20, dynamo=False, **options
        )


def _halve(path: Path) -> None:
    """Store large weights in 16 bits. The runtime widens them again as it loads."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > 4096:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def export_survey(network: Survey, folder: Path) -> None:
    _write(network, (SURVEY_SIDE, SURVEY_SIDE, 6), folder / model_folder.SURVEY)
    _halve(folder / model_folder.SURVEY)


def export_detail(network: Detail, folder: Path, enhanced: Iterable[Array]) -> None:
    """`enhanced` is a dozen or so whole pictures with lesions."""
    _write(_ServedDetail(network), (FIELD_SIDE, FIELD_SIDE, 4), folder / model_folder.DETAIL, torch.float32)
    quantise(folder / model_folder.DETAIL, (cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA) for picture in enhanced))


def restore_detail(network: Detail, folder: Path) -> None:
    """Undo `export_detail`, but for its rounding."""
    (stem, stem_biases), *rest = read_layers(folder / model_folder.DETAIL)
    restore(network, [(stem[:, :3] * SPREAD, stem_biases), *rest])


def restore_survey(network: Survey, folder: Path) -> None:
    restore(network, read_layers(folder / model_folder.SURVEY))


def export_magnifier(network: Magnifier, folder: Path) -> None:
    path = folder / model_folder.MAGNIFIER
    _write(network, (2, TILE, TILE, 3), path, dynamic_axes={"picture": {1: "tiles"}})
    quantise_products(path)


def restore_magnifier(network: Magnifier, folder: Path) -> None:
    """Undo `export_magnifier`, but for its rounding."""
    restore_by_name(network, folder / model_folder.MAGNIFIER)


def export_grader(network: Grader, folder: Path) -> None:
    _write(network, (GRADER_SIDE, GRADER_SIDE, 3), folder / model_folder.GRADER)
    _halve(folder / model_folder.GRADER)
    np.save(folder / model_folder.HEAD, torch.column_stack([network.head.weight, network.head.bias]).detach().numpy())
    export_trainable(network, folder / model_folder.TRAINABLE_GRADER)


def export_trainable(network: nn.Module, path: Path) -> None:
    weights = {
        name: value.half().contiguous() if value.ndim > 1 else value for name, value in network.state_dict().items()
    }
    path.write_bytes(save(weights))
