"""Averages Styleverse's stages: styleverse_average.py OUT MODEL_FOLDER ...

With batches of two, tones wander from one stage to the next, and the mean draws cleaner faces.
It takes the last folder's record and parts.
"""

import shutil
import sys
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from sys_core.checkpoint import MAIN

out, *folders = map(Path, sys.argv[1:])
models = [load_file(folder / MAIN) for folder in folders]
mean = {
    name: torch.stack([model[name].float() for model in models]).mean(0).to(last.dtype)
    for name, last in models[-1].items()
}
shutil.copytree(folders[-1], out, dirs_exist_ok=True)
with safe_open(folders[-1] / MAIN, "pt") as file:
    save_file(mean, out / MAIN, file.metadata())
