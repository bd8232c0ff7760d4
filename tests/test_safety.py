"""Weights run no code, and what passes a stated limit is refused within little memory and time."""

import json
import struct
import subprocess
import sys
import zlib
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from PIL import Image

from sys_core import UserError, build
from sys_plugins.networks.torch_files import read_torch_file


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("zipped", [True, False])
def test_both_of_torchs_formats_are_read_and_neither_runs_code(zipped):
    base = torch.arange(24.0).view(4, 6)
    layers = OrderedDict(a=base, b=base[1:, ::2].T, c=torch.nn.Parameter(torch.ones(2).half()))
    state = {"epoch": 3, "state_dict": layers | {"count": torch.tensor(7)}}
    torch.save(state, path := Path("net.pth"), _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(read_torch_file(path), state)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged"):
        read_torch_file(path)
    torch.save({"state_dict": Payload()}, path, _use_new_zipfile_serialization=zipped)
    Path("model.safetensors").write_bytes(path.read_bytes())
    for load in (
        lambda: build("lightcnn", kind="identity_encoder", published="net.pth"),
        lambda: build("adain", weights="net.pth"),
        lambda: build(Path.cwd()),
    ):
        with pytest.raises(UserError):
            load()
    assert not Path("ran").exists()


def png_of(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(99)))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_what_passes_a_limit_is_refused_under_a_cap_on_memory_and_time(experiment):
    levels = list(zip("abcdefghijk", "bcdefghijkl", strict=True))
    files = {
        "aliases": "a: &a [1]\n" + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in levels),
        "references": "a: word\n" + "".join(f"{b}: '{f'${{{a}}}' * 9}'\n" for a, b in levels),
        "lists": "a: [1]\n" + "".join(f"{b}: {[f'${{..{a}}}'] * 9}\n" for a, b in levels),
        "indirect": "a: word\n"
        + "".join(f"{b}: '{f'${{oc.select:{a}}}' * 9}'\n" for a, b in levels),
        "depth": "a: " + "[" * 200_000,
        "length": "#" * 5_000_000,
        "sweep": "sweep:\n" + "".join(f"  {a}: {list(range(10))}\n" for a, _ in levels),
        "rows": f"sweep: {{seed: {list(range(999))}}}\nvariants: {dict.fromkeys(range(99))}",
    }
    for name, text in files.items():
        Path(f"{name}.yaml").write_text(text)
    Path("wide.png").write_bytes(png_of(20_000, 20_000))
    Path("vast.png").write_bytes(png_of(900_000, 900_000))
    Image.new("L", (400_000, 1)).save("thin.png")
    commands = [[f"{name}.yaml"] for name in files]
    style = ["--style", "faces/dark/0.png", "--with", "toys:Blend", "-o", "out.png"]
    commands += [["stylize", f"{name}.png", *style] for name in ("wide", "vast", "thin")]
    commands += [["prepare", "faces", "--size", "99999", "-o", "out"]]
    changes = [
        "data.size=160000",
        "train.batch=999999999",
        "train={steps: 999999999, best: {by: 'toys:Change', every: 1}}",
    ]
    commands += [[str(experiment()), change] for change in changes]
    code = f"""
import resource, sys_core.cli
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print([sys_core.cli.main(words) for words in {commands}])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert json.loads(done.stdout or "0") == [2] * len(commands), done.stderr
    for line in done.stderr.splitlines():
        assert any(
            word in line for word in ("limit", "maximum", "at most", "less than or equal")
        ), line
