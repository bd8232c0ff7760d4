"""`cache`: how much is stored where, and clearing what a rerun can make again."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from sys_core.storage import DRAFT, cache_folder, models_folder

STEPS = (
    "pictures", "augmented", "codes", "metrics", "rows", "plots",
    "specs", "facts", "readable", "square", "weights",
)  # fmt: skip
ENTRY = re.compile(rf"[0-9a-f]{{32}}(\.json|\.safetensors(\.sha256)?)?|{re.escape(DRAFT)}-.*")
"""SYS_RUN_CACHE may name a folder that holds other things too."""


def _entries(step: str) -> list[Path]:
    found = (cache_folder() / step).glob("[0-9a-f][0-9a-f]/*" if step == "codes" else "*")
    models = models_folder().resolve()
    return [
        path for path in found if ENTRY.fullmatch(path.name) and models != path.parent.resolve()
    ]


def _size(paths: Iterable[Path]) -> str:
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return f"{sum(file.stat().st_size for file in files) / 1e6:>10,.1f} MB"


def sizes() -> str:
    entries = {step: _entries(step) for step in STEPS}
    everything = (path for own in entries.values() for path in own)
    return "\n".join(
        [
            f"{_size(everything)}  cache: {cache_folder()}",
            *(f"{_size(own)}    {step}" for step, own in entries.items() if own),
            f"{_size([models_folder()])}  trained models, never cleared: {models_folder()}",
            "Downloaded weights are in Hugging Face's own cache; see `hf cache ls`.",
        ]
    )


def clear() -> str:
    """Says how much went."""
    freed = _size(entries := [path for step in STEPS for path in _entries(step)])
    for path in entries:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return f"Cleared {freed.strip()}. Trained models stay in {models_folder()}."
