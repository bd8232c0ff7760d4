"""A face recogniser's ONNX graph as a torch module, which takes batches and passes gradients."""

from pathlib import Path
from typing import Any

import onnx
import onnx2torch
import torch
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from sys_core import UserError
from sys_core.faces import ARCFACE_POINTS, recrop

SIZE = 112
CONVERTER_OPSET = 13


class OnnxRecogniser(nn.Module):
    """Standard crops to raw embeddings (B, width)."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            model = onnx.load(path)
            _fold_constants(model)
            self.scales_pixels = _scales_pixels(model.graph)
            self.network = onnx2torch.convert(model).eval()
            with torch.no_grad():
                self.width: int = self(torch.zeros(2, 3, SIZE, SIZE)).shape[1]
        except (DecodeError, RuntimeError, IndexError) as error:
            raise UserError(
                f"{path} is not an ONNX recogniser of {SIZE} px faces: {error}"
            ) from error

    def train(self, mode: bool = True) -> OnnxRecogniser:
        """Batch statistics stay the publisher's: batches of a few faces would ruin them."""
        return super().train(False)

    def forward(self, faces: Tensor) -> Tensor:
        crops = recrop(faces, ARCFACE_POINTS, SIZE)
        return self.network(255 * crops if self.scales_pixels else 2 * crops - 1)


def _scales_pixels(graph: onnx.GraphProto) -> bool:
    """Graphs from MXNet normalise 0 to 255 themselves; fed [-1, 1] they fail without a sign."""
    tensor, operators = graph.input[0].name, []
    while readers := [node for node in graph.node if tensor in node.input]:
        if readers[0].op_type == "Conv":
            break
        tensor = readers[0].output[0]
        operators.append(readers[0].op_type)
    return "Sub" in operators


def _fold_constants(model: onnx.ModelProto) -> None:
    """Works out quantized weights, which onnx2torch cannot, and drops what only they needed."""
    graph = model.graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    inputs = [entry for entry in graph.input if entry.name not in values]
    nodes = []
    for node in graph.node:
        if node.op_type == "Dropout":  # it would wait for a GPU, to read a ratio that goes unused
            nodes.append(onnx.helper.make_node("Identity", node.input[:1], node.output[:1]))
        elif all(name in values for name in node.input):
            feed = {name: values[name] for name in node.input}
            outputs: Any = ReferenceEvaluator(node, opsets=opsets).run(None, feed)
            values.update(zip(node.output, outputs, strict=True))
        else:
            nodes.append(node)
    used = dict.fromkeys(name for node in nodes for name in node.input if name in values)
    weights = [onnx.numpy_helper.from_array(values[name], name) for name in used]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, inputs, graph.output, weights))
    for entry in model.opset_import:
        entry.version = min(entry.version, CONVERTER_OPSET)
