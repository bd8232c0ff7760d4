"""Frozen layers on an x86 processor, through the oneDNN calls that torch's own compiler emits.

Eager torch casts a layer's weights and lays them out anew at every call, and gives fp32 matrices
to MKL, which runs at under half speed on AMD. Wherever a gradient is wanted, and on any other
device, these functions are the plain layers.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sys_core.device import release_freed_memory

LARGE_WEIGHT = 1 << 21
_ONEDNN = torch.ops.mkldnn
_TYPES = set[torch.dtype]()
if torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"):
    _TYPES = {torch.float32, *[torch.bfloat16] * _ONEDNN._is_mkldnn_bf16_supported()}


class _Packed(NamedTuple):
    suits: tuple[Any, ...]
    weight: Tensor


# Not on the layers, which could then be neither copied nor moved.
_packed: weakref.WeakKeyDictionary[nn.Module, _Packed] = weakref.WeakKeyDictionary()
_sole_copies: weakref.WeakSet[nn.Module] = weakref.WeakSet()


def working_type(x: Tensor) -> torch.dtype:
    """That in which a convolution of `x` would run."""
    kind = x.device.type
    casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if casts else x.dtype


def packs(x: Tensor, *others: Tensor) -> bool:
    learns = torch.is_grad_enabled() and any(y.requires_grad for y in (x, *others))
    return x.is_cpu and working_type(x) in _TYPES and not learns


def _geometry(layer: nn.Conv2d) -> tuple[Sequence[Any], Sequence[int], Sequence[int], int]:
    return layer.padding, layer.stride, layer.dilation, layer.groups


def edition(tensor: Tensor) -> tuple[Any, ...]:
    """Changes when the tensor does. Its first value tells of edits that torch does not count."""
    count = 0 if tensor.is_inference() else tensor._version
    return tensor.data_ptr(), count, tensor.numel() and tensor.as_strided((), ()).item()


def _weight(layer: nn.Conv2d | nn.Linear, x: Tensor) -> Tensor:
    # The best layout depends on the input's shape, and another one can be twenty times slower.
    known, use = _packed.get(layer), (x.shape, x.dtype)
    if known and known.suits == (use, edition(layer.weight)):
        return known.weight
    is_sole = layer in _sole_copies
    plain = (known.weight.to_dense() if known and is_sole else layer.weight.detach()).to(x.dtype)
    if isinstance(layer, nn.Conv2d):
        weight = _ONEDNN._reorder_convolution_weight(plain, *_geometry(layer), x.shape)
    else:
        weight = _ONEDNN._reorder_linear_weight(plain, x.shape[:-1].numel())
    if is_sole:
        # `plain` too, or it would hold the memory that is given back below.
        layer.weight = plain = nn.Parameter(plain.new_empty(0), False)
        if weight.numel() > LARGE_WEIGHT:
            release_freed_memory()
    _packed[layer] = _Packed((use, edition(layer.weight)), weight)
    return weight


def _operands(layer: nn.Conv2d | nn.Linear, x: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    return x, _weight(layer, x), None if layer.bias is None else layer.bias.to(x.dtype)


def convolve(layer: nn.Conv2d, x: Tensor, relu: bool = False) -> Tensor:
    """A convolution that pads with zeros."""
    if not packs(x, *layer.parameters(False)):
        x = nn.Conv2d.forward(layer, x)
        return x.relu_() if relu else x
    x = x.to(working_type(x)).contiguous(memory_format=torch.channels_last)
    after = "relu" if relu else "none"
    return _ONEDNN._convolution_pointwise(*_operands(layer, x), *_geometry(layer), after, [], "")


def product(x: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ rows.T`, for tensors that it `packs`."""
    return _ONEDNN._linear_pointwise(x, rows, bias, "none", [], "")


def as_rows(matrix: Tensor, count: int) -> Tensor:
    """A matrix laid out for many `product`s, with `count` rows each."""
    return _ONEDNN._reorder_linear_weight(matrix.contiguous(), count)


class _Convolution(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(self, x)


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not packs(x, *self.parameters(False)):
            return super().forward(x)
        x = x.to(working_type(x)).contiguous()
        return product(*_operands(self, x))


def _pads_with_zeros(layer: nn.Conv2d) -> bool:
    """And by a stated number of them: oneDNN does not know "same"."""
    return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


def quicken(network: nn.Module, for_good: bool = False) -> None:
    """Changes the class of a frozen network's plain layers, and nothing else about them.

    `for_good` lets go of each weight once it is packed: the network then needs no second copy of
    itself, and can only infer, where it is.
    """
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _Linear
        elif type(layer) is nn.Conv2d and _pads_with_zeros(layer):
            layer.__class__ = _Convolution
        if for_good and isinstance(layer, _Linear | _Convolution):
            _sole_copies.add(layer)
