"""Rewrite the 8-bit detail network so that ONNX Runtime runs it sooner. No output changes.

The runtime moves bytes one at a time when it enlarges a map or shuffles pixels, and that took a sixth of the time.
It keeps 8-bit maps with their channels last, so the transpositions to that order which are added here cost nothing.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
Step = tuple[str, dict[str, Any], list[Any]]  # an operator, its attributes, and its constant inputs


def _transpose(*order: int) -> Step:
    return "Transpose", {"perm": order}, []


def _reshape(*shape: int) -> Step:
    return "Reshape", {}, [shape]


def _enlarging(channels: int, width: int) -> list[Step]:
    """Each pixel twice, and then each row twice."""
    return [
        _transpose(*_CHANNELS_LAST),
        ("Gather", {"axis": 2}, [np.arange(width).repeat(2)]),
        _reshape(-1, 1, 2 * width * channels),
        ("Gather", {"axis": 1}, [(0, 0)]),
        _reshape(1, -1, 2 * width, channels),
        _transpose(*_CHANNELS_FIRST),
    ]


def _shuffling(channels: int, width: int) -> list[Step]:
    """Four channels become each 2x2 block of one layer."""
    layers = channels // 4
    return [
        _reshape(2 * layers, 2, -1),
        _transpose(0, 2, 1),
        _reshape(layers, 2, -1, 2 * width),
        _transpose(0, 2, 1, 3),
        _reshape(1, layers, -1, 2 * width),
    ]


def rearrange(model: onnx.ModelProto) -> None:
    """The network then takes a picture of any height that divides by 32."""
    graph, numbers = model.graph, count()
    shapes = {
        value.name: [size.dim_value for size in value.type.tensor_type.shape.dim]
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info
    }
    makers = {name: node for node in graph.node for name in node.output}

    def chain(source: str, steps: list[Step], target: str) -> Iterator[NodeProto]:
        for step in steps:
            (operator, attributes, constants), name = step, f"rearranged-{next(numbers)}"
            tensors = [numpy_helper.from_array(np.array(each, np.int64), f"{name}-constant") for each in constants]
            graph.initializer.extend(tensors)
            output = target if step is steps[-1] else name
            yield helper.make_node(operator, [source, *(tensor.name for tensor in tensors)], [output], **attributes)
            source = output

    nodes: list[NodeProto] = []
    for node in graph.node:
        maker = makers.get(node.input[0]) if node.input else None
        if node.op_type == "DepthToSpace":
            nodes += chain(node.input[0], _shuffling(*shapes[node.input[0]][1::2]), node.output[0])
        elif maker and maker.op_type == "Resize":  # between a widening and this narrowing, which have one scale
            source = makers[maker.input[0]].input[0]
            nodes += chain(source, _enlarging(*shapes[source][1::2]), node.output[0])
        elif node.op_type != "Resize":
            nodes.append(node)
    used = {name for node in nodes for name in node.input} | {graph.output[0].name}
    kept = [node for node in nodes if node.output[0] in used]
    del graph.node[:]
    graph.node.extend(kept)
    graph.input[0].type.tensor_type.shape.dim[1].dim_param = "height"
    graph.output[0].type.tensor_type.shape.dim[2].dim_param = "height"
