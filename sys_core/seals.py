"""Tells a damaged file of tensors from a sound one, which the format itself cannot."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from sys_core.hashing import checksum
from sys_core.storage import write_text


def seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def seal(draft: Path, path: Path) -> None:
    """Before the draft takes its place, so that no file lies there under an older seal."""
    write_text(seal_of(path), checksum(draft))


def is_sound(path: Path) -> bool:
    """Without a seal, as for a file that came from elsewhere, only its layout is checked."""
    try:
        if seal_of(path).exists():
            return seal_of(path).read_bytes() == checksum(path).encode()
        with safe_open(path, "numpy"):
            return True
    except FileNotFoundError, SafetensorError:
        return False
