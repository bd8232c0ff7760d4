"""Reads the starting weights from the mediapipe 0.10.21 wheel (Apache-2.0), without running it."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sys_core import UserError
from sys_plugins.trackers.facemesh.layers import Conv

FILES = {
    "detector": "face_detection/face_detection_full_range_sparse.tflite",
    "mesh": "face_landmark/face_landmark_with_attention.tflite",
    "segmenter": "selfie_segmentation/selfie_segmentation.tflite",
}
OUTPUT_ORDER = {"mesh": (0, 1, 2, 4, 3, 5, 6)}
"""Where a file lists its outputs in another order than our modules have them."""


@torch.no_grad()
def load(network: nn.Module, name: str, wheel: Path) -> None:
    """Each layer takes the file's first unused tensors of its shape, in the order of data flow."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            file = archive.read(f"mediapipe/modules/{FILES[name]}")
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{wheel} is not a wheel of mediapipe 0.10.21: {error}") from error
    unused = list(_constants(file, OUTPUT_ORDER.get(name)))

    def take(*shape: int) -> list[Tensor]:
        return unused.pop(next(i for i, layer in enumerate(unused) if layer[0].shape == shape))

    for layer in network.modules():
        if isinstance(layer, nn.PReLU):
            layer.weight.copy_(take(1, 1, layer.num_parameters)[0].flatten())
        elif isinstance(layer, Conv | nn.ConvTranspose2d):
            swapped = layer.groups > 1 or layer.transposed
            order = (1, 2, 3, 0) if swapped else (0, 2, 3, 1)
            weight, bias = take(*layer.weight.permute(order).shape)
            layer.weight.permute(order).copy_(weight)
            assert layer.bias is not None
            layer.bias.copy_(bias)
            if isinstance(layer, Conv):
                layer.gain.copy_(layer.weight.square().mean((1, 2, 3)).sqrt() + 1e-6)
                layer.weight /= layer.gain[:, None, None, None]


def _constants(file: bytes, output_order: tuple[int, ...] | None) -> Iterator[list[Tensor]]:
    # An extra, which tracking does without.
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model = schema.ModelT.InitFromPackedBuf(file)
    (graph,) = model.subgraphs
    makers = {int(tensor): node for node in graph.operators for tensor in node.outputs}
    unpacker = None
    if any(tensor.sparsity for tensor in graph.tensors):
        unpacker = Interpreter(
            model_content=file,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        unpacker.allocate_tensors()
        unpacker.invoke()

    def is_weight(tensor: int) -> bool:
        """Weights are stored in half precision, and one operator widens each."""
        half = schema.TensorType.FLOAT16
        return tensor in makers and graph.tensors[makers[tensor].inputs[0]].type == half

    def value(tensor: int) -> Tensor:
        if unpacker:
            return torch.tensor(unpacker.get_tensor(tensor))
        stored = graph.tensors[makers[tensor].inputs[0]]
        values = np.frombuffer(model.buffers[stored.buffer].data, np.float16)
        return torch.tensor(values.reshape(stored.shape)).float()

    def visit(tensor: int) -> Iterator[list[Tensor]]:
        if node := makers.pop(tensor, None):
            inputs = list(map(int, node.inputs))
            weights = [value(source) for source in inputs if is_weight(source)]
            for source in inputs:
                if not is_weight(source):
                    yield from visit(source)
            if weights and weights[0].ndim > 2:
                yield weights

    for index in output_order or range(len(graph.outputs)):
        yield from visit(int(graph.outputs[index]))
