"""Turn the detail network into 8-bit arithmetic, which takes half the time."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from retinaq.workers.arrays import Array
from retinaq.workers.training.rearranging import rearrange

_LOGIT_RANGE = 8  # beyond it, an 8-bit probability is 0 or 255


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, pictures: Iterable[Array]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Array] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {"picture": picture[None].astype(np.float32) - 128}


def _fixed(scale: float, zero: int) -> list[dict[str, Any]]:
    return [{"scale": np.array(scale, np.float32), "zero_point": np.array(zero, np.uint8)}]


def quantise(path: Path, pictures: Iterable[Array]) -> None:
    """Rewrite a network from pictures less 128 to probabilities as one from 8-bit pictures to 8-bit probabilities.

    `pictures` show the range of each activation. Weights get 7 bits, since 8 overflow on processors without VNNI.
    """
    nodes = onnx.load(path).graph.node
    stem, sigmoid = (next(node for node in nodes if node.op_type == kind) for kind in ("Conv", "Sigmoid"))
    scales = {
        stem.input[0]: _fixed(1, 128),
        sigmoid.input[0]: _fixed(_LOGIT_RANGE / 128, 128),
        sigmoid.output[0]: _fixed(1 / 255, 0),
    }
    logging.disable(logging.WARNING)  # its advice to optimise first, which the exporter has done
    quantization.quantize_static(
        path,
        path,
        _Pictures(pictures),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"TensorQuantOverrides": scales, "CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
    )
    logging.disable(logging.NOTSET)
    model = onnx.load(path)
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    stem = next(node for node in graph.node if node.op_type == "Conv")
    # Pictures arrive in 8 bits and leave so: drop the conversions before the stem's, and after the sigmoid's.
    for name, stop in ((makers[stem.input[0]].input[0], "picture"), (graph.output[0].name, sigmoid.output[0])):
        while name != stop:
            node, name = makers[name], makers[name].input[0]
            if node.op_type.endswith("uantizeLinear") and name != sigmoid.output[0]:
                node.CopyFrom(onnx.helper.make_node("Identity", [name], node.output))
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    del graph.value_info[:]
    rearrange(model)
    onnx.save(model, path)


def quantise_products(path: Path) -> None:
    """Rewrite a network's matrix products in 8 bits, with each input's range found as it runs."""
    logging.disable(logging.WARNING)
    quantization.quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    logging.disable(logging.NOTSET)
