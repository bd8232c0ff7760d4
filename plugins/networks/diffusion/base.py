"""A frozen base: Stable Diffusion 1.x or 2.x, `pocket`, or anything else laid out like them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from sys_core import Borrowed, UserError
from sys_core.device import release_freed_memory
from sys_core.hashing import digest
from sys_plugins.networks.diffusion.files import base_files
from sys_plugins.networks.diffusion.shortcuts import attend_in_blocks
from sys_plugins.networks.kernels import quicken

AUTOENCODERS = ("AutoencoderKL", "AutoencoderTiny")
PARTS = {"unet": ("UNet2DConditionModel",), "vae": AUTOENCODERS, "text_encoder": ("CLIPTextModel",)}


def load_networks(name: str, dtype: torch.dtype = torch.float32) -> dict[str, Any]:
    """The parts of a diffusers pipeline, with a DDIM scheduler on the base's own noise.

    The UNet's kernels and matrices come in `dtype`, and all else in fp32.
    """
    paths = [weights.path() for weights in base_files(name)]
    classes = _checked_classes(name, paths[0])
    import diffusers
    import transformers

    loaded: dict[str, Any] = {}
    with _quiet(diffusers.utils.logging), _quiet(transformers.utils.logging):
        for path in (path for path in paths if path.suffix == ".safetensors"):
            part = path.parent.name
            cls = getattr(transformers if part == "text_encoder" else diffusers, classes[part])
            if part == "unet":
                loaded[part] = _streamed(cls, path, dtype)
                continue
            variant = "fp16" if ".fp16" in path.suffixes else None
            network, report = cls.from_pretrained(
                path.parent, use_safetensors=True, variant=variant, output_loading_info=True
            )
            for key in report["missing_keys"]:  # the libraries would make it up, and only warn
                raise UserError(f"{path} is not a whole {classes[part]}: it lacks {key}.")
            loaded[part] = network.float()
        root, ddim = paths[0].parent, diffusers.DDIMScheduler
        if not any((root / "tokenizer" / x).is_file() for x in ("tokenizer.json", "vocab.json")):
            raise UserError(f"{root / 'tokenizer'} has neither tokenizer.json nor vocab.json.")
        return loaded | {
            "tokenizer": transformers.CLIPTokenizer.from_pretrained(root / "tokenizer"),
            "scheduler": ddim.from_config(ddim.load_config(root / "scheduler"), clip_sample=False),
        }


def _streamed(cls: Any, path: Path, dtype: torch.dtype) -> Any:
    """A tensor at a time: `from_pretrained` would hold the whole file beside what it converts."""
    with torch.device("meta"):
        unet = cls.from_config(cls.load_config(path.parent))
    with safe_open(path, "pt", backend="pread") as file:
        for key in sorted(unet.state_dict().keys() - set(file.keys())):
            raise UserError(f"{path} is not a whole {cls.__name__}: it lacks {key}.")
        state = {key: narrowed(file.get_tensor(key), dtype) for key in unet.state_dict()}
    unet.load_state_dict(state, assign=True)
    return unet.eval()


def narrowed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Kernels and matrices as autocast would cast them at every call. The rest stays in fp32."""
    layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
    return tensor.to(dtype if tensor.ndim > 1 else torch.float32, memory_format=layout)


def streamline(network: nn.Module, for_good: bool) -> None:
    quicken(network, for_good)
    attend_in_blocks(network)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """The libraries warn of keys that they wrote themselves."""
    level, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bar:
            logging.enable_progress_bar()


def _checked_classes(name: str, index: Path) -> dict[str, str]:
    try:
        entries = json.loads(index.read_bytes())
        classes = {part: entries[part][1] for part in PARTS}
        unet = json.loads((index.parent / "unet/config.json").read_bytes())
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"The base {name} is no Stable Diffusion folder: {error!r}.") from error
    for part, found in classes.items():
        if found not in PARTS[part]:
            raise UserError(f"The base {name} has a {found}, not a {' or '.join(PARTS[part])}.")
    extras = unet.get("addition_embed_type") or unet.get("class_embed_type")
    if extras or unet["in_channels"] != unet["out_channels"]:
        raise UserError(
            f"The base {name} takes more than a prompt, as XL and inpainting models do. "
            "Give a plain Stable Diffusion 1.x or 2.x."
        )
    return classes


def embed(tokenizer: Any, encoder: Any, prompts: list[str]) -> Tensor:
    tokens = tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt")
    return encoder(tokens.input_ids.to(encoder.device))[0]


def to_latents(vae: Any, images: Tensor) -> Tensor:
    (encoded,) = vae.encode(2 * images - 1, return_dict=False)
    mean = encoded if torch.is_tensor(encoded) else encoded.mode()
    return mean.float() * vae.config.scaling_factor


def to_images(vae: Any, latents: Tensor) -> Tensor:
    """Not clamped."""
    return vae.decode(latents / vae.config.scaling_factor).sample.float() / 2 + 0.5


def noise_target(scheduler: Any, latents: Tensor, noise: Tensor, times: Tensor) -> Tensor:
    """What the UNet predicts: the noise, or for a base such as 2.1 or `pocket` the velocity."""
    if scheduler.config.prediction_type == "v_prediction":
        return scheduler.get_velocity(latents, noise, times)
    return noise


def draw_times(scheduler: Any, count: int, rng: torch.Generator) -> Tensor:
    """One from each part of the schedule, which steadies a small batch."""
    places = (torch.arange(count) + torch.rand(count, generator=rng)) / count
    return (places * len(scheduler)).long().clamp_max(len(scheduler) - 1)


class Base(Borrowed):
    empty: Tensor
    """The empty prompt's embedding, (1, tokens, width); the text encoder is not kept."""

    def __init__(self, name: str, dtype: torch.dtype | None = None) -> None:
        """With a `dtype`, it can only infer in that precision, and keeps no wider weights."""
        super().__init__()
        parts = load_networks(name, stored := dtype or torch.float32)
        with torch.no_grad():
            self.register_buffer(
                "empty", embed(parts["tokenizer"], parts.pop("text_encoder"), [""])
            )
        self.unet, self.vae, self.noise = parts["unet"], parts["vae"], parts["scheduler"]
        for weight in self.vae.parameters():
            weight.data = narrowed(weight.data, stored).clone()  # which lets go of the file
        for place, block in self.vae.named_modules():
            # Their maps are the largest of all, and would leave a gigabyte of holes in the heap.
            if dtype and place.endswith(("conv_in", "norm1")):
                block.register_forward_pre_hook(lambda *_: release_freed_memory())
        streamline(self, bool(dtype))
        self.stride = 2 ** (len(self.vae.config.block_out_channels) - 1)
        self.size = self.stride * self.unet.config.sample_size
        autoencoder = [w.digest() for w in base_files(name) if Path(w.file).parent.name == "vae"]
        self.fingerprint = digest(autoencoder)
        """Of the autoencoder alone, on which cached latents depend."""
        self.eval().requires_grad_(False)

    def encode(self, images: Tensor) -> Tensor:
        return to_latents(self.vae, images)

    def decode(self, latents: Tensor) -> Tensor:
        return to_images(self.vae, latents)

    def scheduler(self, steps: int, spacing: str) -> Any:
        scheduler = self.noise.from_config(
            self.noise.config, timestep_spacing=spacing, clip_sample=False
        )
        scheduler.set_timesteps(steps)
        return scheduler
