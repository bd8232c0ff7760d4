"""Wide, frozen 3 by 3 convolutions in a quarter of the products, which oneDNN has no kernel for.

This is F(4x4, 3x3) of Lavin and Gray (2016). A tile of 6 by 6 cells and the kernel are both read
as polynomials, and multiplied at six points each way instead of tap by tap.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.weak import WeakTensorKeyDictionary

from sys_plugins.networks.kernels import edition, working_type

TILE, STEP = 6, 4
POINTS = (0, 2 / 3, -2 / 3, 1.5, -1.5)
"""And infinity. These round less than the usual whole numbers."""
LEAST_WIDTH, LEAST_CELLS = 128, 128
"""With fewer channels or cells, the transforms cost what the products save."""
_features = torch.cpu.get_capabilities()
# Timed only with AVX2. With AVX-512, MKL's slow products on AMD would likely cancel the gain.
PAYS = bool(_features.get("avx2") and not _features.get("avx512_f"))

_kernels = WeakTensorKeyDictionary()


def _evaluation(terms: int) -> Tensor:
    """(TILE, terms): from a polynomial's coefficients to its values at the points."""
    finite = torch.vander(torch.tensor(POINTS, dtype=torch.float64), terms, increasing=True)
    return torch.cat([finite, torch.eye(terms)[-1:]])


def _both_ways(matrix: Tensor) -> Tensor:
    return torch.kron(*[matrix.contiguous()] * 2).float()


with torch.device("cpu"), torch.inference_mode(False):
    _KERNEL = _both_ways(_evaluation(3))
    _INPUT = _both_ways(_evaluation(TILE).inverse().T)
    _OUTPUT = _both_ways(_evaluation(STEP).T)


def _transformed(weight: Tensor) -> Tensor:
    """(outputs, inputs, 3, 3) as (36, outputs, inputs)."""
    taps = weight.detach().permute(2, 3, 0, 1).reshape(9, -1)
    return (_KERNEL @ taps).view(-1, *weight.shape[:2])


def _tiled(x: Tensor, kernel: Tensor, border: int, flipped: bool) -> Tensor:
    count, width = x.shape[:2]
    rows, columns = (side + 2 * border - 2 for side in x.shape[2:])
    pads = border, border + -columns % STEP, border, border + -rows % STEP
    cells = functional.pad(x.permute(0, 2, 3, 1), (0, 0, *pads))
    tiles = cells.unfold(1, TILE, STEP).unfold(2, TILE, STEP).permute(4, 5, 0, 1, 2, 3)
    down, across = tiles.shape[3:5]
    output = x.new_empty(count, down, STEP, across, STEP, kernel.shape[1])
    # Reading and writing each tile backwards flips the kernel, which so needs no second copy.
    spread, gather = (_INPUT.flip(1), _OUTPUT.flip(0)) if flipped else (_INPUT, _OUTPUT)
    # As many tiles as channels stay in the cache, and still repay the reading of the kernel.
    band = max(1, width // (count * across))
    places = output.permute(2, 4, 0, 1, 3, 5).split(band, 3)
    for some, place in zip(tiles.split(band, 3), places, strict=True):
        values = (spread @ some.reshape(TILE**2, -1)).view(TILE**2, -1, width)
        place.copy_((gather @ (values @ kernel.mT).flatten(1)).view(place.shape))
    whole = output.view(count, STEP * down, STEP * across, -1)
    # Detached, or autograd would refuse to add the bias in place to a Function's view.
    return whole[:, :rows, :columns].contiguous().permute(0, 3, 1, 2).detach()


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, border: int, flipped: bool) -> Tensor:
        context.adjoint = kernel.mT, 2 - border, not flipped
        return _tiled(x, kernel, border, flipped)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        return _Convolution.apply(*slopes, *context.adjoint), None, None, None


def suits(x: Tensor, weight: Tensor) -> bool:
    """For a 3 by 3 kernel at stride one. The batch's size plays no part, and only `x` may learn."""
    is_large = min(weight.shape[:2]) >= LEAST_WIDTH and x.shape[2:].numel() >= LEAST_CELLS
    learns = torch.is_grad_enabled() and weight.requires_grad
    return PAYS and is_large and x.is_cpu and working_type(x) == torch.float32 and not learns


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, padding: int = 0) -> Tensor:
    """`conv2d`, where it `suits`. While `weight` lives, it is kept at four times its size too."""
    version, kernel = _kernels.get(weight, (None, None))
    if version != edition(weight):
        _kernels[weight] = edition(weight), (kernel := _transformed(weight))
    output: Tensor = _Convolution.apply(x, kernel, padding, False)
    return output if bias is None else output.add_(bias.detach()[:, None, None])


def quickest(x: Tensor, weight: Tensor) -> Callable[..., Tensor]:
    return convolve if suits(x, weight) else functional.conv2d
