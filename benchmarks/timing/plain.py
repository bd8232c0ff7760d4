"""What the baselines share. They run in fp32, on the device that sys-run would choose."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(path: Path) -> Tensor:
    pixels = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1)
    return (pixels[None].contiguous() / 255).to(DEVICE)


def first_pair(folder: Path) -> tuple[Tensor, Tensor]:
    return read(folder / "sources/0.png"), read(folder / "styles/0.png")


def write(images: Tensor) -> None:
    pixels = (255 * images[0].clamp(0, 1)).byte().permute(1, 2, 0).cpu().numpy()
    Image.fromarray(pixels).save("baseline.png", compress_level=1)
