"""The shipped Styleverse: the mean of its last three stages, into runs/styleverse-average.

With batches of two, tones wander from one stage to the next, and the mean draws cleaner faces.
"""

import shutil
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from sys_core.checkpoint import MAIN

STAGES = ("6-hair", "7-even", "8-polish")

folders = [Path(f"runs/styleverse-{stage}/models/styleverse") for stage in STAGES]
models = [load_file(folder / MAIN) for folder in folders]
mean = {
    name: torch.stack([model[name].float() for model in models]).mean(0).to(last.dtype)
    for name, last in models[-1].items()
}
out = shutil.copytree(folders[-1], Path("runs/styleverse-average"), dirs_exist_ok=True)
with safe_open(folders[-1] / MAIN, "pt") as file:
    save_file(mean, out / MAIN, file.metadata())
