"""Where a base's files are. Imports neither diffusers nor transformers, which take seconds."""

import re
from pathlib import Path
from typing import Annotated

from sys_core import Folder, UserError, Weights

POCKET = Path(__file__).parents[2] / "pretrained/pocket"
STABLE_DIFFUSION = "stable-diffusion-v1-5/stable-diffusion-v1-5"
INDEX = "model_index.json"
NETWORKS = {
    "unet": "diffusion_pytorch_model",
    "vae": "diffusion_pytorch_model",
    "text_encoder": "model",
}
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")

BaseName = Annotated[str, Folder(INDEX)]
"""`pocket`, a folder, or a Hugging Face repository."""


def base_files(name: str) -> list[Weights]:
    """The index comes first. Only safetensors are named, so no pickle is ever read."""
    index = Weights(f"{POCKET if name == 'pocket' else name}/{INDEX}").find()
    if not index and not REPOSITORY.fullmatch(name):
        raise UserError(
            f"base is {name}, which is neither `pocket`, a Hugging Face repository nor a folder "
            f"with a {INDEX}. Convert a single-file checkpoint with diffusers' save_pretrained."
        )
    names = [INDEX, "scheduler/scheduler_config.json", "tokenizer/tokenizer_config.json"]
    if not index:
        names += [f"tokenizer/{x}" for x in ("vocab.json", "merges.txt", "special_tokens_map.json")]
        for part, stem in NETWORKS.items():
            names += [f"{part}/config.json", f"{part}/{stem}.safetensors"]
        return [Weights(file, name) for file in names]
    for part, stem in NETWORKS.items():
        kinds = [f"{part}/{stem}{variant}.safetensors" for variant in ("", ".fp16")]
        there = next((file for file in kinds if (index.parent / file).is_file()), kinds[0])
        names += [f"{part}/config.json", there]
    # A repository's copy in SYS_RUN_WEIGHTS keeps its name, so that adapters fit either.
    if REPOSITORY.fullmatch(name) and not Path(name).is_dir():
        return [Weights(file, name) for file in names]
    return [Weights(str(index.parent / file)) for file in names]
